//! The folder of a dump: its privacy, the numbers of its calls, and its size limit.
//!
//! It is private because whoever can add a call to it can choose the code that a replay runs.
#![forbid(unsafe_code)]

use super::BEFORE;
use crate::os;
use crate::sync::Mutex;
use crate::trace::{Ids, OutputPath, Shown, warn, warn_once};
use std::collections::VecDeque;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Each file and folder is counted in whole blocks of this size.
const BLOCK: u64 = 4096;
/// How the name of a call's folder starts while it is being written or deleted.
const PARTIAL: &str = ".partial-";

pub(in crate::observe) struct Folder {
    path: OutputPath,
    state: Mutex<FolderState>,
}

#[derive(Default)]
struct FolderState {
    /// The process that opened the folder. A forked child opens it again.
    process: u32,
    is_usable: bool,
    finished: FinishedCalls,
    /// The bytes that calls in progress have reserved.
    reserved: u64,
}

/// The calls that may be deleted: those that were in the folder, and those finished since.
#[derive(Default)]
struct FinishedCalls {
    /// The oldest first.
    calls: VecDeque<FinishedCall>,
    bytes: u64,
    next_number: u64,
}

struct FinishedCall {
    path: PathBuf,
    bytes: u64,
}

/// The subfolders that are named as calls are, with their numbers, in order.
pub(super) fn calls_in(folder: &Path) -> io::Result<Vec<(u64, PathBuf)>> {
    /// Leaves room to count on from any number that is found.
    const NUMBER_LIMIT: u64 = 1 << 62;
    let mut calls = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        if let Some(name) = entry.file_name().to_str()
            && name.len() >= 8
            && let Ok(number @ ..NUMBER_LIMIT) = name.parse()
        {
            calls.push((number, entry.path()));
        }
    }
    calls.sort_unstable();
    Ok(calls)
}

fn call_path(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("{number:08}"))
}

/// Renames the call first, so that a crash leaves no half of it. Another process may have deleted
/// it already.
pub(super) fn delete_call(call: &Path) {
    let name = call.file_name().unwrap_or_default().display();
    let partial = call.with_file_name(format!("{PARTIAL}{}-{name}", Ids::here().process));
    if fs::rename(call, &partial).is_ok() {
        _ = fs::remove_dir_all(partial);
    }
}

fn round_to_blocks(size: u64) -> u64 {
    size.div_ceil(BLOCK).saturating_mul(BLOCK)
}

/// What a call's folder counts for. A file that cannot be examined counts for nothing.
fn size_of_call(call: &Path) -> u64 {
    let files = call.read_dir().into_iter().flatten();
    let sizes = files.filter_map(|file| Some(file.ok()?.metadata().ok()?.len()));
    sizes.map(round_to_blocks).fold(BLOCK, u64::saturating_add)
}

impl FinishedCalls {
    fn scan(folder: &Path) -> io::Result<Self> {
        let mut finished = Self { next_number: 1, ..Self::default() };
        for (number, path) in calls_in(folder)? {
            finished.next_number = number + 1;
            // A numbered folder that holds no call is the user's own, and is never deleted.
            if path.join(BEFORE.record).exists() {
                finished.push(FinishedCall { bytes: size_of_call(&path), path });
            }
        }
        // What a killed process left unfinished comes last, since it may be a live one's.
        for entry in folder.read_dir()?.flatten() {
            if entry.file_name().as_encoded_bytes().starts_with(PARTIAL.as_bytes()) {
                let path = entry.path();
                finished.push(FinishedCall { bytes: size_of_call(&path), path });
            }
        }
        Ok(finished)
    }

    fn push(&mut self, call: FinishedCall) {
        self.bytes = self.bytes.saturating_add(call.bytes);
        self.calls.push_back(call);
    }

    /// Takes out the oldest calls, until the rest fit in `room`.
    fn evict(&mut self, room: u64) -> Vec<PathBuf> {
        let mut evicted = Vec::new();
        while self.bytes > room
            && let Some(call) = self.calls.pop_front()
        {
            self.bytes = self.bytes.saturating_sub(call.bytes);
            evicted.push(call.path);
        }
        evicted
    }
}

impl Folder {
    /// A folder that was used lately is not scanned again, so that a region for each step costs no
    /// more as the dump grows.
    pub(in crate::observe) fn at(path: OutputPath) -> Arc<Self> {
        const MOST_REMEMBERED: usize = 16;
        static RECENT: Mutex<Vec<Arc<Folder>>> = Mutex::new(Vec::new());
        let mut recent = RECENT.lock();
        let folder = match recent.iter().position(|folder| folder.path == path) {
            Some(at) => recent.remove(at),
            None => Arc::new(Self { path, state: Mutex::default() }),
        };
        recent.insert(0, folder.clone());
        recent.truncate(MOST_REMEMBERED);
        folder
    }

    pub(super) fn path(&self) -> PathBuf {
        self.path.here()
    }

