//! The folder of a dump: its privacy, the numbers of its calls, and its size limit.
//!
//! It is private because whoever can add a call to it can choose the code that a replay runs.
#![forbid(unsafe_code)]

use super::BEFORE;
use crate::os;
use crate::sync::Mutex;
use crate::trace::{Ids, OutputPath, Shown, warn, warn_once};
use std::collections::VecDeque;
use std::fs::{self};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Each file and folder is counted in whole blocks of this size.
const BLOCK: u64 = 4096;
/// How the name of a call's folder starts while it is being written or deleted.
const SCRATCH: &str = ".partial-";

pub(in crate::observe) struct Folder {
    path: OutputPath,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The process that opened the folder. A forked child opens it again.
    process: u32,
    is_usable: bool,
    calls: Calls,
    /// The bytes that calls in progress have taken.
    reserved: u64,
}

/// The calls that may be deleted: those that were there, and those finished since.
#[derive(Default)]
struct Calls {
    /// With their sizes, the oldest first.
    list: VecDeque<(PathBuf, u64)>,
    bytes: u64,
    next_number: u64,
}

/// The folders with the names of calls, in order.
pub(super) fn calls_in(folder: &Path) -> io::Result<Vec<(u64, PathBuf)>> {
    let mut calls = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        let name = entry.file_name();
        let number = name.to_str().filter(|name| name.len() >= 8).and_then(|it| it.parse().ok());
        if let Some(number @ ..0x4000_0000_0000_0000) = number {
            calls.push((number, entry.path()));
        }
    }
    calls.sort_unstable();
    Ok(calls)
}

fn call_path(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("{number:08}"))
}

impl Calls {
    /// What a killed process left unfinished comes last, since it may be a live one's. A numbered
    /// folder that holds no call is the user's own, and is neither counted nor deleted.
    fn survey(folder: &Path) -> io::Result<Self> {
        let numbered = calls_in(folder)?;
        let next_number = numbered.last().map_or(1, |(last, _)| last + 1);
        let mut calls = Self { next_number, ..Self::default() };
        let whole =
            numbered.into_iter().map(|(_, it)| it).filter(|it| it.join(BEFORE.record).exists());
        let entries = folder.read_dir()?.filter_map(Result::ok);
        let partial =
            entries.filter(|it| it.file_name().as_encoded_bytes().starts_with(SCRATCH.as_bytes()));
        for call in whole.chain(partial.map(|entry| entry.path())) {
            let files = call.read_dir().into_iter().flatten();
            let sizes = files.filter_map(|file| Some(file.ok()?.metadata().ok()?.len()));
            let size = sizes.map(in_blocks).fold(BLOCK, u64::saturating_add);
            calls.push(call, size);
        }
        Ok(calls)
    }

    fn push(&mut self, call: PathBuf, size: u64) {
        self.bytes = self.bytes.saturating_add(size);
        self.list.push_back((call, size));
    }
}

fn in_blocks(size: u64) -> u64 {
    size.div_ceil(BLOCK).saturating_mul(BLOCK)
}

impl Folder {
    /// A folder that was used lately keeps its survey, so that a region for each step costs no more
    /// as the dump grows.
    pub(in crate::observe) fn at(path: OutputPath) -> Arc<Self> {
        const MOST_REMEMBERED: usize = 16;
        static RECENT: Mutex<VecDeque<Arc<Folder>>> = Mutex::new(VecDeque::new());
        let mut recent = RECENT.lock();
        let known = recent.iter().position(|it| it.path == path).and_then(|at| recent.remove(at));
        let folder = known.unwrap_or_else(|| Arc::new(Self { path, state: Mutex::default() }));
        recent.push_front(folder.clone());
        recent.truncate(MOST_REMEMBERED);
        folder
    }

    pub(super) fn path(&self) -> PathBuf {
        self.path.here()
    }

    pub(in crate::observe) fn open(&self) -> Result<(), String> {
        let path = self.path();
        let process = Ids::here().process;
        let surveyed =
            os::private::create_folder(&path).and_then(|()| match self.is_as_left(&path) {
                true => Ok(None),
                false => Calls::survey(&path).map(Some),
            });
        let mut state = self.state.lock();
        if state.process != process {
            *state = State { process, ..State::default() };
        }
        state.is_usable = surveyed.is_ok();
        match surveyed {
            Ok(Some(calls)) => state.calls = calls,
            Ok(None) => {}
            Err(why) => return Err(format!("cannot dump into {}: {why}", Shown::path(&path))),
        }
        Ok(())
    }

