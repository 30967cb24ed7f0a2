//! Lets the debugging tools wait for, read through and time the environment's stream.

use super::device::Device;
use super::hal::{Handle, Memory};
use super::layout::View;
use super::native::{NativeEvent, NativeStream};
use super::registry::{BACKENDS, Registration};
use super::route::Router;
use super::stream::adopt;
use super::thread::ActiveCall;
use crate::abi::{DLDevice, device_type};
use crate::env;
use crate::error::Result;
use std::marker::PhantomData;
use std::time::Duration;

/// The stream that the environment had for a device when a call began.
pub(crate) struct Probe<'call> {
    device: &'static Device,
    stream: NativeStream<'call>,
    _this_thread: PhantomData<*const ()>,
}

impl Probe<'_> {
    /// Starts the device's driver, if nothing has.
    ///
    /// # Safety
    /// The probe does not outlast the call into Tenon that makes it.
    pub(crate) unsafe fn new(id: DLDevice) -> Result<Self> {
        let device = Device::get(id)?;
        // SAFETY: the environment's stream is live while it is set, and the probe does not outlast
        // the call during which it is.
        let handle = unsafe { Handle::new(device.runtime().id, env::stream::get(id).addr()) };
        Ok(Self { device, stream: adopt(device, handle)?, _this_thread: PhantomData })
    }

    /// The accelerator whose streams work on memory at `place`. No driver is started.
    #[inline]
    pub(crate) fn gpu_of(place: DLDevice) -> Option<DLDevice> {
        if place.device_type == device_type::CPU {
            return None;
        }
        match Registration::of_memory(place.device_type)? {
            (_, Memory::Device) => Some(place),
            (_, Memory::Pinned) => None,
            (backend, Memory::Managed) => {
                Some(DLDevice { device_type: backend.family.type_of(Memory::Device)?, ..place })
            }
        }
    }

    /// The accelerator on whose stream this thread's innermost `Stream::call` is, if any.
    #[inline]
    pub(crate) fn calling() -> Option<DLDevice> {
        let call = ActiveCall::current()?;
        let has_it = |device: &&Device| device.find_stream(call.stream).is_some();
        BACKENDS.iter().flat_map(Registration::started).find(has_it).map(|device| device.id)
    }

    /// Whether using the stream now would invalidate a capture. False if the device has failed.
    pub(crate) fn is_capturing(&self) -> bool {
        matches!(self.stream.is_captured(), Ok(true)) || self.stream.would_break_capture()
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        self.stream.wait()
    }

    /// Copies device memory to the host, after the stream's work.
    ///
    /// # Safety
    /// The device has that many bytes at `address`.
    pub(crate) unsafe fn read(&self, address: usize, out: &mut [u8]) -> Result<()> {
        let source = View::run(address, out.len(), self.device.id);
        // SAFETY: the source is as this function requires, and `out` is borrowed meanwhile.
        unsafe { self.copy_and_wait(&source, &View::of_bytes_mut(out)) }
    }

    /// Copies to device memory after the stream's work, and waits.
    ///
    /// # Safety
    /// The device has that many writable bytes at `address`.
    pub(crate) unsafe fn write(&self, address: usize, bytes: &[u8]) -> Result<()> {
        let target = View::run(address, bytes.len(), self.device.id);
        // SAFETY: the target is as this function requires, and `bytes` is borrowed meanwhile.
        unsafe { self.copy_and_wait(&View::of_bytes(bytes), &target) }
    }

    /// # Safety
    /// The views are of valid, separate memory of one size, and the target is writable.
    unsafe fn copy_and_wait(&self, from: &View, to: &View) -> Result<()> {
        let router = Router { device: self.device, stream: self.stream };
        // SAFETY: the views are valid, and the copy is waited for below.
        let queued = self.stream.context.run_relaxed(|| unsafe { router.copy_directly(from, to) });
        let finished = self.stream.finish();
        queued.and(finished)
    }

    /// Marks the stream's work so far. The stream must not be capturing.
    pub(crate) fn mark(&self) -> Result<Timestamp> {
        let event = NativeEvent::timed(&self.stream.context)?;
        event.record(self.stream)?;
        Ok(Timestamp { event: Some(event), is_done: false })
    }
}

/// A recorded event. It is polled by timing it, which is safe even after its stream is destroyed.
pub(crate) struct Timestamp {
    event: Option<NativeEvent>,
    is_done: bool,
}

impl Timestamp {
    /// `None` until both are done.
    fn milliseconds_since(&self, start: &Self) -> Result<Option<f64>> {
        let (Some(start), Some(end)) = (&start.event, &self.event) else {
            return Ok(None);
        };
        end.milliseconds_since(start)
    }

    /// A driver error counts as done, since no work runs after a fault.
    pub(crate) fn is_done(&mut self) -> bool {
        self.is_done = self.is_done || !matches!(self.milliseconds_since(self), Ok(None));
        self.is_done
    }

    pub(crate) fn wait(&mut self) {
        while !self.is_done() {
            std::thread::sleep(Duration::from_micros(50));
        }
    }

    pub(crate) fn nanoseconds_since(&self, start: &Self) -> Option<u64> {
        let Ok(Some(milliseconds)) = self.milliseconds_since(start) else { return None };
        Some((milliseconds * 1e6) as u64)
    }
}

impl Drop for Timestamp {
    /// HIP cannot destroy an event that is pending, so one is leaked.
    fn drop(&mut self) {
        if !self.is_done() {
            std::mem::forget(self.event.take());
        }
    }
}
