//! Events: points in a stream's work, to wait for and to time.

use super::capture::{CapturePoint, during_capture};
use super::device::Device;
use super::gpu_stream::Fence;
use super::native::NativeEvent;
use super::registry::DeviceName;
use super::stream::Stream;
use super::submit::Use;
use crate::error::{Error, Result};
use crate::object::{Obj, Ref};
use crate::sync::Mutex;
use crate::trace;
use crate::types::dynamic_type;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// A point in a stream's work.
///
/// A stream keeps it until that stream's work is done, since HIP cannot destroy it before.
pub(crate) struct Event {
    device: &'static Device,
    state: Mutex<State>,
    /// How many records have begun, which tells a waiter that another thread has made one since.
    records: AtomicU64,
}

#[derive(Clone)]
struct State {
    native: Arc<NativeEvent>,
    /// Its latest record outside Tenon's captures.
    record: Option<Record>,
    /// A later record in a capture. It marks no work once that capture has ended.
    captured: Option<CapturePoint>,
}

#[derive(Clone)]
enum Record {
    OnCpu,
    /// It stands for all the work up to `fence`. `number` is its count in `Event::records`.
    After {
        fence: Fence,
        number: u64,
    },
    /// It marks no real work, and only the driver knows what it means.
    InHostCapture,
}

dynamic_type!(final Event = "tenon.Event");

impl Event {
    pub(crate) fn create(device: &'static Device) -> Result<Ref<Self>> {
        let native = Arc::new(NativeEvent::timed(&device.context)?);
        let state = Mutex::new(State { native, record: None, captured: None });
        Ok(Ref::new(Self { device, state, records: AtomicU64::new(0) }))
    }

    /// The `CUevent`, `hipEvent_t` or ACL event of its latest record outside a capture.
    pub(crate) fn native(&self) -> usize {
        self.state.lock().native.handle().bits()
    }

    fn state(&self) -> Result<State> {
        self.device.runtime().require_alive()?;
        Ok(self.state.lock().clone())
    }

    /// Refuses a record in a capture that has ended: waiting for it would not wait for the graph.
    fn state_to_wait_for(&self) -> Result<State> {
        let state = self.state()?;
        if state.captured.as_ref().is_some_and(|point| !point.is_open()) {
            return Err(Error::runtime(
                "the event was last recorded in a capture, and a graph's launch does not record \
                 it: record it after the launch",
            ));
        }
        Ok(state)
    }

    /// The native event, to query or wait for. `None` if it was never recorded.
    fn recorded(&self) -> Result<Option<Arc<NativeEvent>>> {
        let State { native, record, captured } = self.state_to_wait_for()?;
        match captured {
            Some(_) => Err(during_capture("wait for or query an event that was recorded")),
            None => Ok(record.map(|_| native)),
        }
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        let _span = trace::span("wait", || "for an event".into());
        self.recorded()?.map_or(Ok(()), |native| native.wait())
    }

    /// True if it was never recorded.
    pub(crate) fn is_done(&self) -> Result<bool> {
        self.recorded()?.map_or(Ok(true), |native| native.is_done())
    }

    /// Waits for both, and gives the milliseconds from this one to `end`.
    pub(crate) fn elapsed(&self, end: &Self) -> Result<f64> {
        if self.device.id != end.device.id {
            let start = DeviceName(self.device.id);
            let end = DeviceName(end.device.id);
            return Err(Error::value(format!(
                "cannot time events of two devices, {start} and {end}"
            )));
        }
        let (Some(start), Some(end)) = (self.recorded()?, end.recorded()?) else {
            return Err(Error::value("cannot time an event that was never recorded"));
        };
        start.wait()?;
        end.wait()?;
        end.milliseconds_since(&start)?
            .ok_or_else(|| Error::runtime("an event was recorded again while it was being timed"))
    }

    /// Stores a new state. The old one is dropped with no lock held, since that may call a driver.
    fn set_state(&self, state: State) {
        let old = std::mem::replace(&mut *self.state.lock(), state);
        drop(old);
    }
}

impl Obj<Event> {
    pub(crate) fn record_on(&self, stream: &Stream) -> Result<()> {
        stream.require_device(self.device, "event")?;
        let state = self.state()?;
        if let Some(recorder) = stream.recorder()? {
            self.set_state(State { captured: Some(recorder.point()?), ..state });
            return Ok(());
        }
        let mut native = state.native;
        // An event can be recorded only in the context that made it.
        if native.context().native != stream.context().native {
            native = Arc::new(NativeEvent::timed(stream.context())?);
        }
        stream.submit_without_step([Use::object(self.as_object(), None)], || {
            let number = self.records.fetch_add(1, Ordering::SeqCst) + 1;
            let record = match stream.state.gpu() {
                None => Record::OnCpu,
                Some(gpu) if gpu.native.is_captured()? => Record::InHostCapture,
                Some(gpu) => Record::After { fence: gpu.close_batch(), number },
            };
            native.record(stream.native_stream())?;
            self.set_state(State { native, record: Some(record), captured: None });
            Ok(())
        })
    }
}

const WAIT_FROM_OUTSIDE: &str = "wait for an event from outside";

impl Obj<Stream> {
    /// Orders later work after the event's latest record. If that is in an open capture, the stream
    /// becomes a part of that capture.
    pub(crate) fn wait_for(&self, event: &Obj<Event>) -> Result<()> {
        let State { native, record, captured } = event.state_to_wait_for()?;
        if let Some(point) = captured {
            self.require_device(event.device, "captured event")?;
            return self.join_capture(&point);
        }
        self.require_live(WAIT_FROM_OUTSIDE)?;
        self.submit_without_step([Use::object(event.as_object(), None)], || match record {
            Some(record) => self.order_after_record(event, &native, record),
            None => Ok(()),
        })
    }

    fn order_after_record(
        &self,
        event: &Event,
        native: &NativeEvent,
        record: Record,
    ) -> Result<()> {
        match (record, self.state.gpu()) {
            (Record::OnCpu, _) => Ok(()),
            (_, None) => native.wait(),
            (Record::InHostCapture, Some(gpu)) => {
                if !event.device.context.has_same_driver(self.context()) {
                    return Err(self.wrong_device(event.device.id, "captured event"));
                }
                native.order_before(gpu.native)
            }
            (Record::After { fence, number }, Some(gpu)) => {
                let is_captured = gpu.native.is_captured()?;
                // HIP would drop the wait from the host's capture, and report success.
                if is_captured && event.device.runtime().capabilities.events_read_their_stream {
                    return Err(during_capture(WAIT_FROM_OUTSIDE));
                }
                fence.stream.order_before(native, gpu.native)?;
                let is_still_latest = event.records.load(Ordering::SeqCst) == number;
                if !is_captured && is_still_latest {
                    gpu.note_waited(fence);
                }
                Ok(())
            }
        }
    }

    /// Waits for a captured event. That forks this stream into the capture, unless it is a member.
    fn join_capture(&self, point: &CapturePoint) -> Result<()> {
        point.require_own()?;
        if let Some(recorder) = self.recorder()?.filter(|recorder| recorder.has(point)) {
            return recorder.join(point);
        }
        self.require_uncaptured("wait for an event of another capture")?;
        self.native_stream().require_capturable()?;
        point.fork(&self.state, self.into())
    }
}
