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

/// A trace that someone asked for.
#[derive(Clone)]
pub(crate) struct Target {
    id: u64,
    path: OutputPath,
    /// The process that asked, as opposed to its forked children.
    process: u32,
    /// Set if other processes may inherit the path: see `run_id`.
    pub(crate) run: String,
}

/// The id of `TARGET`, or 0. Relaxed: the target itself is read under its lock.
static CURRENT: AtomicU64 = AtomicU64::new(0);
/// Locked after `FILES`.
static TARGET: sync::Mutex<Option<Target>> = sync::Mutex::new(None);
/// By the id of their target. `None` is for one that has no file, or whose file failed.
type Files = Vec<(u64, Option<TraceFile>)>;
static FILES: PerProcess<Mutex<Files>> = PerProcess::new();

#[inline(always)]
pub(super) fn current() -> u64 {
    CURRENT.load(Ordering::Relaxed)
}

#[inline(always)]
pub(crate) fn is_on() -> bool {
    current() != 0
}

/// Sends the spans that begin from now on to `target`.
pub(crate) fn set(target: Option<&Target>) {
    let mut current = TARGET.lock();
    *current = target.cloned();
    CURRENT.store(target.map_or(0, |target| target.id), Ordering::Relaxed);
}

/// Runs `add` on the target's file, which is made on first use.
#[inline]
pub(super) fn with_file(id: u64, add: impl FnOnce(&mut TraceFile) -> io::Result<()>) {
    let mut files = lock(FILES.get());
    let known = files.iter().position(|(its, _)| *its == id);
    if let Some(at) = known.or_else(|| first_use(&mut files, id)) {
        write(&mut files[at].1, add);
    }
}

/// A failure ends that trace.
#[inline]
fn write(slot: &mut Option<TraceFile>, write: impl FnOnce(&mut TraceFile) -> io::Result<()>) {
    if let Some(Err(why)) = slot.as_mut().map(write) {
        *slot = None;
        warn(format_args!("the trace ends here, since it cannot be written: {why}"));
    }
}

#[cold]
fn first_use(files: &mut Files, id: u64) -> Option<usize> {
    let target = TARGET.lock().clone().filter(|target| target.id == id)?;
    let file = target.create().unwrap_or_else(|why| {
        warn(why);
        None
    });
    files.push((id, file));
    Some(files.len() - 1)
}

impl Target {
    pub(crate) fn new(path: OutputPath) -> Self {
        // Relaxed: the ids need only be distinct.
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Self { id, path, process: Ids::here().process, run: String::new() }
    }

    /// Makes the file now, and not at the first event.
    pub(crate) fn open(&self) -> Result<(), String> {
        let file = self.create()?;
        lock(FILES.get()).push((self.id, file));
        Ok(())
    }

    /// Completes the file. The target must not be the current one.
    pub(crate) fn close(&self) {
        for (_, mut slot) in lock(FILES.get()).extract_if(.., |(id, _)| *id == self.id) {
            write(&mut slot, TraceFile::flush);
        }
    }

    fn create(&self) -> Result<Option<TraceFile>, String> {
        static AT_EXIT: ExitHandler = ExitHandler::new(finish_at_exit);
        let path = self.path.here();
        // For those who want only their profiler's ranges.
        if path == Path::new("/dev/null") {
            return Ok(None);
        }
        let is_forked = self.process != Ids::here().process;
        let is_parents = is_forked && !self.path.has_process_id();
        let replace = if is_parents { Replace::Nothing } else { Replace::OtherRuns };
        let mut file = TraceFile::create(path.clone(), self.run.clone(), replace)
            .map_err(|why| format!("cannot write the trace {}: {why}", Shown::path(&path)))?;
        // A forked worker usually ends with `_exit`, which would lose its last batch.
        file.is_buffered = !is_forked;
        AT_EXIT.register();
        Ok(Some(file))
    }
}

/// Writes this process's last batches. Later events, as from destructors, are written at once.
pub(crate) extern "C" fn finish_at_exit() {
    // `exit` may have been called by a signal handler that interrupted an event, so the wait for
    // the lock is bounded.
    for _ in 0..100 {
        if let Ok(mut files) = FILES.get().try_lock() {
            for (_, slot) in files.iter_mut() {
                write(slot, |file| {
                    file.is_buffered = false;
                    file.flush()
                });
            }
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
}
