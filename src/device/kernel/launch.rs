//! Launches a kernel.

use super::image::Kernel;
use super::parameters::Packed;
use crate::abi::DLTensor;
use crate::device::context::Context;
use crate::device::hal::{KernelCall, Launch};
use crate::device::native::NativeStream;
use crate::device::stream::Stream;
use crate::device::submit::Use;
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
        stream.require_device(self.image.device, "kernel")?;
        self.with_values(args, |values| {
            let native = stream.native_stream();
            // SAFETY: `with_values` gives a value of each declared size, and this function requires
            // the kernel to be sound with them.
            let call =
                unsafe { KernelCall::new(self.handle, launch, values, &self.sizes, native.handle) };
            let tensors = args.iter().filter_map(|arg| arg.downcast::<DLTensor>());
            let kernel = Use::object(self.as_object(), Some(&self.last_use));
            let uses = tensors.map(Use::undeclared).chain([kernel]);
            stream.submit_without_step(
                uses,
                #[inline(always)]
                || self.queue(&native.context, &call),
            )
        })
    }
}

impl Kernel {
    /// Converts each argument to its parameter's type, and lends `work` the values' addresses.
    #[inline]
    pub(super) fn with_values(
        &self,
        args: &[AnyView<'_>],
        work: impl FnOnce(&[*const c_void]) -> Result<()>,
    ) -> Result<()> {
        if args.len() != self.parameters.len() {
            return Err(Error::wrong_type(format!(
                "kernel `{}` takes {} arguments, but got {}",
                Lossy(self.name()),
                self.parameters.len(),
                args.len()
            )));
        }
        let mut packed = SmallVec::<[Packed; 16]>::new();
        for (at, (parameter, arg)) in self.parameters.iter().zip(args).enumerate() {
            packed.push(parameter.pack(arg, self.image.device, (at, self.name()))?);
        }
        // Filled in place, since collecting would copy the whole buffer.
        let mut addresses = SmallVec::<[*const c_void; 16]>::new();
        for value in &packed {
            addresses.push(value.address());
        }
        work(&addresses)
    }

    /// Launches on the environment's stream of its device, and keeps nothing alive.
    ///
    /// # Safety
    /// `values` points at a value of each parameter's declared size, and the kernel is sound with
    /// them. The kernel and its memory last until the work is done.
    #[inline]
    pub(crate) unsafe fn launch_in_environment(
        &self,
        launch: &Launch,
        values: &[*const c_void],
    ) -> Result<()> {
        self.image.device.with_environment_stream(|NativeStream { context, handle }| {
            // SAFETY: each value has its declared size and suits the kernel, as this function
            // requires.
            let call = unsafe { KernelCall::new(self.handle, launch, values, &self.sizes, handle) };
            self.queue(&context, &call)
        })
    }

    #[inline(always)]
    fn queue(&self, context: &Context, call: &KernelCall) -> Result<()> {
        let launch = call.launch();
        if launch.block.contains(&0) {
            let block = launch.block;
            return Err(Error::value(format!(
                "block {block:?} has no threads; an unused axis is 1"
            )));
        }
        if launch.grid.contains(&0) {
            return Ok(());
        }
        let _span = trace::span("launch kernel", || Lossy(self.name()).to_string());
        context.run(|| {
            if launch.shared_bytes > self.shared_limit.load(Ordering::Acquire) {
                self.allow_shared_memory(launch.shared_bytes)?;
            }
            self.image.api.launch(call)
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
