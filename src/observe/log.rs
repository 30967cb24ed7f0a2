//! Writes a line before each call, and one after it.
#![forbid(unsafe_code)]

use super::call::{Call, Outcome};
use super::describe::{Described, DeviceName};
use super::library;
use crate::env;
use crate::sync::{Mutex, NoCancel};
use crate::trace::{self, Ids, OutputPath, Shown, say};
use std::fmt::{Arguments, Write as _};
use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

pub(super) struct Log {
    /// `None` is the standard error.
    path: Option<OutputPath>,
    opened: Mutex<Opened>,
}

#[derive(Default)]
struct Opened {
    process: u32,
    /// `None` if it could not be opened or written.
    file: Option<Arc<File>>,
}

impl Drop for Opened {
    /// A forked child leaks the descriptor. It may have closed it already, as a daemon does, and
    /// be using the number for a file of its own.
    fn drop(&mut self) {
        // Closing a file is a cancellation point.
        let (_no_cancel, file) = (NoCancel::new(), self.file.take());
        if self.process != Ids::here().process {
            std::mem::forget(file);
        }
    }
}

impl Log {
    pub(super) fn new(path: Option<OutputPath>) -> Self {
        Self { path, opened: Mutex::default() }
    }

    pub(super) fn open(&self) -> Result<(), String> {
        let Some(path) = self.path.as_ref().map(OutputPath::here) else { return Ok(()) };
        let file = File::options().append(true).create(true).open(&path).map(Arc::new);
        let (process, mut opened) = (Ids::here().process, self.opened.lock());
        if opened.process == process {
            return Ok(());
        }
        *opened = Opened { process, file: file.as_ref().ok().cloned() };
        file.map(drop).map_err(|why| format!("cannot write the log {}: {why}", Shown::path(&path)))
    }

    fn file(&self) -> Option<Arc<File>> {
        // Whatever the descriptor is now, since test runners and notebooks redirect it.
        if self.path.is_none() {
            return Some(Arc::new(std::io::stderr().as_fd().try_clone_to_owned().ok()?.into()));
        }
        if self.opened.lock().process != Ids::here().process {
            self.open().unwrap_or_else(say);
        }
        self.opened.lock().file.clone()
    }

    /// One unbuffered write, so that lines do not mix, and a crash loses none.
    fn line(&self, number: u64, text: Arguments<'_>) {
        let Some(file) = self.file() else { return };
        let Ids { process, thread } = Ids::here();
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let (seconds, micros) = (time.as_secs(), time.subsec_micros());
        let indent = 2 * trace::depth().get().min(32);
        let line =
            format!("{seconds}.{micros:06} {process}/{thread} #{number} {:indent$}{text}\n", "");
        if let Err(why) = (&*file).write_all(line.as_bytes())
            && self.opened.lock().file.take().is_some()
        {
            say(format_args!("the log ends here, since it cannot be written: {why}"));
        }
    }

    /// Gives the number that pairs the call's two lines.
    pub(super) fn before(&self, call: &Call<'_>) -> u64 {
        // Relaxed: the numbers need only be distinct.
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);
        let (number, device) = (NEXT_NUMBER.fetch_add(1, Ordering::Relaxed), call.device());
        let stream = env::stream::get(device).addr();
        let mut text = format!("{call} on {} stream {stream:#x}", DeviceName(device));
        if let Some(mapping) = library::containing(call.function.code) {
            let _ = write!(text, " in {}", Shown::path(&mapping.path));
        }
        self.line(number, format_args!("> {text}"));
        number
    }

    pub(super) fn after(&self, number: u64, call: &Call<'_>, outcome: &Outcome<'_>, took: u64) {
        let ending = match outcome {
            Ok(result) => format!("returned {}", Described(result)),
            Err(error) => format!("raised {}: {}", Shown(error.kind()), Shown(error.message())),
        };
        let (name, took) = (Shown(&call.function.name), Duration::from_nanos(took));
        let micros = took.as_secs_f64() * 1e6;
        self.line(number, format_args!("< {name} took {micros:.1} us, {ending}"));
    }
}
