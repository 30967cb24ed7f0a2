//! A JSON array in a file. Events are added in batches, and the file is whole JSON after each.
#![forbid(unsafe_code)]

use super::event::{self, Label, SpanWriter};
use super::read::StoredEvent;
use super::{Ids, OutputFile, Shown, warn};
use crate::os;
use serde::Deserialize;
use std::fs::{File, TryLockError};
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

/// Ends the array. Each batch is written over it.
const CLOSER: &[u8] = b"\n]\n";
const LARGEST_BATCH: usize = 64 << 10;
/// Events are written at once until they come faster than one in this many nanoseconds, so a
/// program that makes few calls loses none if it is killed.
const WRITE_INTERVAL: u64 = 1_000_000;
/// How many writes may be saved up for a burst.
const WRITE_BURST: u64 = 128;

/// Which file a process replaces, if it finds one at its path. A live trace is never replaced.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Replace {
    /// Any but one that this run wrote.
    OtherRuns,
    /// An empty one.
    Empty,
    /// None, since the path is the parent's.
    Nothing,
}

pub(super) struct TraceFile {
    path: PathBuf,
    run: String,
    array: JsonArray,
    spans: SpanWriter,
    batch: Vec<u8>,
    /// The time from which an event is written at once (a token bucket).
    next_write: u64,
    is_buffered: bool,
}

/// An open, locked file that holds a whole array.
struct JsonArray {
    file: OutputFile,
    closer_offset: u64,
}

impl TraceFile {
    /// If `path` is taken, `run.json` becomes `run.PID.json`.
    pub(super) fn create(path: PathBuf, run: String, replace: Replace) -> io::Result<Self> {
        let array = JsonArray::create(&path, &run, replace)?;
        Ok(Self {
            path,
            run,
            array,
            spans: SpanWriter::default(),
            batch: Vec::new(),
            next_write: 0,
            is_buffered: true,
        })
    }

    pub(super) fn add_event(&mut self, event: &[u8]) -> io::Result<()> {
        self.batch.extend_from_slice(b",\n");
        self.batch.extend_from_slice(event);
        self.flush()
    }

    #[inline]
    pub(super) fn add_span(
        &mut self,
        label: &Label<'_>,
        ids: Ids,
        times: Range<u64>,
    ) -> io::Result<()> {
        let now = times.end;
        self.batch.extend_from_slice(b",\n");
        self.spans.write(&mut self.batch, label, ids, times);
        if now >= self.next_write {
            let earliest = now.saturating_sub(WRITE_BURST * WRITE_INTERVAL);
            self.next_write = self.next_write.max(earliest) + WRITE_INTERVAL;
        } else if self.is_buffered && self.batch.len() < LARGEST_BATCH {
            return Ok(());
        }
        self.flush()
    }

    /// Writes the batch, and each later event at once.
    pub(super) fn stop_buffering(&mut self) -> io::Result<()> {
        self.is_buffered = false;
        self.flush()
    }

    /// Writes the batch. Starts a new array if the file has been truncated or rewritten meanwhile.
    #[cold]
    pub(super) fn flush(&mut self) -> io::Result<()> {
        if self.batch.is_empty() {
            return Ok(());
        }
        if !self.array.is_unchanged() {
            self.array.unlock();
            self.array = JsonArray::create(&self.path, &self.run, Replace::Empty)?;
        }
        let written = self.array.extend(&mut self.batch);
        self.batch.clear();
        written
    }
}

impl JsonArray {
    fn create(path: &Path, run: &str, replace: Replace) -> io::Result<Self> {
        const MOST_ATTEMPTS: u32 = 1000;
        // Attempt 0 is the path itself.
        let first = if replace == Replace::Nothing { 1 } else { 0 };
        for attempt in first..MOST_ATTEMPTS {
            let candidate = numbered(path, attempt);
            let Some(file) = open_and_lock(&candidate)? else { continue };
            if replace == Replace::Empty && file.metadata()?.len() > 0 {
                continue;
            }
            if is_from_run(&file, run) {
                let taken = Shown::path(&candidate);
                let own = numbered(path, attempt + 1);
                warn(format_args!("{taken} is from this run too, so see {}", Shown::path(&own)));
                continue;
            }
            file.set_len(0)?;
            let mut array = Self { file: OutputFile::new(file)?, closer_offset: 0 };
            array.extend(&mut opening(run))?;
            return Ok(array);
        }
        Err(io::Error::other("it is in use, as are its numbered names"))
    }

    fn is_unchanged(&self) -> bool {
        self.file.length() == Some(self.closer_offset + CLOSER.len() as u64)
    }

    /// Writes `text` over the closer, with a new closer after it.
    fn extend(&mut self, text: &mut Vec<u8>) -> io::Result<()> {
        let file = &*self.file;
        let added = text.len() as u64;
        text.extend_from_slice(CLOSER);
        if let Err(why) = os::write_all_at(file, text, self.closer_offset) {
            // Undoing it needs no new space, so it works on a full disk.
            file.set_len(self.closer_offset + CLOSER.len() as u64)?;
            os::write_all_at(file, CLOSER, self.closer_offset)?;
            return Err(why);
        }
        self.closer_offset += added;
        Ok(())
    }

    /// Closing is not enough, since a forked child may have the descriptor, and with it the lock.
    fn unlock(&self) {
        if self.file.length().is_some() {
            _ = self.file.unlock();
        }
    }
}

impl Drop for JsonArray {
    fn drop(&mut self) {
        self.unlock();
    }
}

/// `run.json`, then `run.PID.json`, then `run.PID-2.json`. Containers share process ids.
fn numbered(path: &Path, attempt: u32) -> PathBuf {
    let process = Ids::here().process;
    let number = match attempt {
        0 => return path.into(),
        1 => process.to_string(),
        _ => format!("{process}-{attempt}"),
    };
    path.with_extension(number).with_added_extension(path.extension().unwrap_or_default())
}

/// `None` if the file is a live trace.
fn open_and_lock(path: &Path) -> io::Result<Option<File>> {
    os::regular_metadata(path)?;
    // The file is private, since it has the text of errors.
    let file = os::private::file_options().read(true).write(true).open(path)?;
    // Other failures are of file systems that have no locks.
    let is_live = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
    Ok(if is_live { None } else { Some(file) })
}

/// The bracket and a first event, so that every other event follows a comma.
fn opening(run: &str) -> Vec<u8> {
    let program = std::env::current_exe().unwrap_or_default();
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    [b"[".into(), event::metadata("process_name", Ids::here(), &name, run)].concat()
}

/// Whether the first event of the file names this run.
fn is_from_run(file: &File, run: &str) -> bool {
    if run.is_empty() {
        return false;
    }
    let mut start = Vec::new();
    _ = file.take(4096).read_to_end(&mut start);
    let Some(events) = start.strip_prefix(b"[") else { return false };
    let mut parser = serde_json::Deserializer::from_slice(events);
    StoredEvent::deserialize(&mut parser).is_ok_and(|event| event.args.run == run)
}
