//! Streams: queues of work on one device, which keep what that work uses.

mod call;
mod capture;
mod graph;
mod holds;
mod recorded;
mod staged;

pub(super) use call::Call;
pub(super) use capture::{is_own_capture, keep_in_captures};
pub(crate) use graph::Graph;
pub(super) use holds::Holds;

use super::Device;
use super::backend::{CaptureStatus, Handle, Resource};
use super::context::Owned;
use crate::abi::{DLDevice, TVMFFIStreamHandle};
use crate::error::{Error, Result};
use crate::object::{Object, Owner, Ref};
use crate::types::{dynamic_type, lock};
use capture::Capture;
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

const LIVE: u8 = 0;
const CAPTURING: u8 = 1;
const LOST: u8 = 2;

/// Objects for one native stream share its queue, so a kernel may wrap the environment's stream and
/// still take part in its capture, and release it with no wait.
pub(crate) struct Stream {
    queue: Arc<Queue>,
    _owner: Owner,
}

dynamic_type!(final Stream = "tenon.Stream");

/// The part of a stream that its device and the list of open captures can reach too.
pub(super) struct Queue {
    device: &'static Device,
    handle: Handle<'static>,
    /// Never used twice, as a handle may be.
    id: u64,
    /// Whether Tenon created the native stream.
    is_own: bool,
    /// How many stream objects it has. Once that is 0 it stays so.
    objects: AtomicUsize,
    /// Written under the lock, and read without it.
    status: AtomicU8,
    state: Mutex<State>,
}

struct State {
    holds: Holds,
    capture: Option<Capture>,
    /// Tenon's own native stream, until the last object goes.
    native: Option<Owned>,
}

/// What becomes of work that is given to a stream.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Live,
    /// The driver records it.
    Captured,
    /// Tenon records it, for an inline device.
    Recording,
}

impl Queue {
    fn open(device: &'static Device, handle: Handle<'static>, native: Option<Owned>) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let queue = Arc::new(Self {
            device,
            handle,
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            is_own: native.is_some(),
            objects: AtomicUsize::new(1),
            status: AtomicU8::new(LIVE),
            state: Mutex::new(State { holds: Holds::new(), capture: None, native }),
        });
        if !device.is_inline {
            lock(&device.queues).push(Arc::clone(&queue));
        }
        queue
    }

    /// The queue that a native stream has already, for one more object.
    fn share(device: &Device, handle: Handle) -> Option<Arc<Self>> {
        let queues = (!device.is_inline).then(|| lock(&device.queues))?;
        let unless_gone = |objects: usize| (objects > 0).then_some(objects + 1);
        let joins = |queue: &&Arc<Self>| {
            queue.handle == handle
                && queue
                    .objects
                    .fetch_update(Ordering::AcqRel, Ordering::Acquire, unless_gone)
                    .is_ok()
        };
        queues.iter().find(joins).cloned()
    }

    pub(super) fn usable_handle(&self) -> Option<Handle<'_>> {
        (self.status.load(Ordering::Relaxed) != LOST).then_some(self.handle)
    }
}

impl Stream {
    pub(crate) fn create(device: &'static Device) -> Result<Ref<Self>> {
        device.run(|| {
            let handle = device.backend.create_stream()?;
            let native = Owned::new(device, Resource::Stream, handle);
            let queue = Queue::open(device, handle, Some(native));
            Ok(Ref::new(Self { queue, _owner: Owner::nothing() }))
        })
    }

    /// `owner` is called only once nothing can fail.
    ///
    /// # Safety
    /// `native` is a stream of this kind of device, which lives as long as the owner does.
    pub(crate) unsafe fn wrap(
        device: &'static Device,
        native: TVMFFIStreamHandle,
        owner: impl FnOnce() -> Owner,
    ) -> Result<Ref<Self>> {
        // SAFETY: by the caller's promise.
        let handle = unsafe { Handle::new(native as usize) };
        let handle = device.run(|| device.backend.adopt_stream(device.id.device_id, handle))?;
        let queue =
            Queue::share(device, handle).unwrap_or_else(|| Queue::open(device, handle, None));
        Ok(Ref::new(Self { queue, _owner: owner() }))
    }

