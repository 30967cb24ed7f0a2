//! Staged calls: copies host arguments to the device, calls a function, and copies results back.

mod aliases;
mod argument;

use super::access::Access;
use super::allocation::use_view_on_host;
use super::call::{call_with_strides, tensors_in, use_of};
use super::declared::wait_for_host_arguments;
use super::empty::empty_uncaptured;
use super::layout::copy_on_host;
use super::stream::Stream;
use super::submit::Use;
use crate::abi::DLDevice;
use crate::error::{Result, TryPush, try_collect};
use crate::function::FunctionObj;
use crate::object::ObjectRef;
use crate::tensor::Tensor;
use crate::value::{Any, AnyView};
use aliases::find_aliases;
use argument::{Staged, choose_all, view};

impl Stream {
    /// `access` has a `TenonAccess` for each argument.
    ///
    /// # Safety
    /// As for `call`, and a bare `DLTensor*` that is copied back is of writable memory.
    pub(crate) unsafe fn call_staged(
        &self,
        function: &FunctionObj,
        args: &[AnyView<'_>],
        access: Option<&[u8]>,
    ) -> Result<Any> {
        let is_captured = self.recorder()?.is_some() || self.native_stream().is_captured()?;
        // These keep the arguments' memory alive, in case the function consumes an rvalue.
        let owners = try_collect(args.iter().map(owner_of).map(Ok))?;
        let mut values = Vec::new();
        for (arg, owner) in args.iter().zip(&owners) {
            values.try_push(owner.as_deref().map_or(*arg, AnyView::from))?;
        }
        let signature = function.signature();
        let mut staged = choose_all(self.device, &values, access, signature, is_captured)?;
        if is_captured {
            // SAFETY: nothing is staged, and the arguments are as this function requires.
            return unsafe { self.call(function, args) };
        }
        find_aliases(&mut staged, &values)?;
        let result = self.run_staged(function, args, &mut staged);
        // Finding the stream idle releases what it kept for the call.
        let _ = self.is_idle();
        let value = result?;
        let changes = try_collect(staged.iter().map(Staged::changes))?;
        for (arg, output) in staged.iter().zip(changes) {
            let Some(output) = output else { continue };
            use_view_on_host(&arg.host.view, Access::Write)?;
            // SAFETY: the argument is borrowed and writable, and `output` is a separate copy.
            unsafe { copy_on_host(&view(output)?, &arg.host.view) };
        }
        Ok(value)
    }

    /// Copies in, calls, copies out to each argument's `output`, and waits.
    fn run_staged(
        &self,
        function: &FunctionObj,
        args: &[AnyView<'_>],
        staged: &mut [Staged],
    ) -> Result<Any> {
        let buffers = try_collect(staged.iter().map(|arg| self.buffer_for(arg, args)))?;
        let mut passed = try_collect(args.iter().copied().map(Ok))?;
        for (arg, buffer) in staged.iter().zip(&buffers) {
            for &position in &arg.positions {
                passed[position] = AnyView::from(&**buffer);
            }
        }
        if let Some(signature) = function.signature() {
            wait_for_host_arguments(signature, &passed)?;
        }
        let tensors = try_collect(passed.iter().map(tensors_in))?;
        let uses = tensors.iter().enumerate().flat_map(|(position, tensors)| {
            tensors.iter().map(move |tensor| use_of(tensor, function.signature(), position))
        });
        let uses = uses.chain(buffers.iter().map(|buffer| Use::tensor(buffer, Access::Write)));

        let mut value = Any::NONE;
        let mut queue = || {
            for (arg, buffer) in staged.iter_mut().zip(&buffers) {
                // SAFETY: the stream is waited for below, while all of these are alive.
                unsafe { self.copy_in(arg, buffer) }?;
            }
            value = call_with_strides(function, &passed)?;
            for (arg, buffer) in staged.iter_mut().zip(&buffers) {
                // SAFETY: as above.
                unsafe { self.copy_out(arg, buffer) }?;
            }
            Ok(())
        };
        self.submit_without_step(uses, || {
            let queued = self.as_current(&mut queue);
            let finished = self.native_stream().finish();
            queued.and(finished)
        })?;
        Ok(value)
    }

    /// Kernels compare their arguments' devices, so if one uses the alias type, the copies do too.
    fn buffer_for(&self, arg: &Staged, args: &[AnyView<'_>]) -> Result<Tensor> {
        let description = arg.host.description_on(self.device.id);
        if self.device.is_cpu() {
            return empty_uncaptured(description.layout()?);
        }
        let buffer = self.empty(description.layout()?)?;
        let is_given = |alias: &DLDevice| {
            args.iter().any(|arg| arg.as_dltensor().is_some_and(|tensor| tensor.device == *alias))
        };
        let Some(device) = self.alias.filter(is_given) else { return Ok(buffer) };
        let renamed = buffer.layout()?.description().on(device);
        // SAFETY: it is the buffer's own description, with another name for its device.
        unsafe { buffer.view(renamed.layout()?) }
    }

    /// # Safety
    /// `buffer` is the argument's, and both last until the stream has been waited for.
    unsafe fn copy_in(&self, arg: &mut Staged, buffer: &Tensor) -> Result<()> {
        if !arg.direction.reads {
            return Ok(());
        }
        use_view_on_host(&arg.host.view, Access::Read)?;
        let needs_packing = !arg.host.is_contiguous && !self.device.is_cpu();
        if needs_packing {
            // Work that Tenon cannot see, such as a framework's on this stream, may write it too.
            self.native_stream().finish()?;
        }
        if needs_packing || arg.is_aliased {
            arg.input = Some(arg.host.pack()?);
        }
        let source = match &arg.input {
            Some(packed) => view(packed)?,
            None => arg.host.view.clone(),
        };
        // SAFETY: the two have one shape and dtype, and last as this function requires.
        unsafe { self.router().copy_directly(&source, &view(buffer)?) }
    }

    /// # Safety
    /// As for `copy_in`.
    unsafe fn copy_out(&self, arg: &mut Staged, buffer: &Tensor) -> Result<()> {
        if !arg.direction.writes {
            return Ok(());
        }
        if self.device.is_cpu() {
            arg.output = Some(buffer.clone());
            return Ok(());
        }
        let output = arg.output.insert(arg.host.empty_compact()?);
        // SAFETY: the two have one shape and dtype, and last as this function requires.
        unsafe { self.router().copy_directly(&view(buffer)?, &view(output)?) }
    }
}

/// The object that an argument is, or that an rvalue reference offers.
fn owner_of(arg: &AnyView<'_>) -> Option<ObjectRef> {
    arg.normalized()?.as_object().map(ToOwned::to_owned)
}
