//! The stream object: making one, giving it work, waiting for it and releasing it.
//!
//! The operations, such as calls and copies, are in the files above. Each goes through `submit`.

use super::any_stream::AnyStream;
use super::capture::{self, Recorder, during_capture};
use super::context::Context;
use super::cpu_stream::CpuStream;
use super::device::Device;
use super::gpu_stream::{GpuStream, InUse};
use super::graph_pool::CaptureMemory;
use super::hal::{Adopted, Handle, StreamHandle, unsupported};
use super::memory::BUSY_POLLS;
use super::native::{NativeEvent, NativeStream};
use super::registry::DeviceName;
use super::resource::Owned;
use super::steps::Step;
use super::submit::{Use, submit};
use crate::abi::{DLDevice, TVMFFIStreamHandle};
use crate::error::{Error, Result};
use crate::object::{Owner, Ref};
use crate::trace;
use crate::types::dynamic_type;
use std::sync::Arc;

/// A queue of work on one device.
///
/// On a GPU, objects for one native stream share their state, so a kernel may wrap the
/// environment's stream and still take part in its capture.
pub(crate) struct Stream {
    pub(super) device: &'static Device,
    /// Its device under the back end's second type. Calls set the environment's stream for both.
    pub(super) alias: Option<DLDevice>,
    pub(super) state: AnyStream,
    _owner: Owner,
}

dynamic_type!(final Stream = "tenon.Stream");

/// Making one.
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
        // SAFETY: the stream's state keeps `owned` until it has stopped using the handle.
        let handle = unsafe { owned.handle().unbounded() };
        let native = NativeStream { context, handle };
        let state = if device.is_cpu() {
            AnyStream::Cpu(Arc::new(CpuStream::new(native, Some(owned))))
        } else {
            let stream = Arc::new(GpuStream::new(native, Some(owned)));
            device.add_stream(&stream)?;
            AnyStream::Gpu(stream)
        };
        Ok(Ref::new(Self::new(device, state, Owner::nothing())))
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
        // SAFETY: the handle is as this function requires.
        let handle = unsafe { Handle::new(device.runtime().id, native.addr()) };
        let native = adopt(device, handle)?;
        let state = if device.is_cpu() {
            AnyStream::Cpu(Arc::new(CpuStream::new(native, None)))
        } else {
            AnyStream::Gpu(device.share_stream(native)?)
        };
        Ok(Ref::new(Self::new(device, state, owner())))
    }

    fn new(device: &'static Device, state: AnyStream, owner: Owner) -> Self {
        let alias = device.runtime().family.alias.as_ref().filter(|alias| (alias.is_active)());
        let alias = alias.map(|alias| DLDevice { device_type: alias.device_type, ..device.id });
        Self { device, alias, state, _owner: owner }
    }
}

/// Checks a host's stream, and finds the context for its work.
pub(super) fn adopt<'a>(device: &Device, handle: StreamHandle<'a>) -> Result<NativeStream<'a>> {
    let check = || device.context.backend().adopt_stream(device.id.device_id, handle);
    let Adopted { stream, context } = device.context.run(check)?;
    Ok(NativeStream { context: Context { native: context, ..device.context }, handle: stream })
}

/// Describing one.
impl Stream {
    #[inline(always)]
    pub(super) fn native_stream(&self) -> NativeStream<'_> {
        *self.state.native()
    }

    #[inline(always)]
    pub(super) fn context(&self) -> &Context {
        &self.state.native().context
    }

    pub(crate) fn device_id(&self) -> DLDevice {
        self.device.id
    }

    #[inline]
    pub(crate) fn native(&self) -> TVMFFIStreamHandle {
        self.native_stream().handle.bits() as TVMFFIStreamHandle
    }

    /// Whether it is in a capture: Tenon's, on any thread, or the host's own.
    pub(crate) fn is_capturing(&self) -> Result<bool> {
        self.device.runtime().require_alive()?;
        Ok(!self.state.is_live() || self.native_stream().is_captured()?)
    }

    /// Refuses a graph, an event or a kernel of another device.
    #[inline]
    pub(super) fn require_device(&self, device: &Device, what: &str) -> Result<()> {
        if std::ptr::eq(device, self.device) {
            Ok(())
        } else {
            Err(self.wrong_device(device.id, what))
        }
    }

    #[cold]
    pub(super) fn wrong_device(&self, place: DLDevice, what: &str) -> Error {
        let theirs = DeviceName(place);
        let ours = DeviceName(self.device.id);
        Error::value(format!("the {what} is on {theirs}, but the stream is on {ours}"))
    }
}