    /// Creates the folder if need be, and learns what is in it.
    pub(in crate::observe) fn open(&self) -> Result<(), String> {
        let path = self.path();
        let scanned = self.create_and_scan(&path);
        let process = Ids::here().process;
        let mut state = self.state.lock();
        if state.process != process {
            *state = FolderState { process, ..FolderState::default() };
        }
        state.is_usable = scanned.is_ok();
        match scanned {
            Ok(Some(finished)) => state.finished = finished,
            Ok(None) => {}
            Err(why) => return Err(format!("cannot dump into {}: {why}", Shown::path(&path))),
        }
        Ok(())
    }

    /// `None` if what this process knows of the folder still holds.
    fn create_and_scan(&self, path: &Path) -> io::Result<Option<FinishedCalls>> {
        os::private::create_folder(path)?;
        if self.is_unchanged(path) { Ok(None) } else { FinishedCalls::scan(path).map(Some) }
    }

    /// Whether the oldest and newest calls that this process knows are still there, and no other
    /// has been added after them.
    fn is_unchanged(&self, path: &Path) -> bool {
        let state = self.state.lock();
        let FinishedCalls { calls, next_number, .. } = &state.finished;
        let (Some(oldest), Some(newest)) = (calls.front(), calls.back()) else { return false };
        if state.process != Ids::here().process {
            return false;
        }
        let oldest = oldest.path.clone();
        let newest = newest.path.clone();
        let next = call_path(path, *next_number);
        drop(state);
        oldest.exists() && newest.exists() && !next.exists()
    }

    /// An empty reservation, for one call. `None` if the folder is unusable, which the user is told
    /// on each process's first use.
    pub(super) fn reserve(&self, limit: u64) -> Option<Reservation<'_>> {
        let is_open = self.state.lock().process == Ids::here().process;
        if !is_open && let Err(why) = self.open() {
            warn(why);
        }
        if !self.state.lock().is_usable {
            return None;
        }
        Some(Reservation { folder: self, limit, bytes: 0 })
    }

    /// Has `fill` write a call's files, which then appear all at once. Gives the call's folder.
    pub(super) fn add_call(
        &self,
        fill: impl FnOnce(&Path) -> io::Result<()>,
    ) -> io::Result<PathBuf> {
        let folder = self.path();
        let mut draft = os::private::temporary_folder(&folder, PARTIAL)?;
        fill(draft.path())?;
        loop {
            let call = call_path(&folder, self.take_number());
            let Err(why) = fs::rename(draft.path(), &call) else {
                draft.disable_cleanup(true);
                return Ok(call);
            };
            let is_taken =
                matches!(why.kind(), ErrorKind::DirectoryNotEmpty | ErrorKind::AlreadyExists);
            // If another process has taken the number, the next one is tried.
            if !is_taken {
                return Err(why);
            }
        }
    }

    fn take_number(&self) -> u64 {
        let finished = &mut self.state.lock().finished;
        let number = finished.next_number;
        finished.next_number += 1;
        number
    }
}

/// The bytes of a folder's limit that one call has taken. Dropping it gives them back.
pub(super) struct Reservation<'a> {
    folder: &'a Folder,
    limit: u64,
    bytes: u64,
}

impl Reservation<'_> {
    /// Makes room for a file, if need be by deleting the oldest calls, since the last ones before a
    /// crash matter most.
    pub(super) fn grow(&mut self, size: u64) -> io::Result<()> {
        let size = round_to_blocks(size);
        let limit = self.limit;
        let mut state = self.folder.state.lock();
        let Some(room) = limit.checked_sub(state.reserved.saturating_add(size)) else {
            return Err(io::Error::other(format!(
                "{size} more bytes do not fit in the folder's limit of {limit} (TENON_DUMP_LIMIT)"
            )));
        };
        state.reserved += size;
        self.bytes += size;
        let evicted = state.finished.evict(room);
        drop(state);

        if !evicted.is_empty() {
            let notice = format!(
                "the dump {} has reached its limit of {limit} bytes (TENON_DUMP_LIMIT), so its \
                 oldest calls are being deleted",
                Shown::path(&self.folder.path())
            );
            warn_once(&notice, &notice);
        }
        for call in evicted {
            delete_call(&call);
        }
        Ok(())
    }

    /// Gives back the room of a file that was not written after all.
    pub(super) fn shrink(&mut self, size: u64) {
        let size = round_to_blocks(size);
        self.bytes -= size;
        let mut state = self.folder.state.lock();
        state.reserved = state.reserved.saturating_sub(size);
    }

    /// Counts the bytes as a finished call's, which may be deleted from now on.
    pub(super) fn commit(mut self, path: PathBuf) {
        let bytes = std::mem::take(&mut self.bytes);
        let mut state = self.folder.state.lock();
        state.reserved = state.reserved.saturating_sub(bytes);
        state.finished.push(FinishedCall { path, bytes });
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.shrink(self.bytes);
    }
}
