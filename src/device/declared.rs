//! What a signature says about where a call's work happens.
#![forbid(unsafe_code)]

use super::access::Access;
use super::allocation::use_on_host;
use super::device::Device;
use super::registry::DeviceName;
use super::stream::Stream;
use crate::abi::DLTensor;
use crate::env;
use crate::error::{Error, Lossy, Result};
use crate::function::{FunctionObj, UNNAMED};
use crate::signature::Signature;
use crate::tensor::HOST;
use crate::value::AnyView;

/// A function uses its host tensors during the call, so the host waits for the work queued on them.
pub(super) fn wait_for_host_arguments(signature: &Signature, args: &[AnyView<'_>]) -> Result<()> {
    for (position, arg) in args.iter().enumerate() {
        let Some(tensor) = arg.downcast::<DLTensor>() else { continue };
        if signature.device_at(position, tensor.device) == Some(HOST) {
            let is_written = signature.access(position).needs_writable();
            use_on_host(tensor, if is_written { Access::Write } else { Access::Read })?;
        }
    }
    Ok(())
}

/// The GPU that a call's tensors are on, if Tenon drives it.
fn gpu_of(signature: &Signature, args: &[AnyView<'_>]) -> Option<&'static Device> {
    let mut devices = args.iter().enumerate().filter_map(|(position, arg)| {
        let tensor = arg.as_dltensor()?;
        signature.device_at(position, tensor.device)
    });
    let device = devices.find(|&device| device != HOST)?;
    Device::accelerator_at(device).ok()?
}

impl Stream {
    /// The GPU of a declared call, if it is not this stream's. The function launches on the
    /// environment's stream there, so a call for which none is set is refused.
    pub(super) fn other_gpu_of(
        &self,
        function: &FunctionObj,
        signature: &Signature,
        args: &[AnyView<'_>],
    ) -> Result<Option<&'static Device>> {
        let Some(gpu) = gpu_of(signature, args) else { return Ok(None) };
        if std::ptr::eq(gpu, self.device) {
            return Ok(None);
        }
        if !env::stream::get(gpu.id).is_null() {
            return Ok(Some(gpu));
        }
        let name = function.name().unwrap_or(UNNAMED.into());
        signature.verify(&name, args)?;
        Err(Error::value(format!(
            "{}: its tensors are on {}, but the stream is on {}",
            Lossy(&name),
            DeviceName(gpu.id),
            DeviceName(self.device.id)
        )))
    }
}
