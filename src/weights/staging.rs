//! Moves a device's tensors from and to the host through a bounded amount of pinned memory.

use super::host::CPU;
use crate::abi::{DLDataType, DLDevice, device_type};
use crate::device::{self, Device, Event, Stream};
use crate::env;
use crate::error::Result;
use crate::object::{Owner, Ref};
use crate::tensor::{Description, Tensor, TensorObj};
use std::mem::MaybeUninit;

/// There are two buffers of this size: the file is read into one while the other is uploaded.
const BUFFER_BYTES: usize = 16 << 20;
const BYTE: DLDataType = DLDataType { code: 1, bits: 8, lanes: 1 };

/// Whether the host can read and write memory there.
pub(super) fn is_host_memory(place: DLDevice) -> bool {
    use device_type::*;
    matches!(place.device_type, CPU | CUDA_HOST | CUDA_MANAGED | ROCM_HOST)
}

/// The environment's stream for a device, once the work that is queued on it has finished.
pub(super) fn synchronized_env_stream(place: DLDevice) -> Result<Ref<Stream>> {
    // SAFETY: the environment's stream stays valid while it is set, which outlasts a save.
    let stream =
        unsafe { Stream::wrap(Device::get(place)?, env::stream::get(place), Owner::nothing) }?;
    stream.synchronize()?;
    Ok(stream)
}

struct Buffer {
    memory: Tensor,
    /// Recorded after the copies that read it.
    is_free: Ref<Event>,
}

pub(super) struct Staging {
    stream: Ref<Stream>,
    /// The first is being filled.
    buffers: [Buffer; 2],
    capacity: usize,
    used: usize,
}

impl Staging {
    /// On a stream of its own, which waits for no other work. `bytes` is the total to come.
    pub(super) fn for_uploads(place: DLDevice, bytes: usize) -> Result<Self> {
        Self::new(Stream::create(Device::get(place)?)?, bytes)
    }

    /// On the environment's stream, and so after the kernels that the caller has queued there.
    pub(super) fn for_downloads(place: DLDevice, bytes: usize) -> Result<Self> {
        Self::new(synchronized_env_stream(place)?, bytes)
    }

    fn new(stream: Ref<Stream>, bytes: usize) -> Result<Self> {
        let (place, capacity) = (stream.device_id(), bytes.clamp(1, BUFFER_BYTES));
        let buffer = || -> Result<Buffer> {
            let memory =
                device::empty_pinned(Description::new(place, BYTE, &[capacity as i64]).layout()?)?;
            assert!(is_host_memory(memory.device), "every back end has pinned memory");
            Ok(Buffer { memory, is_free: Event::create(Device::get(place)?)? })
        };
        Ok(Self { buffers: [buffer()?, buffer()?], stream, capacity, used: 0 })
    }

    /// Queues the filling of a compact tensor. `read(at, buffer)` gives its bytes from `at` on.
    pub(super) fn upload(
        &mut self,
        tensor: &TensorObj,
        mut read: impl FnMut(usize, &mut [MaybeUninit<u8>]) -> Result<()>,
    ) -> Result<()> {
        let (total, mut at) = (tensor.layout()?.compact_bytes()?, 0);
        while at < total {
            if self.used == self.capacity {
                self.buffers[0].is_free.record_on(&self.stream)?;
                self.buffers.swap(0, 1);
                self.buffers[0].is_free.synchronize()?;
                self.used = 0;
            }
            let (count, memory) =
                ((total - at).min(self.capacity - self.used), &self.buffers[0].memory);
            // SAFETY: this part of the buffer is host memory that no queued copy reads.
            read(at, unsafe {
                std::slice::from_raw_parts_mut(memory.data.byte_add(self.used).cast(), count)
            })?;
            self.stream
                .copy(&*bytes_of(memory, self.used, count)?, &*bytes_of(tensor, at, count)?)?;
            (at, self.used) = (at + count, self.used + count);
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Result<()> {
        self.stream.synchronize()
    }

    /// Gives `write` the elements in row-major order, a part at a time.
    pub(super) fn download(
        &self,
        tensor: &TensorObj,
        mut write: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let layout = tensor.layout()?;
        if !layout.is_contiguous() {
            return write(compact_copy(&self.stream, tensor)?.host_bytes("save")?);
        }
        let (total, memory) = (layout.compact_bytes()?, &self.buffers[0].memory);
        for at in (0..total).step_by(self.capacity) {
            let count = (total - at).min(self.capacity);
            self.stream.copy(&*bytes_of(tensor, at, count)?, &*bytes_of(memory, 0, count)?)?;
            self.stream.synchronize()?;
            write(host_view(memory, count)?.host_bytes("save")?)?;
        }
        Ok(())
    }
}

/// A compact copy on the CPU, which is complete on return.
pub(super) fn compact_copy(stream: &Stream, tensor: &TensorObj) -> Result<Tensor> {
    let copy =
        device::empty(Description::new(CPU, tensor.dtype, tensor.layout()?.shape).layout()?)?;
    stream.copy(tensor, &copy)?;
    stream.synchronize()?;
    Ok(copy)
}

/// `count` bytes of a compact tensor, from byte `at`.
fn bytes_of(tensor: &TensorObj, at: usize, count: usize) -> Result<Tensor> {
    bytes_on(tensor.device, tensor, at, count)
}

/// The first `count` bytes of a compact tensor in any kind of host memory, as a tensor on the CPU.
pub(super) fn host_view(tensor: &TensorObj, count: usize) -> Result<Tensor> {
    bytes_on(CPU, tensor, 0, count)
}

fn bytes_on(device: DLDevice, tensor: &TensorObj, at: usize, count: usize) -> Result<Tensor> {
    let (whole, shape) = (tensor.layout()?, [count as i64]);
    assert!(whole.is_contiguous() && at + count <= whole.compact_bytes()?);
    assert!(device == tensor.device || device == CPU && is_host_memory(tensor.device));
    let part =
        Description::new(device, BYTE, &shape).at(tensor.data, tensor.byte_offset + at as u64);
    // SAFETY: the range is inside the tensor, and that device can reach it.
    unsafe { tensor.view(part.layout()?) }
}
