//! Launches a kernel.

use super::image::Kernel;
use super::parameters::Packed;
use crate::device::context::Context;
use crate::device::hal::{Arguments, Handle, Launch, StreamHandle};
use crate::device::stream::{Stream, tensors_among};
use crate::env;
use crate::error::{Error, Lossy, Result};
use crate::object::Obj;
use crate::sync::lock;
use crate::trace;
use crate::value::AnyView;
use smallvec::SmallVec;
use std::ffi::c_void;
use std::sync::atomic::Ordering;

impl Obj<Kernel> {
    /// A grid with no blocks launches nothing.
    ///
    /// # Safety
    /// The parameters were declared as the kernel has them, and it is sound with these arguments.
    pub(crate) unsafe fn launch(
        &self,
        stream: &Stream,
        launch: &Launch,
        args: &[AnyView<'_>],
    ) -> Result<()> {
        let (device, name) = (self.image.device, self.name.as_bytes());
        stream.require_device(device, "kernel")?;
        let ticket = stream.admit()?;
        if args.len() != self.parameters.len() {
            let (name, wanted, given) = (Lossy(name), self.parameters.len(), args.len());
            return Err(Error::wrong_type(format!(
                "kernel `{name}` takes {wanted} arguments, but got {given}"
            )));
        }
        let mut packed = SmallVec::<[Packed; 16]>::new();
        for (at, (parameter, arg)) in self.parameters.iter().zip(args).enumerate() {
            packed.push(parameter.pack(arg, device, (at, name))?);
        }
        let addresses = packed.iter().map(|packed| match packed {
            Packed::Scalar(bits) => std::ptr::from_ref(bits).cast(),
            Packed::Bytes(bytes) => bytes.as_ptr().cast(),
        });
        let addresses: SmallVec<[*const c_void; 16]> = addresses.collect();
        stream.acquire(&ticket, tensors_among(args))?;
        // SAFETY: by the caller's promise; there is a value of the declared size for each.
        let result =
            unsafe { self.launch_raw(stream.context(), stream.handle(), launch, &addresses) };
        stream.note_arguments(&ticket, tensors_among(args));
        stream.keep(ticket, tensors_among(args).chain([self.as_object()]), result)
    }
}

impl Kernel {
    /// Launches on the environment's stream of its device, and keeps nothing alive.
    ///
    /// # Safety
    /// `values` points at a value for each parameter, and the kernel is sound with them. The kernel
    /// and its memory last until the work is done.
    #[inline]
    pub(crate) unsafe fn launch_in_environment(
        &self,
        launch: &Launch,
        values: &[*const c_void],
    ) -> Result<()> {
        let device = self.image.device;
        // SAFETY: by the caller's promise; a host sets only live streams in the environment.
        unsafe {
            let stream = Handle::new(env::stream::get(device.id) as usize);
            self.launch_raw(&device.context, stream, launch, values)
        }
    }

    /// # Safety
    /// As for `launch_in_environment`.
    #[inline]
    unsafe fn launch_raw(
        &self,
        context: &Context,
        stream: StreamHandle,
        launch: &Launch,
        values: &[*const c_void],
    ) -> Result<()> {
        if launch.block.contains(&0) {
            let block = launch.block;
            return Err(Error::value(format!(
                "block {block:?} has no threads; an unused axis is 1"
            )));
        }
        if launch.grid.contains(&0) {
            return Ok(());
        }
        let _span = trace::span("launch kernel", || Lossy(self.name.as_bytes()).to_string());
        context.run(|| {
            if launch.shared_bytes > self.shared_limit.load(Ordering::Acquire) {
                self.allow_shared_memory(launch.shared_bytes)?;
            }
            let arguments = Arguments { values, sizes: &self.sizes };
            // SAFETY: by the caller's promise.
            unsafe { self.image.api.launch(self.handle, launch, arguments, stream) }
        })
    }

    #[cold]
    fn allow_shared_memory(&self, bytes: u32) -> Result<()> {
        let mut limits = lock(&self.image.shared_limits);
        let limit = limits.entry(self.handle.bits()).or_default();
        if bytes > *limit {
            let wanted = i32::try_from(bytes).map_err(|_| {
                Error::value(format!("no device has {bytes} bytes of shared memory"))
            })?;
            self.image.api.allow_shared_memory(self.handle, wanted)?;
            *limit = bytes;
        }
        self.shared_limit.store(*limit, Ordering::Release);
        Ok(())
    }
}
