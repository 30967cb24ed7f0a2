//! What is on now: the environment's settings, with those of each open region laid over them.

use super::check::Checks;
use super::dump::Dump;
use super::filter::Filter;
use super::log::Log;
use super::settings::{DEFAULT_DUMP_LIMIT, Settings};
use super::{device_time, watch};
use crate::error::{Error, Result};
use crate::function::{Named, Origin, watcher};
use crate::object::Ref;
use crate::os::{self, ExitHandler};
use crate::sync::Mutex;
use crate::trace::{self, Category, Shown, Summary, warn, warn_once};
use crate::types::dynamic_type;
use arc_swap::ArcSwapOption;
use bstr::ByteSlice;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

pub(super) struct Session {
    id: u64,
    layers: Vec<Arc<Layer>>,
    filter: Arc<Filter>,
    pub(super) log: Option<Arc<Log>>,
    pub(super) checks: Checks,
    pub(super) dump: Option<Dump>,
    pub(super) summaries: Summaries,
}

/// The environment's settings, or a region's. Relaxed: the flags only decide a notice.
#[derive(Default)]
struct Layer {
    settings: Settings,
    /// Whether the program has had a function that a filter could choose.
    has_seen_function: AtomicBool,
    has_seen_call: AtomicBool,
}

/// The summaries of the open regions that keep one.
#[derive(Clone)]
pub(super) struct Summaries(Arc<[Arc<Mutex<Summary>>]>);

/// The oldest first. Guards writes to `CURRENT`.
static LAYERS: Mutex<Vec<Arc<Layer>>> = Mutex::new(Vec::new());
pub(super) static CURRENT: ArcSwapOption<Session> = ArcSwapOption::const_empty();

static WATCHER: watcher::Watcher = watcher::Watcher {
    wants: |name, origin| CURRENT.load().as_ref().is_some_and(|it| it.wants(name, origin)),
    call: watch::call,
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
            note = self.id << 1 | u64::from(self.chooses_name(&function.name, function.origin));
            function.note.store(note, Ordering::Relaxed);
        }
        note & 1 == 1
    }

    /// Whether to observe a call that is about to be made.
    #[cold]
    pub(super) fn chooses_name(&self, name: &[u8], origin: Origin) -> bool {
        if !self.wants(name, origin) {
            return false;
        }
        for layer in &self.layers {
            layer.has_seen_call.store(true, Ordering::Relaxed);
            layer.settings.filter.iter().for_each(|filter| filter.note_call(name));
        }
        true
    }

    fn wants(&self, name: &[u8], origin: Origin) -> bool {
        for layer in self.layers.iter().filter(|_| origin != Origin::Builtin) {
            layer.has_seen_function.store(true, Ordering::Relaxed);
        }
        self.filter.chooses(name, origin)
    }
}

impl Summaries {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(super) fn add(&self, category: Category, name: &[u8], nanoseconds: u64, is_nested: bool) {
        for summary in self.0.iter() {
            summary.lock().add(category, name, nanoseconds as f64 / 1e3, is_nested);
        }
    }
}

impl Layer {
    /// Says what saw no call, since its silence would look like a pass.
    fn report_unused(&self) {
        let mut notices = Vec::new();
        let filter = self.settings.filter.as_ref();
        let has_seen_function = self.has_seen_function.load(Ordering::Relaxed);
        for glob in filter.filter(|_| has_seen_function).iter().flat_map(|it| it.unused()) {
            notices.push(format!("the filter `{:.200}` chose no call", Shown(glob)));
        }
        let is_checked = self.settings.check.is_some_and(Checks::any);
        let is_filtered = filter.is_some() && has_seen_function && notices.is_empty();
        if (is_checked || is_filtered) && !self.has_seen_call.load(Ordering::Relaxed) {
            notices.push(format!(
                "no call was {}: the filter chose none, or none was made but of globals that were \
                 looked up beforehand",
                if is_checked { "checked" } else { "seen" }
            ));
        }
        notices.iter().for_each(|notice| warn_once(notice, notice));
    }
}

