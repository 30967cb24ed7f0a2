//! What is on now: the environment's settings, with those of each open region laid over them.
#![forbid(unsafe_code)]

use super::check::Checks;
use super::dump::Dump;
use super::filter::Filter;
use super::log::Log;
use super::settings::{DEFAULT_DUMP_LIMIT, Settings};
use super::watch;
use crate::function::{Named, Origin, watcher};
use crate::sync::Mutex;
use crate::trace::{self, Category, Shown, Summary, Target, warn_once};
use arc_swap::ArcSwapOption;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

/// The settings in force. A new session is made whenever a region begins or ends.
pub(super) struct Session {
    id: u64,
    /// The oldest first.
    pub(super) layers: Vec<Arc<Layer>>,
    filter: Arc<Filter>,
    trace: Option<Target>,
    pub(super) log: Option<Arc<Log>>,
    pub(super) checks: Checks,
    pub(super) dump: Option<Dump>,
    pub(super) summaries: Summaries,
}

/// The environment's settings, or a region's. Relaxed: the flags only decide a notice.
#[derive(Default)]
pub(super) struct Layer {
    pub(super) settings: Settings,
    /// Whether the program has had a function that a filter could choose.
    has_seen_function: AtomicBool,
    has_seen_call: AtomicBool,
}

/// The summaries of the open regions that keep one.
#[derive(Clone)]
pub(super) struct Summaries(Arc<[Arc<Mutex<Summary>>]>);

/// The oldest first. Guards writes to `CURRENT`.
static LAYERS: Mutex<Vec<Arc<Layer>>> = Mutex::new(Vec::new());
/// `None` while no tool is on.
pub(super) static CURRENT: ArcSwapOption<Session> = ArcSwapOption::const_empty();

pub(super) fn add_layer(settings: Settings) -> Arc<Layer> {
    let layer = Arc::new(Layer { settings, ..Layer::default() });
    change_layers(|layers| layers.push(layer.clone()));
    layer
}

/// False if the layer had been removed already.
pub(super) fn remove_layer(layer: &Arc<Layer>) -> bool {
    change_layers(|layers| {
        let count = layers.len();
        layers.retain(|other| !Arc::ptr_eq(other, layer));
        layers.len() < count
    })
}

fn change_layers<T>(change: impl FnOnce(&mut Vec<Arc<Layer>>) -> T) -> T {
    // A thread's first use of an `ArcSwap` waits for the dynamic loader, so it precedes the lock.
    drop(CURRENT.load());
    let mut layers = LAYERS.lock();
    let result = change(&mut layers);
    let session = Session::new(&layers);
    trace::set(session.trace.as_ref());
    if session.is_on() {
        CURRENT.store(Some(Arc::new(session)));
        watcher::set(Some(&watch::WATCHER));
    } else {
        CURRENT.store(None);
        watcher::set(None);
    }
    result
}

impl Session {
    /// Each setting comes from the newest layer that has it.
    fn new(layers: &[Arc<Layer>]) -> Self {
        // Relaxed: the ids need only be distinct.
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let newest_first = || layers.iter().rev().map(|layer| &layer.settings);
        let folder = newest_first().find_map(|it| it.dump.clone()).flatten();
        let limit = newest_first().find_map(|it| it.dump_limit).unwrap_or(DEFAULT_DUMP_LIMIT);
        let keep = newest_first().find_map(|it| it.dump_keep).unwrap_or_default();
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            layers: layers.to_vec(),
            filter: newest_first().find_map(|it| it.filter.clone()).unwrap_or_default(),
            trace: newest_first().find_map(|it| it.trace.clone()).flatten(),
            log: newest_first().find_map(|it| it.log.clone()).flatten(),
            checks: newest_first().find_map(|it| it.check).unwrap_or_default(),
            dump: folder.map(|folder| Dump { folder, limit, keep }),
            summaries: Summaries(newest_first().filter_map(|it| it.summary.clone()).collect()),
        }
    }

    fn is_on(&self) -> bool {
        self.trace.is_some()
            || self.log.is_some()
            || self.checks.any()
            || self.dump.is_some()
            || !self.summaries.is_empty()
    }

    /// Whether to observe a call of `function` that is about to be made.
    #[inline]
    pub(super) fn chooses(&self, function: &Named) -> bool {
        if function.origin == Origin::Callback {
            return trace::depth() > 0;
        }
        // The function caches the id of the last session that asked, with its answer in the lowest
        // bit. Relaxed: the two share one word.
        let cached = function.note.load(Ordering::Relaxed);
        if cached >> 1 == self.id {
            return cached & 1 == 1;
        }
        let is_chosen = self.chooses_name(&function.name, function.origin);
        function.note.store(self.id << 1 | u64::from(is_chosen), Ordering::Relaxed);
        is_chosen
    }

    /// As `chooses`, with no cache.
    #[cold]
    pub(super) fn chooses_name(&self, name: &[u8], origin: Origin) -> bool {
        if !self.wants(name, origin) {
            return false;
        }
        for layer in &self.layers {
            layer.has_seen_call.store(true, Ordering::Relaxed);
            if let Some(filter) = &layer.settings.filter {
                filter.note_call(name);
            }
        }
        true
    }

    /// Whether the filter chooses a function that the program has, and may yet call.
    pub(super) fn wants(&self, name: &[u8], origin: Origin) -> bool {
        if origin != Origin::Builtin {
            for layer in &self.layers {
                layer.has_seen_function.store(true, Ordering::Relaxed);
            }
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
    pub(super) fn has_seen_function(&self) -> bool {
        self.has_seen_function.load(Ordering::Relaxed)
    }

    /// Tells the user of a glob or a check that saw no call, since silence would look like a pass.
    pub(super) fn report_unused(&self) {
        let mut notices = Vec::new();
        let filter = self.settings.filter.as_ref().filter(|_| self.has_seen_function());
        for glob in filter.iter().flat_map(|filter| filter.unused()) {
            notices.push(format!("the filter `{:.200}` chose no call", Shown(glob)));
        }
        let is_checked = self.settings.check.is_some_and(Checks::any);
        let is_filtered = filter.is_some() && notices.is_empty();
        if (is_checked || is_filtered) && !self.has_seen_call.load(Ordering::Relaxed) {
            let verb = if is_checked { "checked" } else { "seen" };
            notices.push(format!(
                "no call was {verb}: the filter chose none, or none was made but of globals that \
                 were looked up beforehand"
            ));
        }
        for notice in notices {
            warn_once(&notice, &notice);
        }
    }
}