/// Giving it work.
impl Stream {
    /// See [`submit`].
    #[inline(always)]
    pub(super) fn submit<'a>(
        &self,
        uses: impl IntoIterator<Item = Use<'a>, IntoIter: Clone>,
        work: impl FnOnce() -> Result<()>,
        save: impl FnOnce(&CaptureMemory) -> Result<Step>,
    ) -> Result<()> {
        submit(&self.state, uses.into_iter(), work, save)
    }

    /// As `submit`, for work that the CPU's graphs cannot hold.
    #[inline(always)]
    pub(super) fn submit_without_step<'a>(
        &self,
        uses: impl IntoIterator<Item = Use<'a>, IntoIter: Clone>,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.submit(uses, work, |_| Err(unsupported("way to record this work")))
    }

    /// No other thread's capture begins on it while the result lives.
    pub(super) fn hold_off_captures(&self) -> Option<InUse<'_>> {
        self.state.gpu().map(|gpu| gpu.enter())
    }

    /// Where its work goes, if this thread is capturing it. Another thread's capture is an error.
    #[inline(always)]
    pub(super) fn recorder(&self) -> Result<Option<Recorder>> {
        self.device.runtime().require_alive()?;
        if self.state.is_live() { Ok(None) } else { capture::recorder_of(&self.state) }
    }

    /// Refuses what Tenon's capture cannot record. `what` is a verb and its object.
    #[inline(always)]
    pub(super) fn require_live(&self, what: &str) -> Result<()> {
        match self.recorder()? {
            Some(_) => Err(during_capture(what)),
            None => Ok(()),
        }
    }

    /// As `require_live`, and during the host's own capture too. No other thread's capture begins
    /// while the result lives.
    pub(super) fn require_uncaptured(&self, what: &str) -> Result<Option<InUse<'_>>> {
        let in_use = self.hold_off_captures();
        self.require_live(what)?;
        if self.native_stream().is_captured()? { Err(during_capture(what)) } else { Ok(in_use) }
    }

    /// Orders its later work after the work so far on a host's stream of the same device. It does
    /// nothing in a capture, which cannot wait for outside work.
    ///
    /// # Safety
    /// `other` is a live stream of this kind of device.
    pub(crate) unsafe fn wait_for_native(&self, other: TVMFFIStreamHandle) -> Result<()> {
        if self.device.is_cpu() || other == self.native() || self.is_capturing()? {
            return Ok(());
        }
        // SAFETY: the handle is as this function requires.
        let other = unsafe { Handle::new(self.device.runtime().id, other.addr()) };
        let other = adopt(self.device, other)?;
        let event = NativeEvent::reuse(&other.context)?;
        event.record(other)?;
        let result = self.submit_without_step([], || event.order_before(self.native_stream()));
        event.recycle();
        result
    }
}

/// Waiting for it.
impl Stream {
    pub(crate) fn synchronize(&self) -> Result<()> {
        let in_use = self.require_uncaptured("wait for a stream")?;
        let Some(gpu) = self.state.gpu() else { return Ok(()) };
        let span = trace::span("wait", || format!("for stream {:?}", self.native()));
        let end = gpu.close_batch();
        gpu.native.wait()?;
        drop(span);
        drop(in_use);
        gpu.finish_batch(end.batch);
        self.device.poll_released_streams(usize::MAX);
        self.device.trim()
    }

    pub(crate) fn is_idle(&self) -> Result<bool> {
        let in_use = self.require_uncaptured("query a stream")?;
        let Some(gpu) = self.state.gpu() else { return Ok(true) };
        let end = gpu.close_batch();
        let is_idle = gpu.native.is_idle()?;
        drop(in_use);
        if is_idle {
            gpu.finish_batch(end.batch);
        }
        Ok(is_idle)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let device = self.device;
        // After a fork or at exit, leak the kept objects in the device's list: work may use them.
        if !device.runtime().is_alive() {
            return;
        }
        let AnyStream::Gpu(gpu) = &self.state else { return capture::abandon_on(&self.state) };
        let was_last_object = device.release_stream(gpu);
        if !was_last_object {
            return;
        }
        if gpu.native.handle.is_null() {
            // Its handle stays valid, so it is never closed.
            if gpu.writes_host() {
                let _ = gpu.now().wait();
                gpu.release_completed();
            }
            return;
        }
        capture::abandon_on(&self.state);
        device.poll_released_streams(BUSY_POLLS);
        let is_own = gpu.is_own();
        gpu.close();
        device.forget_if_finished(gpu);
        // Freeing memory may wait for the device, which the release of a wrapped stream must not.
        if is_own && gpu.is_finished() {
            let _ = device.trim();
        }
    }
}
