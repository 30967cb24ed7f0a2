//! Lets the debugging tools wait for, read through and time the environment's stream.

use super::context::Context;
use super::device::Device;
use super::hal::{
    Adopted, CaptureStatus, CopyPath, CopyPolicy, Memory, Side, StreamHandle, Transfer,
};
use super::layout::{Plan, View};
use super::queue::NativeEvent;
use super::registry::{ENTRIES, Entry};
use super::track::Call;
use crate::abi::{DLDevice, device_type};
use crate::error::{Error, Result};
use crate::sync::lock;
use std::marker::PhantomData;
use std::time::Duration;

/// The stream that the environment had for a device when a call began.
pub(crate) struct Probe<'call> {
    context: Context,
    stream: StreamHandle<'call>,
    _this_thread: PhantomData<*const ()>,
}

impl Probe<'_> {
    /// Starts the device's driver, if nothing has.
    ///
    /// # Safety
    /// The probe does not outlast the call into Tenon that makes it.
    pub(crate) unsafe fn new(id: DLDevice) -> Result<Self> {
        let context = Device::get(id)?.context;
        // SAFETY: by the caller's promise.
        let stream = unsafe { StreamHandle::of_environment(id) };
        let Adopted { stream, context: native } =
            context.run(|| context.backend().adopt_stream(id.device_id, stream))?;
        Ok(Self { context: Context { native, ..context }, stream, _this_thread: PhantomData })
    }

    /// The accelerator whose streams work on memory at `place`. No driver is started.
    #[inline]
    pub(crate) fn gpu_of(place: DLDevice) -> Option<DLDevice> {
        (place.device_type != device_type::CPU).then_some(())?;
        match Entry::of_memory(place.device_type)? {
            (_, Memory::Device) => Some(place),
            (_, Memory::Pinned) => None,
            (entry, Memory::Managed) => {
                Some(DLDevice { device_type: entry.family.type_of(Memory::Device)?, ..place })
            }
        }
    }

    /// The accelerator on whose stream this thread's innermost `Stream::call` is, if any.
    #[inline]
    pub(crate) fn calling() -> Option<DLDevice> {
        let call = Call::current()?;
        let has_it = |device: &&Device| {
            !device.has_host_memory()
                && lock(&device.queues).open.iter().any(|queue| queue.stream.id == call.stream)
        };
        ENTRIES.iter().flat_map(Entry::started).find(has_it).map(|device| device.id)
    }

    /// Whether using the stream now would invalidate a capture. False if the device has failed.
    pub(crate) fn is_capturing(&self) -> bool {
        let runtime = self.context.runtime;
        self.context.capture_status(self.stream).is_ok_and(|it| it != CaptureStatus::None)
            || runtime.is_capturing()
                && runtime.graphs.is_some_and(|it| it.breaks_captures(self.stream))
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        self.context.run_relaxed(|| self.context.backend().wait_for_stream(self.stream))
    }

    /// Copies device memory to the host, after the stream's work.
    ///
    /// # Safety
    /// The device has that many bytes at `address`.
    pub(crate) unsafe fn read(&self, address: usize, out: &mut [u8]) -> Result<()> {
        let (backend, device) = (self.context.backend(), self.context.device_id);
        let target = View::of_bytes_mut(out);
        let plan = Plan { from: address, ..Plan::new(&target, &target) };
        let path =
            CopyPath { from: Side::Device(device), to: Side::Host, device, is_captured: false };
        // SAFETY: by the caller's promise; `out` is borrowed until the copy is done.
        let transfer = unsafe { Transfer::new(&plan, path, self.stream) };
        let copy = || backend.copy(transfer, CopyPolicy::Always);
        let is_copied = !target.is_empty() && self.context.run_relaxed(copy)?;
        self.synchronize().inspect_err(|_| drop(self.synchronize()))?;
        (is_copied || target.is_empty())
            .then_some(())
            .ok_or_else(|| Error::runtime("the copy was declined"))
    }

    /// Copies host memory to the device, after the stream's work, and waits for that.
    ///
    /// # Safety
    /// The device has that many bytes at `address`.
    pub(crate) unsafe fn write(&self, address: usize, bytes: &[u8]) -> Result<()> {
        let device = self.context.device_id;
        let mut copy = bytes.to_vec();
        let source = View::of_bytes_mut(&mut copy);
        let plan = Plan { to: address, ..Plan::new(&source, &source) };
        let path =
            CopyPath { from: Side::Host, to: Side::Device(device), device, is_captured: false };
        // SAFETY: the device has the bytes, and the source is kept until the copy is done.
        let transfer = unsafe { Transfer::new(&plan, path, self.stream) };
        if !source.is_empty() {
            self.context
                .run_relaxed(|| self.context.backend().copy(transfer, CopyPolicy::Always))?;
        }
        self.synchronize()
    }

    /// Marks the stream's work so far. The stream must not be capturing.
    pub(crate) fn mark(&self) -> Result<Mark> {
        let event = NativeEvent::new(&self.context, true)?;
        self.context.run(|| self.context.backend().record_event(event.handle(), self.stream))?;
        Ok(Mark { event: Some(event), is_done: false })
    }
}

/// A recorded event. It is polled by timing it, which is safe even after its stream is destroyed.
pub(crate) struct Mark {
    event: Option<NativeEvent>,
    is_done: bool,
}

impl Mark {
    /// `None` until both are done.
    fn milliseconds_since(&self, start: &Self) -> Result<Option<f64>> {
        let Some((start, end)) = start.event.as_ref().zip(self.event.as_ref()) else {
            return Ok(None);
        };
        let context = end.context().primary();
        context.run_relaxed(|| context.backend().elapsed(start.handle(), end.handle()))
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
        Some((self.milliseconds_since(start).ok()?? * 1e6) as u64)
    }
}

impl Drop for Mark {
    /// HIP cannot destroy an event that is pending, so one is leaked.
    fn drop(&mut self) {
        if !self.is_done() {
            std::mem::forget(self.event.take());
        }
    }
}
