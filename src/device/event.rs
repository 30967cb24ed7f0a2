//! Events: marks in a stream's work, to wait for and to time.

use super::captures::{self, Member, Record};
use super::device::Device;
use super::queue::{Marker, NativeEvent};
use super::registry::Named;
use super::stream::{Mode, Stream, during_capture};
use crate::error::{Error, Result};
use crate::object::{Obj, Ref};
use crate::sync::Mutex;
use crate::trace;
use crate::types::dynamic_type;
use std::sync::Arc;

/// A stream keeps it until that stream's work is done, since HIP cannot destroy it before.
pub(crate) struct Event {
    device: &'static Device,
    state: Mutex<State>,
}

#[derive(Clone)]
enum State {
    Unrecorded(Arc<NativeEvent>),
    /// Its latest record outside Tenon's captures.
    Recorded(Marker),
}

dynamic_type!(final Event = "tenon.Event");

impl Event {
    pub(crate) fn create(device: &'static Device) -> Result<Ref<Self>> {
        let native = Arc::new(NativeEvent::new(&device.context, true)?);
        Ok(Ref::new(Self { device, state: Mutex::new(State::Unrecorded(native)) }))
    }

    fn marker(&self) -> Result<Option<Marker>> {
        self.device.runtime().require_alive()?;
        Ok(match &*self.state.lock() {
            State::Unrecorded(_) => None,
            State::Recorded(marker) => Some(marker.clone()),
        })
    }
}

impl Obj<Event> {
    /// Its marker, to query or wait for. Refused if its latest record is in an open capture.
    fn marker_for_host(&self) -> Result<Option<Marker>> {
        match captures::record_of(self.as_object()) {
            Some(_) => Err(during_capture("wait for or query an event that was recorded")),
            None => self.marker(),
        }
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        let _span = trace::span("wait", || "for an event".into());
        self.marker_for_host()?.map_or(Ok(()), |marker| marker.wait())
    }

    /// True if it was never recorded.
    pub(crate) fn is_done(&self) -> Result<bool> {
        self.marker_for_host()?.map_or(Ok(true), |marker| marker.is_done())
    }

    /// Waits for both, and gives the milliseconds from this one to `end`.
    pub(crate) fn elapsed(&self, end: &Self) -> Result<f64> {
        let context = &self.device.context;
        if self.device.id != end.device.id {
            let (start, end) = (Named(self.device.id), Named(end.device.id));
            return Err(Error::value(format!(
                "cannot time events of two devices, {start} and {end}"
            )));
        }
        let Some((start, end)) = self.marker_for_host()?.zip(end.marker_for_host()?) else {
            return Err(Error::value("cannot time an event that was never recorded"));
        };
        start.wait()?;
        end.wait()?;
        let elapsed = || context.backend().elapsed(start.event.handle(), end.event.handle());
        let elapsed = context.run_relaxed(elapsed)?;
        elapsed
            .ok_or_else(|| Error::runtime("an event was recorded again while it was being timed"))
    }

    pub(crate) fn record_on(&self, stream: &Stream) -> Result<()> {
        stream.require_device(self.device, "event")?;
        let ticket = stream.admit()?;
        if ticket.mode != Mode::Live {
            return self.record_in_capture(stream, ticket.mode);
        }
        let (State::Unrecorded(mut native) | State::Recorded(Marker { event: mut native, .. })) =
            self.state.lock().clone();
        // An event can be recorded only in the context that made it.
        if native.context().native != stream.context().native {
            native = Arc::new(NativeEvent::new(stream.context(), true)?);
        }
        let is_captured = self.device.runtime().capabilities.events_read_their_stream
            && stream.inner.is_captured()?;
        let result = Marker::record(native, &stream.inner, is_captured).map(|marker| {
            captures::forget_record(self.as_object());
            std::mem::replace(&mut *self.state.lock(), State::Recorded(marker))
        });
        stream.keep(ticket, [self.as_object()], result.map(drop))
    }

    fn record_in_capture(&self, stream: &Stream, mode: Mode) -> Result<()> {
        let mut native = None;
        if mode == Mode::Captured {
            let event = NativeEvent::new(stream.context(), false)?;
            event.record(&stream.inner)?;
            native = Some(Arc::new(event));
        }
        let clock = captures::with_own(&stream.queue, |capture, at| {
            capture.records.try_reserve(1)?;
            capture.members[at].clock.try_clone().map(Arc::new)
        })??;
        captures::forget_record(self.as_object());
        captures::with_own(&stream.queue, |capture, _| {
            capture.records.push(Record {
                event: self.into(),
                native: native.clone(),
                clock,
                origin: Arc::clone(&capture.members[0].queue),
            });
        })
    }
}

impl Obj<Stream> {
    /// Orders later work after the event's latest record. If that is in an open capture, the stream
    /// becomes a part of that capture.
    pub(crate) fn wait_for(&self, event: &Obj<Event>) -> Result<()> {
        if let Some(record) = captures::record_of(event.as_object()) {
            self.require_device(event.device, "captured event")?;
            return self.follow(&record);
        }
        const WHAT: &str = "wait for an event from outside";
        let ticket = self.admit_outside_capture(WHAT)?;
        let Some(marker) = event.marker()? else { return Ok(()) };
        // HIP would drop the wait from the host's capture, and report success.
        if marker.is_outside_capture() && self.inner.is_captured()? {
            return Err(during_capture(WHAT));
        }
        let result = marker.order_before(&self.inner);
        self.keep(ticket, [event.as_object()], result)
    }

    /// Waits for a captured event. That forks this stream into the capture, unless it is a member.
    fn follow(&self, record: &Record) -> Result<()> {
        let order =
            || record.native.as_ref().map_or(Ok(()), |event| event.order_before(&self.inner));
        let is_member = captures::with_own(&record.origin, |capture, _| {
            let is_member = capture.members.iter().any(|it| Arc::ptr_eq(&it.queue, &self.queue));
            capture.members.try_reserve(usize::from(!is_member)).map(|()| is_member)
        });
        let is_member = is_member.map_err(|_| {
            Error::runtime("the event was recorded in a capture that belongs to another thread")
        })??;
        if is_member {
            self.admit()?;
            order()?;
        } else {
            drop(self.admit_outside_any_capture("wait for an event of another capture")?);
            if self.inner.handle.bits() <= 1 && !self.inner.is_synchronous() {
                return Err(Error::runtime(
                    "the default stream cannot be captured; create a stream",
                ));
            }
            self.queue.begin_capturing()?;
            let mut fork = Some(Member {
                queue: Arc::clone(&self.queue),
                clock: Default::default(),
                _object: Some(self.into()),
            });
            let ordered = order();
            // After a failure the driver may still have forked it, and only an end can undo that.
            let is_forked = ordered.is_ok() || matches!(self.inner.is_captured(), Ok(true));
            if is_forked {
                let _ = captures::with_own(&record.origin, |capture, _| {
                    capture.members.extend(fork.take())
                });
            }
            if fork.is_some() {
                self.queue.end_capturing(false);
            }
            ordered?;
        }
        captures::with_own(&self.queue, |capture, at| capture.note_wait(at, &record.clock))
    }
}
