//! Events: marks in a stream's work, to wait for and to time.

use super::backend::Resource;
use super::context::Owned;
use super::select::Named;
use super::{Device, Stream};
use crate::error::{Error, Result};
use crate::object::{Obj, Ref};
use crate::types::dynamic_type;
use std::sync::atomic::{AtomicBool, Ordering};

/// A stream keeps it until that stream's work is done, since HIP cannot destroy it before.
pub(crate) struct Event {
    device: &'static Device,
    event: Owned,
    is_recorded: AtomicBool,
}

dynamic_type!(final Event = "tenon.Event");

impl Event {
    pub(crate) fn create(device: &'static Device) -> Result<Ref<Self>> {
        let create = || Ok(Owned::new(device, Resource::Event, device.backend.create_event()?));
        Ok(Ref::new(Self { device, event: device.run(create)?, is_recorded: false.into() }))
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        self.device.run_relaxed(|| self.device.backend.wait_for_event(self.event.handle()))
    }

    /// True if it was never recorded.
    pub(crate) fn is_done(&self) -> Result<bool> {
        self.device.run_relaxed(|| self.device.backend.is_event_done(self.event.handle()))
    }

    /// Waits for both, and gives the milliseconds from this one to `end`.
    pub(crate) fn elapsed(&self, end: &Self) -> Result<f64> {
        if self.device.id != end.device.id {
            let (start, end) = (Named(self.device.id), Named(end.device.id));
            return Err(Error::value(format!(
                "cannot time events of two devices, {start} and {end}"
            )));
        }
        if ![self, end].iter().all(|event| event.is_recorded.load(Ordering::Acquire)) {
            return Err(Error::value("cannot time an event that was never recorded"));
        }
        self.synchronize()?;
        end.synchronize()?;
        let backend = self.device.backend;
        self.device.run_relaxed(|| backend.elapsed(self.event.handle(), end.event.handle()))
    }
}

impl Obj<Event> {
    pub(crate) fn record_on(&self, stream: &Stream) -> Result<()> {
        stream.require_device(self.device, "event")?;
        stream.require_live("record an event")?;
        let result = self.device.run(|| {
            self.device.backend.record_event(self.event.handle(), stream.handle())?;
            self.is_recorded.store(true, Ordering::Release);
            Ok(())
        });
        stream.keep([self.as_object()], result)
    }
}

impl Stream {
    /// Orders later work after the event's latest record. Across back ends, the host waits.
    pub(crate) fn wait_for(&self, event: &Obj<Event>) -> Result<()> {
        self.require_live("wait for an event")?;
        let device = self.device();
        if !std::ptr::eq(device.runtime, event.device.runtime) {
            return event.synchronize();
        }
        let order = || device.backend.order_after_event(self.handle(), event.event.handle());
        self.keep([event.as_object()], device.run(order))
    }
}
