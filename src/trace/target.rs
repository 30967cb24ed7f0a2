//! Which trace is being written, and each process's files for it.
#![forbid(unsafe_code)]

use super::file::TraceFile;
use super::{Ids, OutputPath, Shown, say};
use crate::os::ExitHandler;
use crate::sync::{self, NoCancel, PerProcess, lock};
use crate::value::write_quoted;
use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

/// A trace that someone asked for.
#[derive(Clone)]
pub(crate) struct Target {
    id: u64,
    path: OutputPath,
    /// The process that asked, as opposed to its forked children.
    process: u32,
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

/// Runs `write` on the target's file, which is made on first use. A failure ends that trace.
#[inline]
pub(super) fn with_file<T>(
    id: u64,
    write: impl FnOnce(&mut TraceFile) -> io::Result<T>,
) -> Option<T> {
    let mut files = lock(FILES.get());
    let at = files.iter().position(|(its, _)| *its == id).or_else(|| first_use(&mut files, id))?;
    let slot = &mut files[at].1;
    write(slot.as_mut()?)
        .inspect_err(|why| {
            let _no_cancel = NoCancel::new();
            *slot = None;
            say(format_args!("the trace ends here, since it cannot be written: {why}"));
        })
        .ok()
}

#[cold]
fn first_use(files: &mut Files, id: u64) -> Option<usize> {
    let target = TARGET.lock().clone().filter(|target| target.id == id)?;
    files.push((id, target.create().inspect_err(|why| say(why)).unwrap_or_default()));
    Some(files.len() - 1)
}

impl Target {
    pub(crate) fn new(path: OutputPath) -> Self {
        // Relaxed: the ids need only be distinct.
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        Self { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), path, process: Ids::here().process }
    }

    /// Makes the file now, and not at the first event.
    pub(crate) fn open(&self) -> Result<(), String> {
        let file = self.create()?;
        lock(FILES.get()).push((self.id, file));
        Ok(())
    }

    /// Completes the file. The target must not be the current one.
    pub(crate) fn close(&self) {
        lock(FILES.get()).retain(|(id, _)| *id != self.id);
    }

    fn create(&self) -> Result<Option<TraceFile>, String> {
        let _no_cancel = NoCancel::new();
        let path = self.path.here();
        // For those who want only their profiler's ranges.
        if path == Path::new("/dev/null") {
            return Ok(None);
        }
        let is_inherited = self.process != Ids::here().process && !self.path.has_process_id();
        let created =
            match if is_inherited { Err(ErrorKind::WouldBlock.into()) } else { claim(&path) } {
                Err(why) if why.kind() == ErrorKind::WouldBlock => claim(&with_process_id(&path)),
                other => other,
            };
        TRIM_AT_EXIT.register();
        created
            .map(Some)
            .map_err(|why| format!("cannot write the trace {}: {why}", Shown::path(&path)))
    }
}

/// Fails with `WouldBlock` if the file is a live trace, whose writer would crash if it shrank.
fn claim(path: &Path) -> io::Result<TraceFile> {
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    // Some file systems have no locks.
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        return Err(ErrorKind::WouldBlock.into());
    }
    let (process, program) = (Ids::here().process, std::env::current_exe().unwrap_or_default());
    let program = String::from_utf8_lossy(program.file_name().unwrap_or_default().as_bytes());
    let mut event = format!(r#"{{"pid":{process},"name":"process_name","ph":"M","args":{{"name":"#)
        .into_bytes();
    write_quoted(&mut event, program.as_bytes());
    event.extend_from_slice(b"}}");
    TraceFile::new(file, &event)
}

/// `run.json` becomes `run.1234.json`.
fn with_process_id(path: &Path) -> PathBuf {
    let numbered = path.with_extension(Ids::here().process.to_string());
    numbered.with_added_extension(path.extension().unwrap_or_default())
}

/// Takes the padding off this process's traces. More can still be written.
pub(crate) extern "C" fn trim() {
    // `exit` may have been called by a signal handler that interrupted an event.
    if let Ok(mut files) = FILES.get().try_lock() {
        files.iter_mut().filter_map(|(_, file)| file.as_mut()).for_each(TraceFile::trim);
    }
}

static TRIM_AT_EXIT: ExitHandler = ExitHandler::new(trim);
