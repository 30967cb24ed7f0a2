//! Tensors in Tenon's own memory.

mod cache;
mod pool;

pub(super) use pool::Pool;

use super::backend::{CaptureStatus, Memory};
use super::runtime::Runtime;
use super::select::Named;
use super::stream::{self, Call};
use super::{Device, cpu};
use crate::abi::{DLDevice, DLTensor};
use crate::error::{Error, Result};
use crate::object::Owner;
use crate::tensor::{Layout, Tensor};
use crate::types::lock;
use pool::{Block, Users};

/// Sizes are rounded up to this, so that near ones share blocks.
const GRANULE: usize = 256;

/// A block on loan to a tensor.
struct Loan {
    device: &'static Device,
    block: Block,
    /// The call on a stream that made it. If that call also drops it, it was only scratch there.
    maker: Option<Call>,
}

impl Drop for Loan {
    fn drop(&mut self) {
        if self.device.runtime.is_alive() {
            let scratch = self.maker.filter(Call::is_current);
            let users = scratch.map_or(Users::Anywhere, |call| Users::Stream(call.stream));
            lock(&self.device.pool).put(self.block, users);
        }
    }
}

/// A compact tensor of the prototype's shape, dtype and device. Its memory is not cleared.
#[inline]
pub(crate) fn empty(prototype: Layout<'_>) -> Result<Tensor> {
    let (device, memory) = home(prototype.raw.device)?;
    let tensor = allocate(device, memory, prototype, None)?;
    stream::keep_in_captures(&tensor, None);
    Ok(tensor)
}

/// As `empty`, in host memory that the prototype's device can reach directly.
pub(crate) fn empty_pinned(prototype: Layout<'_>) -> Result<Tensor> {
    let (device, _) = home(prototype.raw.device)?;
    let Some(device_type) = device.runtime.type_of(Memory::Pinned) else { return empty(prototype) };
    let raw = DLTensor { device: DLDevice { device_type, device_id: 0 }, ..*prototype.raw };
    let tensor = allocate(device, Memory::Pinned, Layout { raw: &raw, ..prototype }, None)?;
    stream::keep_in_captures(&tensor, None);
    Ok(tensor)
}

/// As `empty`, for a kernel, whose work goes on the environment's stream.
#[inline]
pub(crate) fn empty_for_kernel(prototype: Layout<'_>) -> Result<Tensor> {
    let (device, memory) = home(prototype.raw.device)?;
    if device.is_inline || prototype.elements == 0 {
        return empty(prototype);
    }
    let captured = match device.environment_stream() {
        Some(stream) => {
            let status = device.run(|| device.backend.capture_status(stream))?;
            (status != CaptureStatus::None).then_some((device.id, stream))
        }
        None => None,
    };
    if captured.is_some_and(|stream| !stream::is_own_capture(stream)) {
        return Err(Error::runtime(
            "the default allocator cannot be used during the host's own capture, since Tenon \
             cannot tell how long that graph lives; set the host's allocator, or allocate first",
        ));
    }
    let is_ordered = captured.is_none() && memory == Memory::Device;
    let tensor = allocate(device, memory, prototype, Call::on(device).filter(|_| is_ordered))?;
    stream::keep_in_captures(&tensor, captured);
    Ok(tensor)
}

/// As `empty`, on `device` and for Tenon's own use during the current call, if it is on that
/// device.
pub(super) fn temporary(device: &'static Device, prototype: Layout<'_>) -> Result<Tensor> {
    let raw = DLTensor { device: device.id, ..*prototype.raw };
    allocate(device, Memory::Device, Layout { raw: &raw, ..prototype }, Call::on(device))
}

#[inline]
fn home(id: DLDevice) -> Result<(&'static Device, Memory)> {
    let Some((runtime, memory)) = Runtime::of_memory(id.device_type) else {
        let kind = id.device_type;
        return Err(Error::runtime(format!("no allocator is set for device type {kind}")));
    };
    if id.device_id < 0 {
        return Err(Error::value(format!("there is no device {}", Named(id))));
    }
    // Frameworks number their CPUs, all of which share one memory.
    Ok((runtime.device(if runtime.family.is_inline { 0 } else { id.device_id })?, memory))
}

#[inline]
fn allocate(
    device: &'static Device,
    memory: Memory,
    prototype: Layout<'_>,
    maker: Option<Call>,
) -> Result<Tensor> {
    let bytes = prototype.compact_bytes()?.max(1);
    let (address, owner) = if prototype.elements == 0 {
        (0, Owner::nothing())
    } else if device.is_inline {
        cpu::allocate(bytes)?
    } else {
        let stream = maker.map(|call| call.stream);
        let block = device.obtain(memory, bytes.next_multiple_of(GRANULE), stream)?;
        (block.address, Owner::boxed(Loan { device, block, maker }))
    };
    let raw = DLTensor { data: address as _, byte_offset: 0, ..*prototype.raw };
    // SAFETY: the owner keeps the block.
    unsafe { Tensor::wrap(Layout { raw: &raw, strides: None, ..prototype }, 0, || owner) }
}
