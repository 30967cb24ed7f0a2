//! A driver's streams and events, with no bookkeeping.
#![forbid(unsafe_code)]

use super::context::Context;
use super::hal::{CaptureStatus, EventHandle, StreamHandle, Unique, kind};
use super::resource::Owned;
use crate::error::{Error, Result};
use crate::sync::Mutex;
use std::time::{Duration, Instant};

/// A wait that has to poll yields for this long, and then sleeps between polls.
const SPIN: Duration = Duration::from_millis(2);
const NAP: Duration = Duration::from_micros(50);
const MAX_SPARE_EVENTS: usize = 256;

/// Events that can be recorded again, so that a steady loop creates none.
static SPARE_EVENTS: Mutex<Vec<NativeEvent>> = Mutex::new(Vec::new());

/// A driver's stream, with the context for its work.
#[derive(Clone, Copy)]
pub(crate) struct NativeStream<'a> {
    pub(super) context: Context,
    pub(super) handle: StreamHandle<'a>,
}

impl NativeStream<'_> {
    pub(super) fn default_of(context: Context) -> Self {
        Self { context, handle: StreamHandle::null(context.runtime.id) }
    }

    pub(super) fn is_same(&self, other: &NativeStream) -> bool {
        self.context.has_same_device(&other.context) && self.handle == other.handle
    }

    /// Refuses a GPU's default stream. The driver's own error would say that it is capturing.
    pub(super) fn require_capturable(&self) -> Result<()> {
        if self.handle.is_default() && !self.context.runtime.capabilities.is_cpu {
            return Err(Error::runtime("the default stream cannot be captured; create a stream"));
        }
        Ok(())
    }

    /// Asks the driver, so it sees the host's captures as well as Tenon's.
    pub(super) fn capture_status(&self) -> Result<CaptureStatus> {
        let Some(graphs) = self.context.runtime.graphs else { return Ok(CaptureStatus::None) };
        self.context.run(|| graphs.status(self.handle))
    }

    pub(super) fn is_captured(&self) -> Result<bool> {
        Ok(self.capture_status()? != CaptureStatus::None)
    }

    /// Whether a copy or a fill on it would invalidate a capture of Tenon's on another stream.
    pub(super) fn would_break_capture(&self) -> bool {
        let runtime = self.context.runtime;
        runtime.graphs.is_some_and(|graphs| graphs.breaks_captures(self.handle))
            && runtime.is_capturing()
    }

    pub(super) fn is_idle(&self) -> Result<bool> {
        self.context.run_relaxed(|| self.context.backend().is_stream_idle(self.handle))
    }

    pub(super) fn wait(&self) -> Result<()> {
        self.context.run_relaxed(|| self.context.backend().wait_for_stream(self.handle))
    }

    /// As `wait`, before memory is freed: a failure is tried once more, and is still returned.
    pub(super) fn finish(&self) -> Result<()> {
        let result = self.wait();
        if result.is_err() {
            let _ = self.wait();
        }
        result
    }
}

/// A driver's event.
pub(super) struct NativeEvent(Owned<Unique<kind::Event>>);

impl NativeEvent {
    pub(super) fn timed(context: &Context) -> Result<Self> {
        Owned::create(context, |backend| backend.create_event(true)).map(Self)
    }

    pub(super) fn untimed(context: &Context) -> Result<Self> {
        Owned::create(context, |backend| backend.create_event(false)).map(Self)
    }

    pub(super) fn handle(&self) -> EventHandle<'_> {
        self.0.handle()
    }

    /// The context in which it was made, which may since have been destroyed.
    pub(super) fn context(&self) -> &Context {
        self.0.context()
    }

    /// An event that only orders work: a spare one, or else a new one.
    pub(super) fn reuse(context: &Context) -> Result<Self> {
        if context.is_primary()
            && let Some(spare) = take_spare(context)
        {
            return Ok(spare);
        }
        // `is_done` times such an event, in place of querying it.
        let needs_timing = context.runtime.capabilities.events_read_their_stream;
        if needs_timing { Self::timed(context) } else { Self::untimed(context) }
    }

    /// Keeps an event from `reuse` for later. A host's context may go, so its events are not kept.
    pub(super) fn recycle(self) {
        let mut spares = SPARE_EVENTS.lock();
        if self.context().is_primary() && spares.len() < MAX_SPARE_EVENTS {
            spares.push(self);
        }
    }

    pub(super) fn destroy_spares(context: &Context) {
        while take_spare(context).is_some() {}
    }

    /// The stream is of the event's own context.
    pub(super) fn record(&self, stream: NativeStream) -> Result<()> {
        stream.context.run(|| stream.context.backend().record_event(self.handle(), stream.handle))
    }

    /// Makes `stream` wait for it. On HIP, the stream that recorded it must be alive, and must not
    /// have begun a capture since.
    pub(super) fn order_before(&self, stream: NativeStream) -> Result<()> {
        let backend = stream.context.backend();
        stream.context.run(|| backend.order_after_event(stream.handle, self.handle()))
    }

    /// For an event that has been recorded. It works whatever has become of that stream: where a
    /// query would read the stream, the event is timed against itself.
    pub(super) fn is_done(&self) -> Result<bool> {
        let context = self.context().primary();
        if context.runtime.capabilities.events_read_their_stream {
            return Ok(self.milliseconds_since(self)?.is_some());
        }
        context.run_relaxed(|| context.backend().is_event_done(self.handle()))
    }

    /// Polls where a blocking call would read the event's stream.
    pub(super) fn wait(&self) -> Result<()> {
        let context = self.context().primary();
        if !context.runtime.capabilities.events_read_their_stream {
            return context.run_relaxed(|| context.backend().wait_for_event(self.handle()));
        }
        let started = Instant::now();
        while !self.is_done()? {
            if started.elapsed() < SPIN {
                std::thread::yield_now()
            } else {
                std::thread::sleep(NAP)
            }
        }
        Ok(())
    }

    /// `None` until both are done.
    pub(super) fn milliseconds_since(&self, start: &Self) -> Result<Option<f64>> {
        let context = self.context().primary();
        context.run_relaxed(|| context.backend().elapsed(start.handle(), self.handle()))
    }
}

fn take_spare(context: &Context) -> Option<NativeEvent> {
    let mut spares = SPARE_EVENTS.lock();
    let at = spares.iter().rposition(|event| event.context().has_same_device(context))?;
    Some(spares.swap_remove(at))
}
