//! What is on now: the environment's settings, with those of each open region laid over them.

use super::check::Checks;
use super::dump::Folder;
use super::filter::Filter;
use super::log::Log;
use super::settings::{DEFAULT_DUMP_LIMIT, Settings};
use super::{call, device_time};
use crate::error::{Error, Result};
use crate::function::{Named, Origin, watcher};
use crate::object::Ref;
use crate::os;
use crate::sync::{Mutex, NoCancel};
use crate::trace::{self, Shown, say};
use crate::types::dynamic_type;
use arc_swap::ArcSwapOption;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub(super) struct Session {
    id: u64,
    filter: Filter,
    pub(super) log: Option<Arc<Log>>,
    pub(super) checks: Checks,
    pub(super) dump: Option<Arc<Folder>>,
    pub(super) dump_limit: u64,
}

/// The oldest first. Holding it is the right to write `CURRENT`.
static LAYERS: Mutex<Vec<Arc<Settings>>> = Mutex::new(Vec::new());
pub(super) static CURRENT: ArcSwapOption<Session> = ArcSwapOption::const_empty();

static WATCHER: watcher::Watcher = watcher::Watcher {
    wants: |name, origin| CURRENT.load().as_ref().is_some_and(|it| it.filter.chooses(name, origin)),
    call: call::watch,
};

impl Session {
    /// A function caches the answer of the last session that asked. Relaxed: the session's id and
    /// its answer share one word.
    #[inline]
    pub(super) fn chooses(&self, function: &Named) -> bool {
        if function.origin == Origin::Callback {
            return trace::depth().get() > 0;
        }
        let mut note = function.note.load(Ordering::Relaxed);
        if note >> 1 != self.id {
            note = self.id << 1 | u64::from(self.filter.chooses(&function.name, function.origin));
            function.note.store(note, Ordering::Relaxed);
        }
        note & 1 == 1
    }
}

fn change_layers(change: impl FnOnce(&mut Vec<Arc<Settings>>)) {
    // Relaxed: the ids need only be distinct.
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);
    // A thread's first use of an `ArcSwap` waits for the dynamic loader, so it precedes the lock.
    drop(CURRENT.load());
    let mut layers = LAYERS.lock();
    change(&mut layers);
    let newest_first = || layers.iter().rev();
    let target = newest_first().find_map(|layer| layer.trace.as_ref()).and_then(Option::as_ref);
    let session = Session {
        id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
        filter: newest_first().find_map(|layer| layer.filter.clone()).unwrap_or_default(),
        log: newest_first().find_map(|layer| layer.log.clone()).flatten(),
        checks: newest_first().find_map(|layer| layer.check).unwrap_or_default(),
        dump: newest_first().find_map(|layer| layer.dump.clone()).flatten(),
        dump_limit: newest_first().find_map(|layer| layer.dump_limit).unwrap_or(DEFAULT_DUMP_LIMIT),
    };
    let is_on =
        target.is_some() || session.log.is_some() || session.checks.any() || session.dump.is_some();
    trace::set(target);
    CURRENT.store(is_on.then(|| Arc::new(session)));
    watcher::set(is_on.then_some(&WATCHER));
}

/// Called once, at load. Files are opened by the first call that is seen, so that a helper process
/// which inherits the variables and calls nothing leaves them alone.
pub(crate) fn start_from_environment() {
    const VARIABLES: [&str; 6] = [
        "TENON_LOG",
        "TENON_TRACE",
        "TENON_CHECK",
        "TENON_DUMP",
        "TENON_DUMP_LIMIT",
        "TENON_FILTER",
    ];
    if os::is_privileged() {
        return;
    }
    let mut settings = None;
    for variable in VARIABLES {
        let Some(value) = std::env::var_os(variable) else { continue };
        let name = variable["TENON_".len()..].to_ascii_lowercase();
        let settings: &mut Settings = settings.get_or_insert_default();
        if let Err(why) = settings.set(name.as_bytes(), value.as_bytes()) {
            say(format_args!("{variable} is ignored: {why}"));
        }
    }
    if let Some(settings) = settings {
        change_layers(|layers| layers.push(Arc::new(settings)));
    }
}

/// Settings that hold, for all threads, until it ends.
pub(crate) struct Region(Arc<Settings>);

dynamic_type!(final Region = "tenon.ObserveRegion");

impl Region {
    /// Each setting is `name=value`.
    pub(crate) fn begin<'a>(given: impl Iterator<Item = Result<&'a [u8]>>) -> Result<Ref<Self>> {
        let _no_cancel = NoCancel::new();
        let mut settings = Settings::default();
        for setting in given {
            let setting = setting?;
            let set = match setting.iter().position(|&byte| byte == b'=') {
                Some(at) => settings.set(&setting[..at], &setting[at + 1..]),
                None => Err("it is not of the form name=value".into()),
            };
            set.map_err(|why| {
                Error::value(format!("cannot use `{:.200}`: {why}", Shown(setting)))
            })?;
        }
        settings.open().map_err(Error::runtime)?;
        let settings = Arc::new(settings);
        change_layers(|layers| layers.push(settings.clone()));
        Ok(Ref::new(Self(settings)))
    }

    /// A second time does nothing.
    pub(crate) fn end(&self) {
        let _no_cancel = NoCancel::new();
        let mut was_open = false;
        change_layers(|layers| {
            was_open = layers.extract_if(.., |layer| Arc::ptr_eq(layer, &self.0)).count() > 0;
        });
        if let Some(Some(target)) = self.0.trace.as_ref().filter(|_| was_open) {
            device_time::finish();
            target.close();
        }
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        self.end();
    }
}
