//! Creates, wraps and releases streams.

use super::object::Stream;
use crate::abi::TVMFFIStreamHandle;
use crate::device::captures;
use crate::device::context::Context;
use crate::device::device::Device;
use crate::device::hal::{Adopted, Handle};
use crate::device::queue::{Fence, Queue};
use crate::device::resource::Owned;
use crate::device::track::{Eviction, Phase};
use crate::error::Result;
use crate::object::{Owner, Ref};
use crate::sync::lock;
use std::sync::Arc;

/// Releasing a stream polls those released earlier, and stops after this many busy ones.
const BUSY_POLLS: usize = 2;

impl Stream {
    pub(crate) fn create(device: &'static Device) -> Result<Ref<Self>> {
        Self::create_with_priority(device, 0)
    }

    /// A lower number is more urgent.
    pub(crate) fn create_with_priority(
        device: &'static Device,
        priority: i32,
    ) -> Result<Ref<Self>> {
        let context = device.context;
        let owned = Owned::create(&context, |backend| backend.create_stream(priority))?;
        // SAFETY: the queue keeps `owned` until its gate has closed, and the handle is out of use.
        let handle = unsafe { Handle::new(owned.handle().bits()) };
        let queue = device.add_queue(Queue::new(context, handle, Some(owned)))?;
        Ok(Self::over(device, queue, Owner::nothing()))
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
        let adopt = || device.context.backend().adopt_stream(device.id.device_id, handle);
        let Adopted { stream, context } = device.context.run(adopt)?;
        let context = Context { native: context, ..device.context };
        let queue = device.queue_for(stream, || Queue::new(context, stream, None))?;
        Ok(Self::over(device, queue, owner()))
    }

    fn over(device: &'static Device, queue: Arc<Queue>, _owner: Owner) -> Ref<Self> {
        Ref::new(Self { device, inner: Arc::clone(&queue.stream), queue, _owner })
    }

    /// Marks the end of its work when the last object is dropped. It blocks if Tenon created the
    /// stream, or if work writes host memory, which the caller may read straight after the release.
    fn end_of_work(&self) -> Fence {
        if self.is_lost() {
            return Fence::Unknown;
        }
        if !self.queue.is_own && !self.queue.has_dependents() {
            return Fence::Idle;
        }
        if matches!(self.inner.is_captured(), Ok(true)) {
            return Fence::Unknown;
        }
        if !self.queue.is_own && !self.queue.writes_host() {
            match self.query().and_then(|is_idle| (!is_idle).then(|| self.queue.mark()).transpose())
            {
                Ok(None) => return Fence::Idle,
                Ok(Some(marker)) => return Fence::After(marker),
                Err(_) => {}
            }
        }
        // After a fault, no work is left running.
        let _ = self.finish();
        Fence::Idle
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let device = self.device;
        // After a fork or at exit, leak the held objects in the device's list: work may use them.
        if !device.runtime().is_alive() || !self.queue.remove_object() {
            return;
        }
        if self.inner.gate.phase() == Phase::Capturing {
            captures::abandon_on(&self.queue);
        }
        if self.inner.is_synchronous() {
            return;
        }
        device.poll_retired(BUSY_POLLS);
        device.retire(&self.queue, self.end_of_work());
        // Freeing memory may wait for the device, which the release of a wrapped stream must not.
        if self.queue.is_own && self.queue.is_drained() && !device.runtime().is_capturing() {
            let is_last = lock(&device.queues).open.is_empty();
            let _ = device.trim();
            let _ = device.evict(if is_last { Eviction::All } else { Eviction::Excess });
        }
    }
}
