//! A recorded event that stays usable after its stream is destroyed or begins a capture.
#![forbid(unsafe_code)]

use super::native::NativeStream;
use crate::device::context::Context;
use crate::device::hal::{Unique, kind};
use crate::device::resource::Owned;
use crate::error::Result;
use crate::sync::NoCancel;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A wait that has to poll yields for this long, and then sleeps between polls.
const SPIN: Duration = Duration::from_millis(2);
const NAP: Duration = Duration::from_micros(50);

pub(crate) type NativeEvent = Owned<Unique<kind::Event>>;

impl NativeEvent {
    pub(crate) fn new(context: &Context, is_timed: bool) -> Result<Self> {
        Self::create(context, |backend| backend.create_event(is_timed))
    }

    /// The stream is of the event's own context, and live.
    pub(crate) fn record(&self, stream: &NativeStream) -> Result<()> {
        stream.context.run(|| stream.context.backend().record_event(self.handle(), stream.handle))
    }

    /// Makes `stream` wait for it. Unlike `Marker`, this does not check the stream that recorded
    /// it.
    pub(crate) fn order_before(&self, stream: &NativeStream) -> Result<()> {
        let backend = stream.context.backend();
        stream.context.run(|| backend.order_after_event(stream.handle, self.handle()))
    }
}

#[derive(Clone)]
pub(crate) struct Marker {
    pub(crate) event: Arc<NativeEvent>,
    /// The stream, if the driver reads it whenever the event is used.
    fragile_source: Option<Arc<NativeStream>>,
}

impl Marker {
    /// Marks all work so far on a live stream.
    pub(crate) fn record_new(stream: &Arc<NativeStream>) -> Result<Self> {
        let is_timed = stream.context.runtime.capabilities.events_read_their_stream;
        Self::record(Arc::new(NativeEvent::new(&stream.context, is_timed)?), stream, false)
    }

    /// `is_captured` says that the host is capturing the stream. Such an event marks no real work,
    /// so every later use of it goes straight to the driver.
    pub(crate) fn record(
        event: Arc<NativeEvent>,
        stream: &Arc<NativeStream>,
        is_captured: bool,
    ) -> Result<Self> {
        event.record(stream)?;
        let is_fragile = stream.context.runtime.capabilities.events_read_their_stream;
        Ok(Self { event, fragile_source: (is_fragile && !is_captured).then(|| Arc::clone(stream)) })
    }

    /// Whether it is known to have been recorded outside the host's capture.
    pub(crate) fn is_outside_capture(&self) -> bool {
        self.fragile_source.is_some()
    }

    fn context(&self) -> Context {
        self.event.context().primary()
    }

    /// Runs a driver call that may read the event's stream. `None` if that is not safe now.
    fn with_source<T>(&self, call: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        match &self.fragile_source {
            Some(source) => source.if_uncaptured(call),
            None => call().map(Some),
        }
    }

    pub(crate) fn is_done(&self) -> Result<bool> {
        let (context, event) = (self.context(), self.event.handle());
        context.run_relaxed(|| {
            match self.with_source(|| context.backend().is_event_done(event))? {
                Some(is_done) => Ok(is_done),
                None => Ok(context.backend().elapsed(event, event)?.is_some()),
            }
        })
    }

    /// Polls if the driver reads the event's stream: a blocking call would have to keep that stream
    /// from being released or captured for the whole wait.
    pub(crate) fn wait(&self) -> Result<()> {
        let context = self.context();
        if self.fragile_source.is_none() {
            return context.run_relaxed(|| context.backend().wait_for_event(self.event.handle()));
        }
        let (started, _no_cancel) = (Instant::now(), NoCancel::new());
        while !self.is_done()? {
            if started.elapsed() < SPIN {
                std::thread::yield_now()
            } else {
                std::thread::sleep(NAP)
            }
        }
        Ok(())
    }

    /// Orders a live stream's later work after it. The host waits where the driver cannot do that.
    pub(crate) fn order_before(&self, stream: &NativeStream) -> Result<()> {
        let context = self.context();
        let can_order = context.has_same_device(&stream.context)
            || context.has_same_driver(&stream.context)
                && context.runtime.capabilities.waits_across_devices;
        if can_order && self.with_source(|| self.event.order_before(stream))?.is_some() {
            return Ok(());
        }
        self.wait()
    }
}