fn change_layers(change: impl FnOnce(&mut Vec<Arc<Layer>>)) {
    // Relaxed: the ids need only be distinct.
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);
    // A thread's first use of an `ArcSwap` waits for the dynamic loader, so it precedes the lock.
    drop(CURRENT.load());
    let mut layers = LAYERS.lock();
    change(&mut layers);
    let newest_first = || layers.iter().rev().map(|layer| &layer.settings);
    let target = newest_first().find_map(|it| it.trace.as_ref()).and_then(Option::as_ref);
    let dump = newest_first().find_map(|it| it.dump.clone()).flatten().map(|folder| Dump {
        folder,
        limit: newest_first().find_map(|it| it.dump_limit).unwrap_or(DEFAULT_DUMP_LIMIT),
        keep: newest_first().find_map(|it| it.dump_keep).unwrap_or_default(),
    });
    let session = Session {
        id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
        layers: layers.clone(),
        filter: newest_first().find_map(|it| it.filter.clone()).unwrap_or_default(),
        log: newest_first().find_map(|it| it.log.clone()).flatten(),
        checks: newest_first().find_map(|it| it.check).unwrap_or_default(),
        dump,
        summaries: Summaries(newest_first().filter_map(|it| it.summary.clone()).collect()),
    };
    let is_on = target.is_some()
        || session.log.is_some()
        || session.checks.any()
        || session.dump.is_some()
        || !session.summaries.is_empty();
    trace::set(target);
    CURRENT.store(is_on.then(|| Arc::new(session)));
    watcher::set(is_on.then_some(&WATCHER));
}

/// Called once, at load. Files are opened by the first call that is seen, so that a helper process
/// which inherits the variables and calls nothing leaves them alone.
pub(crate) fn start_from_environment() {
    const VARIABLES: [&str; 7] = [
        "TENON_LOG",
        "TENON_TRACE",
        "TENON_CHECK",
        "TENON_DUMP",
        "TENON_DUMP_LIMIT",
        "TENON_DUMP_KEEP",
        "TENON_FILTER",
    ];
    if os::is_privileged() {
        return;
    }
    let mut layer: Option<Layer> = None;
    for variable in VARIABLES {
        let Some(value) = std::env::var_os(variable) else { continue };
        let name = variable["TENON_".len()..].to_ascii_lowercase();
        let settings = &mut layer.get_or_insert_default().settings;
        if let Err(why) = settings.set(name.as_bytes(), value.as_encoded_bytes()) {
            warn(format_args!("{variable} is ignored: {why}"));
        }
        if let ("TENON_TRACE", Some(Some(target))) = (variable, &mut settings.trace) {
            target.run = os::run_id(&[b"TENON_TRACE=", value.as_encoded_bytes()].concat());
        }
    }
    let Some(layer) = layer.map(Arc::new) else { return };
    change_layers(|layers| layers.push(layer));
    static AT_EXIT: ExitHandler = ExitHandler::new(report_environment);
    AT_EXIT.register();
}

/// A helper process, which has no function to call, says nothing.
extern "C" fn report_environment() {
    let session = CURRENT.load();
    let environment = session.as_ref().and_then(|session| session.layers.first());
    if let Some(layer) = environment.filter(|it| it.has_seen_function.load(Ordering::Relaxed)) {
        layer.report_unused();
    }
}

/// Settings that hold, for all threads, until it ends.
pub(crate) struct Region(Arc<Layer>);

dynamic_type!(final Region = "tenon.ObserveRegion");

impl Region {
    /// Each setting is `name=value`.
    pub(crate) fn begin<'a>(given: impl Iterator<Item = Result<&'a [u8]>>) -> Result<Ref<Self>> {
        let mut settings = Settings::default();
        for setting in given {
            let setting = setting?;
            let set = match setting.split_once_str("=") {
                Some((name, value)) => settings.set(name, value),
                None => Err("it is not of the form name=value".into()),
            };
            set.map_err(|why| {
                Error::value(format!("cannot use `{:.200}`: {why}", Shown(setting)))
            })?;
        }
        settings.open().map_err(Error::runtime)?;
        let layer = Arc::new(Layer { settings, ..Layer::default() });
        change_layers(|layers| layers.push(layer.clone()));
        Ok(Ref::new(Self(layer)))
    }

    /// A second time does nothing.
    pub(crate) fn end(&self) {
        let mut was_open = false;
        change_layers(|layers| {
            was_open = layers.extract_if(.., |layer| Arc::ptr_eq(layer, &self.0)).count() > 0;
        });
        if !was_open {
            return;
        }
        if let Some(Some(target)) = &self.0.settings.trace {
            device_time::finish();
            target.close();
        }
        self.0.report_unused();
    }

    /// The time of its calls so far. It waits for those that are being timed on a GPU.
    pub(crate) fn summary(&self) -> Result<Summary> {
        let missing = || Error::value("the region was begun without `summary=1`");
        let summary = self.0.settings.summary.as_ref().ok_or_else(missing)?;
        device_time::finish();
        Ok(summary.lock().clone())
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        self.end();
    }
}
