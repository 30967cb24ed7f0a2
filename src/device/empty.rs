//! New tensors in Tenon's own memory.

use super::access::Access;
use super::allocation::{Allocation, Origin};
use super::allocator::{Pool, Request};
use super::backends::cpu;
use super::capture::{self, Recorder};
use super::device::Device;
use super::gpu_stream::GpuStream;
use super::hal::Memory;
use super::native::NativeStream;
use super::registry::{DeviceName, Registration};
use super::stream::Stream;
use super::thread::ActiveCall;
use crate::abi::DLDevice;
use crate::error::{Error, Result};
use crate::object::Owner;
use crate::tensor::{Description, Layout, Tensor};
use crate::trace;
use std::ops::Range;
use std::sync::Arc;

/// A compact tensor of the prototype's shape, dtype and device. Its memory is not cleared.
#[inline]
pub(crate) fn empty(prototype: Layout<'_>) -> Result<Tensor> {
    let tensor = empty_uncaptured(prototype)?;
    capture::keep(tensor.as_object(), None);
    Ok(tensor)
}

/// As `empty`, for Tenon's own use: no capture of this thread keeps it.
#[inline]
pub(super) fn empty_uncaptured(prototype: Layout<'_>) -> Result<Tensor> {
    let (device, memory) = locate(prototype.raw.device)?;
    plain(device, memory, prototype)
}

/// As `empty`, in host memory that the prototype's device can reach directly.
pub(crate) fn empty_pinned(prototype: Layout<'_>) -> Result<Tensor> {
    let (device, _) = locate(prototype.raw.device)?;
    let Some(device_type) = device.runtime().family.type_of(Memory::Pinned) else {
        return empty(prototype);
    };
    let pinned = prototype.description().on(DLDevice { device_type, device_id: 0 });
    let tensor = plain(device, Memory::Pinned, pinned.layout()?)?;
    capture::keep(tensor.as_object(), None);
    Ok(tensor)
}

/// As `empty`, for a kernel, whose work goes on the environment's stream.
#[inline]
pub(crate) fn empty_for_kernel(prototype: Layout<'_>) -> Result<Tensor> {
    let (device, memory) = locate(prototype.raw.device)?;
    if device.is_cpu() || prototype.elements == 0 {
        return empty(prototype);
    }
    device.with_environment_stream(|environment| {
        if !environment.handle.is_default() && environment.is_captured()? {
            return empty_for_captured_kernel(device, memory, prototype, &environment);
        }
        if memory == Memory::Device
            && let Some((call, stream)) = call_on(device, &environment)
        {
            return stream_ordered(device, &stream, Some(call), prototype);
        }
        empty(prototype)
    })
}

fn empty_for_captured_kernel(
    device: &'static Device,
    memory: Memory,
    prototype: Layout<'_>,
    stream: &NativeStream,
) -> Result<Tensor> {
    if memory == Memory::Device
        && let Some(recorder) = capture::recorder_of_native(stream)
    {
        let tensor = in_capture(device, &recorder, prototype)?;
        // A kernel writes what it allocates, so a later read brings in no contents from outside.
        if ActiveCall::current().is_some()
            && let Some(allocation) = recorder.memory.temporary_of(&tensor)
        {
            recorder.memory.note_use(&allocation, Access::Write);
        }
        return Ok(tensor);
    }
    if !capture::is_own(stream) {
        return Err(Error::runtime(
            "the default allocator cannot be used during the host's own capture, since Tenon \
             cannot tell how long that graph lives; set the host's allocator, or allocate first",
        ));
    }
    let tensor = plain(device, memory, prototype)?;
    capture::keep(tensor.as_object(), Some(stream));
    Ok(tensor)
}

/// This thread's innermost call and its stream, if that is still the environment's.
fn call_on(device: &Device, environment: &NativeStream) -> Option<(ActiveCall, Arc<GpuStream>)> {
    let call = ActiveCall::current()?;
    let stream = device.find_stream(call.stream)?;
    stream.native.is_same(environment).then_some((call, stream))
}

impl Stream {
    /// A compact tensor in this stream's order. The prototype is on the stream's device.
    pub(crate) fn empty(&self, prototype: Layout<'_>) -> Result<Tensor> {
        let place = prototype.raw.device;
        let is_here = match Device::accelerator_at(place) {
            Ok(Some(gpu)) => std::ptr::eq(gpu, self.device),
            _ => place.device_type == self.device.id.device_type && self.device.is_cpu(),
        };
        if !is_here {
            return Err(self.wrong_device(place, "prototype"));
        }
        let _in_use = self.hold_off_captures();
        let recorder = self.recorder()?;
        if prototype.elements == 0 {
            return empty(prototype);
        }
        if let Some(recorder) = recorder {
            return in_capture(self.device, &recorder, prototype);
        }
        let Some(gpu) = self.state.gpu() else { return empty(prototype) };
        if gpu.native.is_captured()? {
            return Err(Error::runtime(
                "cannot allocate on a stream during the host's own capture of it, since Tenon \
                 cannot tell how long that graph lives; allocate first",
            ));
        }
        stream_ordered(self.device, gpu, None, prototype)
    }
}

