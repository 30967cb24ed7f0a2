//! Records spans of time as Chrome's trace events. Higher layers report to it; `observe` turns
//! it on. While it is off, a span costs one load.

mod digits;
mod file;
mod output;
mod profilers;
mod target;
mod thread;

pub(crate) use crate::os::now;
pub(crate) use digits::write_number;
pub(crate) use output::{OutputPath, Shown, say};
pub(crate) use target::{Target, is_on, set, trim};
pub(crate) use thread::{Ids, depth};

use crate::value::write_quoted;
use file::TraceFile;

/// The end of a begin event, from its phase on, with room for a duration of up to 100 seconds.
const BEGUN: [u8; 21] = *b"B\"                   ";
/// More than a time and a phase take.
const TAIL_ROOM: usize = 64;

/// Ends when it is dropped, on the thread that began it.
#[must_use]
pub(crate) struct Span(Option<Open>);

/// A begin event, which shows after a crash. It is rewritten as a complete event if it can be,
/// which halves the file.
struct Open {
    target: u64,
    ids: Ids,
    start: u64,
    /// Where its phase is in the file.
    phase: Option<u64>,
}

/// A span of the device layer. `detail` runs only while tracing.
#[inline(always)]
pub(crate) fn span(name: &'static str, detail: impl FnOnce() -> String) -> Span {
    #[cold]
    fn begin(name: &str, detail: impl FnOnce() -> String) -> Span {
        let (ids, name) = (Ids::here(), name.as_bytes());
        Span::begin(
            ids,
            name,
            Event::new(ids).named("device", name).with("detail", detail().as_bytes()),
        )
    }
    if is_on() { begin(name, detail) } else { Span(None) }
}

impl Span {
    /// `tensors` appends text that needs no escaping.
    #[inline]
    pub(crate) fn of_call(category: &str, name: &[u8], tensors: impl FnOnce(&mut Vec<u8>)) -> Self {
        const OPENER: &[u8] = br#","args":{"tensors":""#;
        let ids = Ids::here();
        let mut event = Event::new(ids).named(category, name);
        let before = event.0.len();
        event.0.extend_from_slice(OPENER);
        tensors(&mut event.0);
        match event.0.len() - before - OPENER.len() {
            0 => event.0.truncate(before),
            _ => event.0.extend_from_slice(b"\"}"),
        }
        Self::begin(ids, name, event)
    }

    #[inline]
    fn begin(ids: Ids, name: &[u8], mut event: Event) -> Self {
        let target = target::current();
        profilers::push(name);
        let mut start = 0;
        let phase = target::with_file(target, |file| {
            // The file grows first, so that this is not counted as the span's time.
            file.reserve(event.0.len() + TAIL_ROOM)?;
            start = now();
            event.time(b",\"ts\":", start);
            event.0.extend_from_slice(b",\"ph\":\"");
            let phase = event.0.len();
            event.0.extend_from_slice(&BEGUN);
            Ok(event.append_to(file)? + phase as u64)
        });
        Self(Some(Open { target, ids, start, phase }))
    }

    /// Ends it, and notes why it failed.
    pub(crate) fn fail(mut self, error: &[u8]) {
        self.0.take().inspect(|open| open.end(error));
    }
}

impl Drop for Span {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(open) = &self.0 {
            open.end(b"");
        }
    }
}

impl Open {
    #[inline(never)]
    fn end(&self, error: &[u8]) {
        let end = now();
        profilers::pop();
        // A forked child has another file.
        let Some(phase) = self.phase.filter(|_| self.ids == Ids::here()) else { return };
        let duration = end - self.start;
        target::with_file(self.target, |file| {
            if let Some(micros) = digits::padded(duration / 1000).filter(|_| error.is_empty()) {
                let mut complete = BEGUN;
                complete[..9].copy_from_slice(br#"X","dur":"#);
                complete[9..17].copy_from_slice(&micros);
                complete[17..].copy_from_slice(&digits::thousandths(duration));
                return file.overwrite(phase, &complete);
            }
            let mut event = Event::new(self.ids).with("error", error);
            event.time(b",\"ph\":\"E\",\"ts\":", end);
            event.append_to(file).map(drop)
        });
    }
}

/// A row of the trace that is no thread, such as a GPU's stream.
#[derive(Clone, Copy)]
pub(crate) struct Track {
    target: u64,
    ids: Ids,
}

impl Track {
    /// Adds a row to the current trace. `number` tells it from the others.
    pub(crate) fn new(number: u32, name: &str) -> Self {
        // Linux's thread ids end at 2^22.
        let ids = Ids { thread: (1 << 23) + number, ..Ids::here() };
        let (target, mut event) =
            (target::current(), Event::new(ids).with("name", name.as_bytes()));
        event.0.extend_from_slice(b",\"name\":\"thread_name\",\"ph\":\"M\"");
        target::with_file(target, |file| event.append_to(file));
        Self { target, ids }
    }

    pub(crate) fn is_current(self) -> bool {
        self.target == target::current()
    }

    /// Adds a span that is over. The times are as `now` gives them.
    pub(crate) fn add(self, name: &[u8], start: u64, duration: u64) {
        let mut event = Event::new(self.ids).named("gpu", name);
        event.time(b",\"ph\":\"X\",\"ts\":", start);
        event.time(b",\"dur\":", duration);
        target::with_file(self.target, |file| event.append_to(file));
    }
}

/// An event's text, without its closing brace.
struct Event(Vec<u8>);

impl Event {
    #[inline(always)]
    fn new(ids: Ids) -> Self {
        let mut event = Self(Vec::with_capacity(512));
        event.number(b",\n{\"pid\":", ids.process.into());
        event.number(b",\"tid\":", ids.thread.into());
        event
    }

    #[inline(always)]
    fn number(&mut self, before: &[u8], number: u64) {
        self.0.extend_from_slice(before);
        write_number(&mut self.0, number);
    }

    /// Nanoseconds, written as microseconds.
    #[inline(always)]
    fn time(&mut self, before: &[u8], time: u64) {
        self.number(before, time / 1000);
        self.0.extend_from_slice(&digits::thousandths(time));
    }

    fn text(&mut self, text: &[u8]) {
        const LONGEST: usize = 4096;
        let text = &text[..text.len().min(LONGEST)];
        if text.is_ascii() {
            return write_quoted(&mut self.0, text);
        }
        write_quoted(&mut self.0, String::from_utf8_lossy(text).as_bytes());
    }

    #[inline(always)]
    fn named(mut self, category: &str, name: &[u8]) -> Self {
        self.0.extend_from_slice(b",\"cat\":\"");
        self.0.extend_from_slice(category.as_bytes());
        self.0.extend_from_slice(b"\",\"name\":");
        self.text(name);
        self
    }

    #[inline(always)]
    fn with(mut self, key: &str, value: &[u8]) -> Self {
        if !value.is_empty() {
            self.0.extend_from_slice(b",\"args\":{\"");
            self.0.extend_from_slice(key.as_bytes());
            self.0.extend_from_slice(b"\":");
            self.text(value);
            self.0.push(b'}');
        }
        self
    }

    fn append_to(&mut self, file: &mut TraceFile) -> std::io::Result<u64> {
        self.0.push(b'}');
        file.append(&self.0)
    }
}
