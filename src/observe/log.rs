//! Writes a line before each call, and one after it.
#![forbid(unsafe_code)]

use super::call::{Call, Callee};
use super::describe::{Described, DeviceName};
use super::library;
use crate::env;
use crate::error::Result;
use crate::os;
use crate::sync::Mutex;
use crate::trace::{self, Ids, OutputFile, OutputPath, Shown, warn};
use crate::value::Any;
use std::fmt::Arguments;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

pub(super) enum Destination {
    Stdout,
    Stderr,
    File(OutputPath),
}

pub(super) struct Log {
    destination: Destination,
    opened: Mutex<OpenedLog>,
}

#[derive(Default)]
struct OpenedLog {
    /// The process that opened the file. A forked child opens it again.
    process: u32,
    /// `None` if the file could not be opened or written.
    file: Option<Arc<OutputFile>>,
}

/// A call whose first line has been written.
pub(super) struct LogEntry<'a> {
    log: &'a Log,
    call: &'a Call<'a>,
    /// Pairs the call's two lines.
    number: u64,
}

impl Log {
    pub(super) fn new(destination: Destination) -> Self {
        Self { destination, opened: Mutex::default() }
    }

    pub(super) fn open(&self) -> Result<(), String> {
        let Destination::File(path) = &self.destination else { return Ok(()) };
        let path = path.here();
        // The file is private, since it has the text of arguments.
        let file = os::private::file_options().append(true).open(&path).and_then(OutputFile::new);
        let mut opened = OpenedLog { process: Ids::here().process, file: None };
        let mut status = Ok(());
        match file {
            Ok(file) => opened.file = Some(Arc::new(file)),
            Err(why) => status = Err(format!("cannot write the log {}: {why}", Shown::path(&path))),
        }
        *self.opened.lock() = opened;
        status
    }

    /// Opens the file on each process's first use, and again if the host has closed it.
    fn file(&self) -> Option<Arc<OutputFile>> {
        let mut opened = self.opened.lock();
        let is_closed = opened.file.as_ref().is_some_and(|file| file.length().is_none());
        if opened.process == Ids::here().process && !is_closed {
            return opened.file.clone();
        }
        // The old descriptor goes first, since the new one may get its number.
        *opened = OpenedLog::default();
        drop(opened);
        if let Err(why) = self.open() {
            warn(why);
        }
        self.opened.lock().file.clone()
    }

    fn write(&self, line: &[u8]) -> io::Result<()> {
        // Whatever the descriptor is now, since test runners and notebooks redirect it.
        match self.destination {
            Destination::Stdout => os::write_unlocked(io::stdout(), line),
            Destination::Stderr => os::write_unlocked(io::stderr(), line),
            Destination::File(_) => self.file().map_or(Ok(()), |file| (&**file).write_all(line)),
        }
    }

    /// One unbuffered write, so that lines do not mix, and a crash loses none.
    fn line(&self, number: u64, text: Arguments<'_>) {
        let Ids { process, thread } = Ids::here();
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let seconds = time.as_secs();
        let micros = time.subsec_micros();
        let indent = 2 * trace::depth().min(32);
        let line =
            format!("{seconds}.{micros:06} {process}/{thread} #{number} {:indent$}{text}\n", "");
        let Err(why) = self.write(line.as_bytes()) else { return };
        let failed_file = self.opened.lock().file.take();
        if failed_file.is_some() {
            warn(format_args!("the log ends here, since it cannot be written: {why}"));
        }
    }

    /// Writes the line that comes before a call.
    pub(super) fn begin<'a>(&'a self, call: &'a Call<'a>) -> LogEntry<'a> {
        // Relaxed: the numbers need only be distinct.
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);
        let number = NEXT_NUMBER.fetch_add(1, Ordering::Relaxed);
        let device = call.device();
        let stream = env::stream::get(device).addr();
        let mut text = format!("{call} on {} stream {stream:#x}", DeviceName(device));
        if let Callee::Function(function) = call.callee
            && let Some(path) = library::loaded_name(function)
        {
            text += &format!(" in {}", Shown::path(&path));
        }
        self.line(number, format_args!("> {text}"));
        LogEntry { log: self, call, number }
    }
}

impl LogEntry<'_> {
    /// Writes the line that comes after the call.
    pub(super) fn end(self, result: &Result<Any>, nanoseconds: u64) {
        let ending = match result {
            Ok(value) => format!("returned {}", Described(value)),
            Err(error) => format!("raised {}: {}", Shown(error.kind()), Shown(error.message())),
        };
        let name = self.call.name();
        let micros = nanoseconds as f64 / 1e3;
        self.log.line(self.number, format_args!("< {name} took {micros:.1} us, {ending}"));
    }
}
