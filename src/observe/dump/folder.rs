//! The folder of a dump: its privacy, the numbers of its calls, and its size limit.
#![forbid(unsafe_code)]

use crate::os;
use crate::sync::Mutex;
use crate::trace::{Ids, OutputPath, Shown, say};
use std::collections::VecDeque;
use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

/// Each file and folder is counted in whole blocks of this size.
pub(super) const BLOCK: u64 = 4096;
/// How the name of a call's folder starts while it is being written or deleted.
const SCRATCH: &str = ".partial-";

pub(in crate::observe) struct Folder {
    path: OutputPath,
    state: Mutex<State>,
    /// Relaxed, as is the next: each only keeps a notice from being repeated.
    has_said_full: AtomicBool,
    pub(super) has_said_unsaved: AtomicBool,
}

#[derive(Default)]
struct State {
    /// The process that surveyed the folder. A forked child surveys it again.
    process: u32,
    is_usable: bool,
    next_number: u64,
    /// The bytes of all calls, those of earlier runs too.
    used: u64,
    /// The part of `used` that was there before this process's first call.
    inherited: u64,
    /// The number and size of each call that this process has finished, the oldest first.
    finished: VecDeque<(u64, u64)>,
    finished_bytes: u64,
}

/// The calls in a folder, in order.
pub(super) fn calls_in(folder: &Path) -> io::Result<Vec<(u64, PathBuf)>> {
    let mut calls = Vec::new();
    for entry in folder.read_dir()? {
        let (entry, is_number) = (entry?, |name: &&str| name.len() >= 8);
        let number = entry.file_name().to_str().filter(is_number).and_then(|it| it.parse().ok());
        calls
            .extend(number.filter(|&number| number < 1 << 62).map(|number| (number, entry.path())));
    }
    calls.sort_unstable();
    Ok(calls)
}

/// The bytes in the folder's calls, and in those that a killed process left unfinished.
fn size_of_dump(folder: &Path, calls: &[(u64, PathBuf)]) -> io::Result<u64> {
    let entries = folder.read_dir()?.filter_map(Result::ok);
    let unfinished = entries.filter(|it| it.file_name().as_bytes().starts_with(SCRATCH.as_bytes()));
    let sizes = calls.iter().map(|(_, call)| size_of_call(call));
    Ok(sizes.chain(unfinished.map(|it| size_of_call(&it.path()))).fold(0, u64::saturating_add))
}

fn size_of_call(call: &Path) -> u64 {
    let files = call.read_dir().into_iter().flatten().filter_map(|file| file.ok()?.metadata().ok());
    files.fold(BLOCK, |sum, file| sum.saturating_add(file.len().next_multiple_of(BLOCK)))
}

fn create_private(folder: &Path, with_parents: bool) -> io::Result<()> {
    DirBuilder::new().recursive(with_parents).mode(0o700).create(folder)
}

impl Folder {
    pub(in crate::observe) fn new(path: OutputPath) -> Self {
        let (has_said_full, has_said_unsaved) = Default::default();
        Self { path, state: Mutex::default(), has_said_full, has_said_unsaved }
    }

    pub(in crate::observe) fn open(&self) -> Result<(), String> {
        let (path, process) = (self.path.here(), Ids::here().process);
        let (mut opened, mut state) = (Self::survey(&path), self.state.lock());
        if state.process == process {
            return Ok(());
        }
        *state = State { process, ..opened.as_mut().map(std::mem::take).unwrap_or_default() };
        opened.map(drop).map_err(|why| format!("cannot dump into {}: {why}", Shown::path(&path)))
    }

    fn survey(path: &Path) -> io::Result<State> {
        create_private(path, true)?;
        // Whoever can add a call to the folder can choose the code that a replay runs.
        let (metadata, user) = (path.metadata()?, os::effective_user());
        if metadata.uid() != user || metadata.mode() & 0o002 != 0 {
            return Err(io::Error::other("it is another user's, or anyone may write to it"));
        }
        let calls = calls_in(path)?;
        let used = size_of_dump(path, &calls)?;
        Ok(State {
            is_usable: true,
            next_number: calls.last().map_or(1, |(last, _)| last + 1),
            used,
            inherited: used,
            ..State::default()
        })
    }