    #[inline]
    pub(super) fn device(&self) -> &'static Device {
        self.queue.device
    }

    #[inline]
    pub(super) fn handle(&self) -> Handle<'_> {
        self.queue.handle
    }

    pub(crate) fn device_id(&self) -> DLDevice {
        self.device().id
    }

    #[inline]
    pub(crate) fn native(&self) -> TVMFFIStreamHandle {
        self.handle().bits() as TVMFFIStreamHandle
    }

    /// Whether this thread may give it work now, and what becomes of that.
    #[inline]
    pub(super) fn admit(&self) -> Result<Mode> {
        self.device().runtime.require_alive()?;
        match self.queue.status.load(Ordering::Relaxed) {
            LIVE => Ok(Mode::Live),
            CAPTURING => self.admit_to_capture(),
            _ => Err(lost()),
        }
    }

    /// Refuses what Tenon's own capture cannot record. `what` is a verb and its object.
    #[inline]
    pub(super) fn require_live(&self, what: &str) -> Result<()> {
        if self.admit()? == Mode::Live { Ok(()) } else { Err(during_capture(what)) }
    }

    /// As `require_live`, and during the host's own capture too.
    fn require_uncaptured(&self, what: &str) -> Result<()> {
        self.require_live(what)?;
        if self.is_captured()? { Err(during_capture(what)) } else { Ok(()) }
    }

    /// Whether the driver is capturing it, for Tenon or for the host.
    pub(super) fn is_captured(&self) -> Result<bool> {
        let device = self.device();
        let status = || device.run(|| device.backend.capture_status(self.handle()));
        Ok(!device.is_inline && status()? != CaptureStatus::None)
    }

    /// Keeps `objects` for work that has just been queued, or has failed perhaps half way, and
    /// passes its result on. Doing it afterwards lets no wait on another thread come in between.
    #[inline]
    pub(super) fn keep<'a, T>(
        &self,
        objects: impl IntoIterator<Item = &'a Object>,
        result: Result<T>,
    ) -> Result<T> {
        let mut objects = objects.into_iter().peekable();
        if !self.device().is_inline && objects.peek().is_some() {
            let mut state = lock(&self.queue.state);
            let State { holds, capture, .. } = &mut *state;
            match capture {
                Some(capture) => objects.for_each(|object| _ = capture.kept.insert(object)),
                None => objects.for_each(|object| holds.insert(object)),
            }
            if capture.is_none() && holds.needs_sweep() {
                drop(state);
                self.queue.sweep();
            }
        }
        result.map_err(|error| self.note_failure(error))
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        self.require_uncaptured("wait for a stream")?;
        self.wait()?;
        self.trim()
    }

    pub(crate) fn is_idle(&self) -> Result<bool> {
        self.require_uncaptured("query a stream")?;
        self.let_go_if(|| self.device().backend.is_stream_idle(self.handle()))
    }

    fn trim(&self) -> Result<()> {
        if self.device().is_inline { Ok(()) } else { self.device().trim() }
    }

    fn wait(&self) -> Result<()> {
        let wait = || self.device().backend.wait_for_stream(self.handle()).map(|()| true);
        self.let_go_if(wait).map(drop)
    }

    /// Waits before memory goes away. So after a failure, which it gives, it tries once more.
    pub(super) fn finish(&self) -> Result<()> {
        self.wait().inspect_err(|_| drop(self.wait()))
    }

    /// Lets go of what the work so far has kept, if the driver says that this work is done.
    fn let_go_if(&self, is_done: impl FnOnce() -> Result<bool>) -> Result<bool> {
        let (device, queue) = (self.device(), &*self.queue);
        if device.is_inline {
            return is_done();
        }
        device.runtime.require_alive()?;
        let (holds, mark) = (queue.take_holds(), lock(&device.pool).mark());
        let answer = device.run_relaxed(is_done);
        if let Ok(true) = answer {
            lock(&device.pool).settle_stream(queue.id, mark);
        }
        queue.end_wait(holds, matches!(answer, Ok(true)));
        answer
    }

    /// Waits for the work that it keeps anything for. False if the stream cannot be waited for.
    fn drain(&self) -> bool {
        if self.queue.usable_handle().is_none() {
            return false;
        }
        if self.queue.is_own || !lock(&self.queue.state).holds.is_empty() {
            if matches!(self.is_captured(), Ok(true)) {
                return false;
            }
            // After a fault, no work is left running.
            let _ = self.finish();
        }
        true
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let (device, queue) = (self.device(), &*self.queue);
        // With its driver dead, work may still use what it holds; the device's list keeps that.
        if !device.runtime.is_alive() || queue.objects.fetch_sub(1, Ordering::AcqRel) > 1 {
            return;
        }
        self.abandon_on_release();
        if device.is_inline {
            return;
        }
        let is_drained = self.drain();
        let is_last = {
            let mut queues = lock(&device.queues);
            queues.retain(|other| other.id != queue.id);
            queues.is_empty()
        };
        let holds = queue.take_holds();
        let native = lock(&queue.state).native.take();
        if !is_drained {
            lock(&device.pool).orphans.extend(holds);
            // Destroying it would break the host's capture, or crash a driver that has lost it.
            return std::mem::forget(native);
        }
        drop((holds, native));
        let _ = device.trim();
        if is_last {
            let _ = device.free_settled(true);
        }
    }
}

#[cold]
fn lost() -> Error {
    Error::runtime("the driver lost this stream when a capture on it failed; create another")
}

#[cold]
fn during_capture(what: &str) -> Error {
    Error::runtime(format!("cannot {what} during a capture"))
}