/// The device and the kind of memory that a DLPack device names.
#[inline]
fn locate(id: DLDevice) -> Result<(&'static Device, Memory)> {
    let Some((backend, memory)) = Registration::of_memory(id.device_type) else {
        let kind = id.device_type;
        return Err(Error::runtime(format!("no allocator is set for device type {kind}")));
    };
    if id.device_id < 0 {
        return Err(Error::value(format!("there is no device {}", DeviceName(id))));
    }
    // Frameworks number their CPUs, all of which share one memory.
    let device_id = if backend.family.capabilities.is_cpu { 0 } else { id.device_id };
    Ok((backend.device(device_id)?, memory))
}

/// A tensor in memory that has no stream's order.
#[inline]
fn plain(device: &'static Device, memory: Memory, prototype: Layout<'_>) -> Result<Tensor> {
    let bytes = prototype.compact_bytes()?.max(1);
    let (address, owner) = if prototype.elements == 0 {
        (0, Owner::nothing())
    } else if device.is_cpu() {
        let _span = allocation_span(device, bytes);
        cpu::allocate(bytes)?
    } else {
        device.trim_before_allocating()?;
        return tensor_over(plain_allocation(device, memory, bytes)?, prototype);
    };
    // SAFETY: the owner keeps the block, which has the prototype's size.
    unsafe { Tensor::wrap(compact_at(prototype, address).layout()?, 0, || owner) }
}

/// A pinned buffer for a stream's copy. It never waits for the device, and no capture keeps it.
pub(super) fn pinned_buffer(device: &'static Device, prototype: Layout<'_>) -> Result<Tensor> {
    let allocation = plain_allocation(device, Memory::Pinned, prototype.compact_bytes()?)?;
    tensor_over(allocation, prototype.description().on(Device::host().id).layout()?)
}

pub(super) fn plain_allocation(
    device: &'static Device,
    memory: Memory,
    bytes: usize,
) -> Result<Arc<Allocation>> {
    let pool = Pool::Plain(memory);
    let range = obtain(device, request(device, pool, bytes, None))?;
    Ok(Allocation::new(range, Origin::new(device, pool)))
}

/// `maker` is the call whose kernel asks for it.
fn stream_ordered(
    device: &'static Device,
    stream: &Arc<GpuStream>,
    maker: Option<ActiveCall>,
    prototype: Layout<'_>,
) -> Result<Tensor> {
    let pool = Pool::StreamOrdered;
    let request = request(device, pool, prototype.compact_bytes()?, Some(stream));
    let range = obtain(device, request)?;
    let allocation = Allocation::new(range, Origin::new(device, pool).made_by(maker));
    allocation.note_write_on(stream);
    tensor_over(allocation, prototype)
}

/// A tensor in the pool of the recorder's capture.
fn in_capture(device: &Device, recorder: &Recorder, prototype: Layout<'_>) -> Result<Tensor> {
    let Recorder { memory, branch } = recorder;
    let request = request(device, memory.pool.key(), prototype.compact_bytes()?, branch.as_ref());
    let range = obtain(device, Request { is_sharing: memory.is_sharing, ..request })?;
    let allocation = memory.adopt(range);
    if let Some(branch) = branch {
        allocation.note_write_on(branch);
    }
    tensor_over(allocation, prototype)
}

fn request<'a>(
    device: &Device,
    pool: Pool,
    bytes: usize,
    stream: Option<&'a Arc<GpuStream>>,
) -> Request<'a> {
    Request::new(pool, bytes.max(1) + device.runtime().capabilities.block_padding, stream)
}

fn obtain(device: &Device, request: Request) -> Result<Range<usize>> {
    let _span = allocation_span(device, request.bytes);
    device.obtain(request)
}

#[inline]
fn allocation_span(device: &Device, bytes: usize) -> impl Sized {
    trace::span("allocate", || format!("{bytes} bytes on {}", DeviceName(device.id)))
}

fn tensor_over(allocation: Arc<Allocation>, prototype: Layout<'_>) -> Result<Tensor> {
    assert!(prototype.compact_bytes()? <= allocation.range.len());
    let placed = compact_at(prototype, allocation.range.start);
    // SAFETY: the allocation keeps the block, which is large enough.
    unsafe { Tensor::over_storage(placed.layout()?, 0, allocation) }
}

#[inline]
fn compact_at(prototype: Layout<'_>, address: usize) -> Description<'_> {
    prototype.description().at(address as _, 0).with_strides(None)
}