    /// Opens it on each process's first use.
    pub(super) fn is_usable(&self) -> bool {
        if self.state.lock().process != Ids::here().process {
            self.open().unwrap_or_else(say);
        }
        self.state.lock().is_usable
    }

    pub(super) fn call_path(&self, number: u64) -> PathBuf {
        self.path.here().join(format!("{number:08}"))
    }

    /// A name that no call has, and that no other thread or process is using.
    fn scratch_path(&self) -> PathBuf {
        // Relaxed: the numbers need only be distinct.
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);
        let (process, number) = (Ids::here().process, NEXT_NUMBER.fetch_add(1, Ordering::Relaxed));
        self.path.here().join(format!("{SCRATCH}{process}-{}-{number}", crate::trace::now()))
    }

    /// Has `fill` write a call's files, which then appear all at once. Gives the call's number.
    pub(super) fn add_call<T>(
        &self,
        fill: impl FnOnce(&Path) -> io::Result<T>,
    ) -> io::Result<(u64, T)> {
        let scratch = self.scratch_path();
        create_private(&scratch, false)?;
        let added = fill(&scratch).and_then(|filled| {
            loop {
                let mut state = self.state.lock();
                let number = state.next_number;
                state.next_number += 1;
                drop(state);
                // Another process may have taken the number.
                match fs::rename(&scratch, self.call_path(number)).map_err(|why| (why.kind(), why))
                {
                    Err((ErrorKind::DirectoryNotEmpty | ErrorKind::AlreadyExists, _)) => {}
                    other => break other.map(|()| (number, filled)).map_err(|(_, why)| why),
                }
            }
        });
        added.inspect_err(|_| drop(fs::remove_dir_all(&scratch)))
    }

    /// Takes `size` bytes of the limit, if need be by deleting this process's oldest calls, since
    /// the last ones before a crash matter most.
    pub(super) fn reserve(&self, size: u64, limit: u64) -> Result<(), String> {
        let (mut state, mut deleted) = (self.state.lock(), Vec::new());
        if (state.used - state.finished_bytes).saturating_add(size) > limit {
            let others = match state.inherited {
                0 => String::new(),
                bytes => format!("; earlier runs take {bytes}, so delete it or name another"),
            };
            return Err(format!(
                "{size} more bytes do not fit in the folder's limit of {limit} \
                 (TENON_DUMP_LIMIT){others}"
            ));
        }
        state.used += size;
        while state.used > limit
            && let Some((number, bytes)) = state.finished.pop_front()
        {
            (state.used, state.finished_bytes) = (state.used - bytes, state.finished_bytes - bytes);
            deleted.push(number);
        }
        drop(state);
        if !deleted.is_empty() && !self.has_said_full.swap(true, Ordering::Relaxed) {
            say(format_args!(
                "the dump has reached its limit of {limit} bytes (TENON_DUMP_LIMIT), \
                 so this process's oldest calls are being deleted"
            ));
        }
        for number in deleted {
            // Renamed first, so that a crash leaves no half of a call.
            let scratch = self.scratch_path();
            let _ = fs::rename(self.call_path(number), &scratch)
                .and_then(|()| fs::remove_dir_all(scratch));
        }
        Ok(())
    }

    /// Gives back bytes that were reserved and not written.
    pub(super) fn release(&self, size: u64) {
        let mut state = self.state.lock();
        state.used = state.used.saturating_sub(size).max(state.finished_bytes);
    }

    /// From now on the call, which took `size` bytes, may be deleted.
    pub(super) fn finish_call(&self, number: u64, size: u64) {
        let mut state = self.state.lock();
        state.finished.push_back((number, size));
        state.finished_bytes += size;
    }
}
