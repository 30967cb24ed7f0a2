//! Records spans of time as Chrome's trace events. Higher layers report to it; `observe` turns
//! it on. While it is off, a span costs one load.
//!
//! A `Stopwatch` times a span, `target` finds the trace's `file`, and `event` writes the span into
//! it. `read` adds a stored trace up into a `summary`.

mod event;
mod file;
mod output;
mod profilers;
mod read;
mod shapes;
mod summary;
mod target;
mod thread;

pub(crate) use crate::os::now;
pub(crate) use event::{Category, Label};
pub(crate) use output::{OutputFile, OutputPath, Shown, warn, warn_once};
pub(crate) use read::summarize;
pub(crate) use shapes::{DtypeName, Shapes};
pub(crate) use summary::Summary;
pub(crate) use target::{Target, finish_at_exit, is_on, set};
pub(crate) use thread::{Ids, depth, nested};

use std::ops::Range;
use target::TargetId;

/// Times a span on this thread, for the trace that was on when it started, if any.
pub(crate) struct Stopwatch {
    track: Track,
    start: u64,
}

impl Stopwatch {
    #[inline]
    pub(crate) fn start(name: &[u8]) -> Self {
        let track = Track { target: target::current(), ids: Ids::here() };
        if track.target != TargetId::NONE {
            profilers::push(name);
        }
        Self { track, start: now() }
    }

    /// Adds the span to the trace, and gives its nanoseconds.
    #[inline]
    pub(crate) fn stop(&self, label: &Label<'_>) -> u64 {
        let end = now();
        if self.track.target != TargetId::NONE {
            profilers::pop();
            // A span that began before a fork is the parent's.
            if self.track.ids == Ids::here() {
                self.track.add(label, self.start..end);
            }
        }
        end - self.start
    }
}

/// A span of the device layer. It ends when it is dropped, on the thread that began it.
#[must_use]
pub(crate) struct Span(Option<Box<OpenSpan>>);

struct OpenSpan {
    name: &'static str,
    detail: String,
    stopwatch: Stopwatch,
}

/// Begins a span. `detail` runs only while tracing.
#[inline(always)]
pub(crate) fn span(name: &'static str, detail: impl FnOnce() -> String) -> Span {
    #[cold]
    fn begin(name: &'static str, detail: impl FnOnce() -> String) -> Box<OpenSpan> {
        Box::new(OpenSpan { name, detail: detail(), stopwatch: Stopwatch::start(name.as_bytes()) })
    }
    if is_on() { Span(Some(begin(name, detail))) } else { Span(None) }
}

impl Drop for Span {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        #[expect(clippy::boxed_local, reason = "freeing it here keeps the inlined drop small")]
        fn end(span: Box<OpenSpan>) {
            span.stopwatch.stop(&Label {
                category: Category::Device,
                name: span.name.as_bytes(),
                tensors: None,
                note: Some(&span.detail),
                is_nested: false,
            });
        }
        if let Some(span) = self.0.take() {
            end(span);
        }
    }
}

/// A row of one trace: a thread, or a GPU's stream.
#[derive(Clone, Copy)]
pub(crate) struct Track {
    target: TargetId,
    ids: Ids,
}

impl Track {
    /// Adds a row for a GPU's stream to the current trace. Each has its own `number`.
    pub(crate) fn new(number: u32, name: &str) -> Self {
        /// Above every thread's id, since Linux's end at 2^22.
        const FIRST_ID: u32 = 1 << 23;
        let ids = Ids { thread: FIRST_ID + number % FIRST_ID, ..Ids::here() };
        let target = target::current();
        let event = event::metadata("thread_name", ids, name, "");
        target::with_file(target, |file| file.add_event(&event));
        Self { target, ids }
    }

    pub(crate) fn is_current(self) -> bool {
        self.target == target::current()
    }

    /// Adds a span that is over. The times are as `now` gives them.
    #[inline]
    pub(crate) fn add(self, label: &Label<'_>, times: Range<u64>) {
        if self.target != TargetId::NONE {
            target::with_file(self.target, |file| file.add_span(label, self.ids, times));
        }
    }
}