    /// Whether the oldest and newest calls that this process knows are still there, and no other
    /// has been added after them.
    fn is_as_left(&self, path: &Path) -> bool {
        let state = self.state.lock();
        let Calls { list, next_number, .. } = &state.calls;
        let ends = [list.front(), list.back()].map(|end| end.map(|(call, _)| call.clone()));
        let next = call_path(path, *next_number);
        let is_ours = state.process == Ids::here().process;
        drop(state);
        is_ours
            && ends.iter().all(|end| end.as_ref().is_some_and(|it| it.exists()))
            && !next.exists()
    }

    /// An empty share of the limit, for one call. `None` if the folder is unusable, which the user
    /// is told on each process's first use.
    pub(super) fn space(&self, limit: u64) -> Option<Space<'_>> {
        if self.state.lock().process != Ids::here().process {
            self.open().unwrap_or_else(warn);
        }
        let is_usable = self.state.lock().is_usable;
        is_usable.then(|| Space { folder: self, limit, bytes: 0 })
    }

    /// Has `fill` write a call's files, which then appear all at once. Gives the call's folder.
    pub(super) fn add_call(
        &self,
        fill: impl FnOnce(&Path) -> io::Result<()>,
    ) -> io::Result<PathBuf> {
        let folder = self.path();
        let draft = os::private::temporary_folder(&folder, SCRATCH)?;
        fill(draft.path())?;
        loop {
            let mut state = self.state.lock();
            let call = call_path(&folder, state.calls.next_number);
            state.calls.next_number += 1;
            drop(state);
            match fs::rename(draft.path(), &call) {
                Ok(()) => {
                    drop(draft.keep());
                    return Ok(call);
                }
                // Another process has taken the number.
                Err(why)
                    if matches!(
                        why.kind(),
                        ErrorKind::DirectoryNotEmpty | ErrorKind::AlreadyExists
                    ) => {}
                Err(why) => return Err(why),
            }
        }
    }

    /// Renames the call first, so that a crash leaves no half of it. Another process may have
    /// deleted it already.
    pub(super) fn delete(&self, call: &Path) {
        let name = call.file_name().unwrap_or_default().display();
        let scratch = call.with_file_name(format!("{SCRATCH}{}-{name}", Ids::here().process));
        if fs::rename(call, &scratch).is_ok() {
            drop(fs::remove_dir_all(scratch));
        }
    }
}

/// The bytes of a folder's limit that one call has taken. Dropping it gives them back.
pub(super) struct Space<'a> {
    folder: &'a Folder,
    limit: u64,
    bytes: u64,
}

impl Space<'_> {
    /// Makes room for a file, if need be by deleting the oldest calls, since the last ones before a
    /// crash matter most.
    pub(super) fn take(&mut self, size: u64) -> io::Result<()> {
        let size = in_blocks(size);
        let limit = self.limit;
        let mut state = self.folder.state.lock();
        let Some(room) = limit.checked_sub(state.reserved.saturating_add(size)) else {
            return Err(io::Error::other(format!(
                "{size} more bytes do not fit in the folder's limit of {limit} (TENON_DUMP_LIMIT)"
            )));
        };
        state.reserved += size;
        self.bytes += size;
        let mut oldest = Vec::new();
        while state.calls.bytes > room
            && let Some((call, bytes)) = state.calls.list.pop_front()
        {
            state.calls.bytes = state.calls.bytes.saturating_sub(bytes);
            oldest.push(call);
        }
        drop(state);
        if !oldest.is_empty() {
            let notice = format!(
                "the dump {} has reached its limit of {limit} bytes (TENON_DUMP_LIMIT), so its \
                 oldest calls are being deleted",
                Shown::path(&self.folder.path())
            );
            warn_once(&notice, &notice);
        }
        oldest.iter().for_each(|call| self.folder.delete(call));
        Ok(())
    }

    /// For a file that was not written after all.
    pub(super) fn give_back(&mut self, size: u64) {
        let size = in_blocks(size);
        self.bytes -= size;
        let mut state = self.folder.state.lock();
        state.reserved = state.reserved.saturating_sub(size);
    }

    /// Counts the bytes as a finished call's, which may be deleted from now on.
    pub(super) fn keep_for(mut self, call: PathBuf) {
        let size = std::mem::take(&mut self.bytes);
        let mut state = self.folder.state.lock();
        state.reserved = state.reserved.saturating_sub(size);
        state.calls.push(call, size);
    }
}

impl Drop for Space<'_> {
    fn drop(&mut self) {
        self.give_back(self.bytes);
    }
}
