//! Records spans of time as Chrome's trace events. Higher layers report to it; `observe` turns
//! it on. While it is off, a span costs one load.

mod event;
mod file;
mod output;
mod profilers;
mod read;
mod run;
mod summary;
mod target;
mod thread;

pub(crate) use crate::os::now;
pub(crate) use event::{Category, Details};
pub(crate) use output::{OutputPath, Shown, say, say_once};
pub(crate) use read::summarize;
pub(crate) use run::run_id;
pub(crate) use summary::Summary;
pub(crate) use target::{Target, finish_at_exit, is_on, set};
pub(crate) use thread::{Ids, depth};

use event::Event;

/// Times a span on this thread, for the trace that was on when it started, if any.
pub(crate) struct Stopwatch {
    track: Track,
    start: u64,
}

impl Stopwatch {
    #[inline]
    pub(crate) fn start(name: &[u8]) -> Self {
        let track = Track { target: target::current(), ids: Ids::here() };
        if track.target != 0 {
            profilers::push(name);
        }
        Self { track, start: now() }
    }

    /// Adds the span to the trace, and gives its nanoseconds.
    #[inline]
    pub(crate) fn stop(&self, category: Category, name: &[u8], details: Details<'_>) -> u64 {
        let end = now();
        if self.track.target != 0 {
            profilers::pop();
            // A span that began before a fork is the parent's.
            if self.track.ids == Ids::here() {
                self.track.add(category, name, self.start..end, details);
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

/// `detail` runs only while tracing.
#[inline(always)]
pub(crate) fn span(name: &'static str, detail: impl FnOnce() -> String) -> Span {
    #[cold]
    fn begin(name: &'static str, detail: impl FnOnce() -> String) -> Box<OpenSpan> {
        Box::new(OpenSpan { name, detail: detail(), stopwatch: Stopwatch::start(name.as_bytes()) })
    }
    Span(is_on().then(|| begin(name, detail)))
}

impl Drop for Span {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        fn end(span: &OpenSpan) {
            let details = Details { detail: span.detail.as_str().into(), ..Details::default() };
            span.stopwatch.stop(Category::Device, span.name.as_bytes(), details);
        }
        if let Some(span) = &self.0 {
            end(span);
        }
    }
}

/// A row of one trace: a thread, or a GPU's stream.
#[derive(Clone, Copy)]
pub(crate) struct Track {
    /// 0 if no trace was on.
    target: u64,
    ids: Ids,
}

impl Track {
    /// Adds a row that is no thread to the current trace. `number` tells it from the others.
    pub(crate) fn new(number: u32, name: &str) -> Self {
        // Linux's thread ids end at 2^22.
        let ids = Ids { thread: (1 << 23) + number, ..Ids::here() };
        let target = target::current();
        let details = Details { name: name.into(), ..Details::default() };
        target::append(target, &Event::metadata("thread_name", ids, details), now());
        Self { target, ids }
    }

    pub(crate) fn is_current(self) -> bool {
        self.target == target::current()
    }

    /// Adds a span that is over. The times are as `now` gives them.
    #[inline]
    pub(crate) fn add(
        self,
        category: Category,
        name: &[u8],
        times: std::ops::Range<u64>,
        details: Details<'_>,
    ) {
        if self.target != 0 {
            let end = times.end;
            target::append(
                self.target,
                &Event::span(category, name, self.ids, times, details),
                end,
            );
        }
    }
}
