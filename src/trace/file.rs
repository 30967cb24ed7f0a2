//! A JSON array in a file that is whole at every moment between two events.
//!
//! Events are copied into a shared mapping, so they outlive a crash with no signal handler and no
//! system call. The mapping is a window of spaces, which the closing bracket follows.
#![forbid(unsafe_code)]

use crate::os::{self, Advice, Mapping};
use crate::sync::NoCancel;
use std::fs::File;
use std::io::Result;
use std::os::unix::fs::FileExt;

const CLOSER: &[u8] = b"\n]\n";
/// A multiple of every page size.
const STEP: u64 = 1 << 16;
const LARGEST_WRITE: u64 = 1 << 18;
const LARGEST_GROWTH: u64 = 1 << 20;

pub(super) struct TraceFile {
    file: File,
    /// Where the next event goes.
    length: u64,
    window: Option<Window>,
}

/// The mapped part of the file.
struct Window {
    mapping: Mapping,
    start: u64,
    end: u64,
}

impl Window {
    fn map(file: &File, start: u64, end: u64) -> Result<Self> {
        let mapping = Mapping::shared(file, start, (end - start) as usize)?;
        os::advise(mapping.addresses(), Advice::PopulateWrite);
        Ok(Self { mapping, start, end })
    }

    /// False, with nothing written, if those bytes of the file are not all in the window.
    #[inline]
    fn write(&mut self, at: u64, bytes: &[u8]) -> bool {
        at >= self.start && self.mapping.write((at - self.start) as usize, bytes)
    }
}

impl TraceFile {
    /// Replaces what the file holds with an array of one event, so that each other follows a comma.
    pub(super) fn new(file: File, first_event: &[u8]) -> Result<Self> {
        file.set_len(0)?;
        file.write_all_at(&[b"[", first_event, CLOSER].concat(), 0)?;
        Ok(Self { file, length: 1 + first_event.len() as u64, window: None })
    }

    #[inline]
    pub(super) fn reserve(&mut self, size: usize) -> Result<()> {
        let needed = self.length + size as u64;
        match &self.window {
            Some(window) if needed <= window.end => Ok(()),
            _ => self.grow(needed),
        }
    }

    /// Writing the spaces finds a full disk now, and not as a SIGBUS later.
    #[cold]
    fn grow(&mut self, needed: u64) -> Result<()> {
        let _no_cancel = NoCancel::new();
        let padded = self.window.take().map_or(self.length, |window| window.end);
        let end = (needed + self.length.min(LARGEST_GROWTH)).next_multiple_of(STEP);
        let (mut spaces, piece) = (Vec::new(), (end - padded).min(LARGEST_WRITE));
        spaces.try_reserve_exact(piece as usize)?;
        spaces.resize(piece as usize, b' ');
        for at in (padded..end).step_by(spaces.len()) {
            self.file.write_all_at(&spaces[..(end - at).min(piece) as usize], at)?;
        }
        self.file.write_all_at(CLOSER, end)?;
        self.window = Some(Window::map(&self.file, self.length / STEP * STEP, end)?);
        Ok(())
    }

    /// Gives the event's place in the file.
    #[inline]
    pub(super) fn append(&mut self, event: &[u8]) -> Result<u64> {
        self.reserve(event.len())?;
        let at = self.length;
        self.overwrite(at, event)?;
        self.length += event.len() as u64;
        Ok(at)
    }

    #[inline]
    pub(super) fn overwrite(&mut self, at: u64, bytes: &[u8]) -> Result<()> {
        if self.window.as_mut().is_some_and(|window| window.write(at, bytes)) {
            return Ok(());
        }
        let _no_cancel = NoCancel::new();
        self.file.write_all_at(bytes, at)
    }

    /// Takes the spaces away. Events can still be added.
    pub(super) fn trim(&mut self) {
        let _no_cancel = NoCancel::new();
        self.window = None;
        let closed = self.file.write_all_at(CLOSER, self.length);
        // With the spaces, or even with no bracket, it is still a trace that viewers open.
        let _ = closed.and_then(|()| self.file.set_len(self.length + CLOSER.len() as u64));
    }
}

impl Drop for TraceFile {
    fn drop(&mut self) {
        self.trim();
        // A forked child may still have the descriptor, and with it the lock.
        let _ = self.file.unlock();
    }
}
