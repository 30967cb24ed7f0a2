//! Tensors in Tenon's own memory.

use super::backends::cpu;
use super::captures;
use super::device::Device;
use super::hal::{CaptureStatus, Memory, StreamHandle};
use super::lease::{Loan, OrderedLease, OrderedLoan};
use super::queue::Queue;
use super::registry::{Entry, Named};
use super::track::Call;
use crate::abi::{DLDataType, DLDevice};
use crate::env;
use crate::error::{Error, Result};
use crate::object::Owner;
use crate::sync::lock;
use crate::tensor::{Description, Layout, Tensor};
use crate::trace;
use std::sync::Arc;

/// A compact tensor of the prototype's shape, dtype and device. Its memory is not cleared.
#[inline]
pub(crate) fn empty(prototype: Layout<'_>) -> Result<Tensor> {
    let (device, memory) = locate(prototype.raw.device)?;
    let tensor = allocate(device, memory, prototype, None)?;
    captures::keep(tensor.as_object(), None);
    Ok(tensor)
}

/// As `empty`, in host memory that the prototype's device can reach directly.
pub(crate) fn empty_pinned(prototype: Layout<'_>) -> Result<Tensor> {
    let (device, _) = locate(prototype.raw.device)?;
    let Some(device_type) = device.runtime().family.type_of(Memory::Pinned) else {
        return empty(prototype);
    };
    let pinned = prototype.description().on(DLDevice { device_type, device_id: 0 });
    let tensor = allocate(device, Memory::Pinned, pinned.layout()?, None)?;
    captures::keep(tensor.as_object(), None);
    Ok(tensor)
}

/// As `empty`, for a kernel, whose work goes on the environment's stream.
#[inline]
pub(crate) fn empty_for_kernel(prototype: Layout<'_>) -> Result<Tensor> {
    let (device, memory) = locate(prototype.raw.device)?;
    if device.has_host_memory() || prototype.elements == 0 {
        return empty(prototype);
    }
    StreamHandle::with_environment(device.id, |stream| {
        let captured = match stream.capturable() {
            Some(stream) if device.context.capture_status(stream)? != CaptureStatus::None => {
                Some((&device.context, stream))
            }
            _ => None,
        };
        if captured.is_some_and(|stream| !captures::is_own(stream)) {
            return Err(Error::runtime(
                "the default allocator cannot be used during the host's own capture, since Tenon \
                 cannot tell how long that graph lives; set the host's allocator, or allocate first",
            ));
        }
        let is_ordered = captured.is_none() && memory == Memory::Device;
        let tensor =
            allocate(device, memory, prototype, is_ordered.then(|| call_on(device)).flatten())?;
        captures::keep(tensor.as_object(), captured);
        Ok(tensor)
    })
}

/// As `empty`, with stream-ordered memory. The stream must not be in a capture of the host's.
pub(super) fn empty_on(
    device: &'static Device,
    queue: &Arc<Queue>,
    prototype: Layout<'_>,
    is_captured: bool,
) -> Result<Tensor> {
    let bytes = prototype.compact_bytes()?.max(1);
    let _span = trace::span("allocate", || format!("{bytes} bytes on {}", Named(device.id)));
    queue.note_ordered_memory();
    // The driver's pool would record the allocation itself in the graph.
    let block = if is_captured {
        device.obtain(Memory::Device, bytes)?
    } else {
        device.obtain_on(queue, bytes)?
    };
    let loan = Arc::new(OrderedLoan::new(device, block, queue, is_captured));
    let lease = OrderedLease { loan, consumer: None };
    let placed = compact_at(prototype, block.address);
    // SAFETY: the lease keeps the block.
    let tensor = unsafe { Tensor::over_storage(placed.layout()?, 0, Arc::new(lease)) }?;
    captures::keep(tensor.as_object(), None);
    Ok(tensor)
}

/// A compact tensor for Tenon's own use. During a call on one of `device`'s streams, it is that
/// call's scratch memory.
pub(super) fn temporary(
    device: &'static Device,
    shape: &[i64],
    dtype: DLDataType,
) -> Result<Tensor> {
    let description = Description::new(device.id, dtype, shape);
    allocate(device, Memory::Device, description.layout()?, call_on(device))
}

/// This thread's innermost call and its queue, if that is still the environment's for `device`.
fn call_on(device: &Device) -> Option<(Call, Arc<Queue>)> {
    let call = Call::current().filter(|_| !device.has_host_memory())?;
    let native = env::stream::get(device.id) as usize;
    let is_it = |queue: &&Arc<Queue>| {
        queue.stream.id == call.stream && queue.stream.handle.bits() == native
    };
    Some((call, lock(&device.queues).open.iter().find(is_it).cloned()?))
}

/// The device and the kind of memory that a DLPack device names.
#[inline]
fn locate(id: DLDevice) -> Result<(&'static Device, Memory)> {
    let Some((entry, memory)) = Entry::of_memory(id.device_type) else {
        let kind = id.device_type;
        return Err(Error::runtime(format!("no allocator is set for device type {kind}")));
    };
    if id.device_id < 0 {
        return Err(Error::value(format!("there is no device {}", Named(id))));
    }
    // Frameworks number their CPUs, all of which share one memory.
    let is_host = entry.family.capabilities.has_host_memory;
    Ok((entry.device(if is_host { 0 } else { id.device_id })?, memory))
}

#[inline]
fn compact_at(prototype: Layout<'_>, address: usize) -> Description<'_> {
    prototype.description().at(address as _, 0).with_strides(None)
}

#[inline]
fn allocate(
    device: &'static Device,
    memory: Memory,
    prototype: Layout<'_>,
    maker: Option<(Call, Arc<Queue>)>,
) -> Result<Tensor> {
    let bytes = prototype.compact_bytes()?.max(1);
    let _span =
        trace::span("allocate", || format!("{bytes} bytes on {}", Named(prototype.raw.device)));
    let (address, owner) = if prototype.elements == 0 {
        (0, Owner::nothing())
    } else if device.has_host_memory() {
        cpu::allocate(bytes)?
    } else if let Some((call, queue)) = maker {
        let block = device.obtain_on(&queue, bytes)?;
        let placed = compact_at(prototype, block.address);
        let loan = Arc::new(Loan { device, block, maker: Some(call) });
        // SAFETY: the loan keeps the block.
        return unsafe { Tensor::over_storage(placed.layout()?, 0, loan) };
    } else {
        let block = device.obtain(memory, bytes)?;
        (block.address, Owner::boxed(Loan { device, block, maker: None }))
    };
    // SAFETY: the owner keeps the block.
    unsafe { Tensor::wrap(compact_at(prototype, address).layout()?, 0, || owner) }
}
