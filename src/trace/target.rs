//! Which trace is being written, and each process's files for it.
#![forbid(unsafe_code)]

use super::file::{Replace, TraceFile};
use super::{Ids, OutputPath, Shown, warn};
use crate::os::ExitHandler;
use crate::sync::{self, PerProcess, lock};
use std::io;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct TargetId(u64);

impl TargetId {
    /// Stands for no trace.
    pub(super) const NONE: Self = Self(0);
}

/// A trace that someone asked for.
#[derive(Clone)]
pub(crate) struct Target {
    id: TargetId,
    path: OutputPath,
    /// The process that asked, as opposed to its forked children.
    process: u32,
    /// Set if other processes may inherit the path: see `os::run_id`.
    pub(crate) run: String,
}

/// This process's output for one target.
struct OpenTrace {
    target: TargetId,
    /// `None` if the target has no file, or its file has failed.
    file: Option<TraceFile>,
}

/// The id of `TARGET`. Relaxed: the target itself is read under its lock.
static CURRENT: AtomicU64 = AtomicU64::new(TargetId::NONE.0);
/// Locked after `OPEN`.
static TARGET: sync::Mutex<Option<Target>> = sync::Mutex::new(None);
static OPEN: PerProcess<Mutex<Vec<OpenTrace>>> = PerProcess::new();

#[inline(always)]
pub(super) fn current() -> TargetId {
    TargetId(CURRENT.load(Ordering::Relaxed))
}

#[inline(always)]
pub(crate) fn is_on() -> bool {
    current() != TargetId::NONE
}

/// Sends the spans that begin from now on to `target`.
pub(crate) fn set(target: Option<&Target>) {
    let mut current = TARGET.lock();
    *current = target.cloned();
    let id = target.map_or(TargetId::NONE, |target| target.id);
    CURRENT.store(id.0, Ordering::Relaxed);
}

/// Runs `write` on the target's file, which is made on first use.
#[inline]
pub(super) fn with_file(id: TargetId, write: impl FnOnce(&mut TraceFile) -> io::Result<()>) {
    let mut open = lock(OPEN.get());
    let trace = match open.iter().position(|trace| trace.target == id) {
        Some(at) => Some(&mut open[at]),
        None => open_on_first_use(&mut open, id),
    };
    if let Some(trace) = trace {
        trace.write(write);
    }
}

/// `None` if the target is no longer the current one.
#[cold]
fn open_on_first_use(open: &mut Vec<OpenTrace>, id: TargetId) -> Option<&mut OpenTrace> {
    let target = TARGET.lock().clone().filter(|target| target.id == id)?;
    let mut trace = OpenTrace { target: id, file: None };
    match target.create_file() {
        Ok(file) => trace.file = file,
        Err(why) => warn(why),
    }
    Some(open.push_mut(trace))
}

impl OpenTrace {
    /// A failure ends the trace.
    #[inline]
    fn write(&mut self, write: impl FnOnce(&mut TraceFile) -> io::Result<()>) {
        let Some(file) = &mut self.file else { return };
        if let Err(why) = write(file) {
            self.file = None;
            warn(format_args!("the trace ends here, since it cannot be written: {why}"));
        }
    }
}

impl Target {
    pub(crate) fn new(path: OutputPath) -> Self {
        // Relaxed: the ids need only be distinct.
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let id = TargetId(NEXT_ID.fetch_add(1, Ordering::Relaxed));
        Self { id, path, process: Ids::here().process, run: String::new() }
    }

    /// Makes the file now, and not at the first event.
    pub(crate) fn open(&self) -> Result<(), String> {
        let file = self.create_file()?;
        lock(OPEN.get()).push(OpenTrace { target: self.id, file });
        Ok(())
    }

    /// Completes the file. The target must not be the current one.
    pub(crate) fn close(&self) {
        for mut trace in lock(OPEN.get()).extract_if(.., |trace| trace.target == self.id) {
            trace.write(TraceFile::flush);
        }
    }

    fn create_file(&self) -> Result<Option<TraceFile>, String> {
        static AT_EXIT: ExitHandler = ExitHandler::new(finish_at_exit);
        let path = self.path.here();
        // For those who want only their profiler's ranges.
        if path == Path::new("/dev/null") {
            return Ok(None);
        }
        let is_forked = self.process != Ids::here().process;
        let is_parents = is_forked && !self.path.has_process_id();
        let replace = if is_parents { Replace::Nothing } else { Replace::OtherRuns };
        let unwritable = |why| format!("cannot write the trace {}: {why}", Shown::path(&path));
        let mut file =
            TraceFile::create(path.clone(), self.run.clone(), replace).map_err(unwritable)?;
        // A forked worker usually ends with `_exit`, which would lose its last batch.
        if is_forked {
            file.stop_buffering().map_err(unwritable)?;
        }
        AT_EXIT.register();
        Ok(Some(file))
    }
}

/// Writes this process's last batches. Later events, as from destructors, are written at once.
pub(crate) extern "C" fn finish_at_exit() {
    // `exit` may have been called by a signal handler that interrupted an event, so the wait for
    // the lock is bounded.
    for _ in 0..100 {
        if let Ok(mut open) = OPEN.get().try_lock() {
            for trace in open.iter_mut() {
                trace.write(TraceFile::stop_buffering);
            }
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
}
