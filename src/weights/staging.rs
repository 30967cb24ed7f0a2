//! Moves tensors of any strides and devices from and to the host, through two bounded buffers.

use super::ALIGNMENT;
use crate::abi::{DLDevice, TenonSlice, device_type};
use crate::device::{self, Access, Device, Event, Stream};
use crate::env;
use crate::error::Result;
use crate::object::{Owner, Ref};
use crate::tensor::{BYTE, Description, HOST, Tensor, TensorObj, is_host_memory};
use std::mem::MaybeUninit;

/// There are two buffers of this size: the file is read into one while the other is uploaded.
const BUFFER_BYTES: usize = 16 << 20;

/// Waits for the work that a caller has queued on its tensor, and gives a stream that can copy it.
/// That is the environment's stream for a GPU's memory, and one of the CPU's for the host's.
/// `access` is what that copy will do to the tensor.
pub(super) fn stream_after_work_on(tensor: &TensorObj, access: Access) -> Result<Ref<Stream>> {
    device::use_on_host(tensor, access)?;
    let device = match tensor.device.device_type {
        device_type::CUDA_MANAGED => DLDevice { device_type: device_type::CUDA, ..tensor.device },
        _ if is_host_memory(tensor.device) => return Stream::create(Device::get(HOST)?),
        _ => tensor.device,
    };
    let native = env::stream::get(device);
    // SAFETY: the environment's stream stays valid while it is set, which outlasts a read or a save.
    let stream = unsafe { Stream::wrap(Device::get(device)?, native, Owner::nothing) }?;
    stream.synchronize()?;
    Ok(stream)
}

struct PinnedBuffer {
    memory: Tensor,
    /// Recorded after the copies that read it.
    is_free: Ref<Event>,
}

pub(super) struct Staging {
    stream: Ref<Stream>,
    filling: PinnedBuffer,
    /// Queued copies may still be reading this one.
    other: PinnedBuffer,
    /// The size of each buffer.
    capacity: usize,
    /// How much of `filling` is taken.
    used: usize,
}

impl Staging {
    /// `bytes` is the most that will be in flight.
    pub(super) fn new(stream: Ref<Stream>, bytes: usize) -> Result<Self> {
        let device = stream.device_id();
        // There are few sizes, so that the next read finds these buffers in the cache.
        let capacity = bytes.clamp(ALIGNMENT, BUFFER_BYTES).next_power_of_two();
        let buffer = || -> Result<PinnedBuffer> {
            let shape = [capacity as i64];
            let memory = device::empty_pinned(Description::new(device, BYTE, &shape).layout()?)?;
            assert!(is_host_memory(memory.device), "every back end has pinned memory");
            Ok(PinnedBuffer { memory, is_free: Event::create(Device::get(device)?)? })
        };
        Ok(Self { filling: buffer()?, other: buffer()?, stream, capacity, used: 0 })
    }

    /// Queues the filling of a tensor. `read(at, buffer)` gives its row-major bytes from `at` on.
    pub(super) fn upload(
        &mut self,
        tensor: &TensorObj,
        mut read: impl FnMut(usize, &mut [MaybeUninit<u8>]) -> Result<()>,
    ) -> Result<()> {
        let mut at = 0;
        for_each_piece(tensor, self.capacity, &mut |piece| {
            let count = piece.layout()?.compact_bytes()?;
            if self.used + count > self.capacity {
                self.filling.is_free.record_on(&self.stream)?;
                std::mem::swap(&mut self.filling, &mut self.other);
                self.filling.is_free.synchronize()?;
                self.used = 0;
            }
            let staged = self.room_for(piece)?;
            // SAFETY: this part of the buffer is host memory that no queued copy reads.
            let buffer = unsafe { std::slice::from_raw_parts_mut(staged.data.cast(), count) };
            read(at, buffer)?;
            self.used += count.next_multiple_of(ALIGNMENT);
            at += count;
            self.stream.copy(&staged, piece)
        })
    }

    pub(super) fn finish(self) -> Result<()> {
        self.stream.synchronize()
    }

    /// Gives `write` the elements in row-major order, a piece at a time.
    pub(super) fn download(
        &self,
        tensor: &TensorObj,
        mut write: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        for_each_piece(tensor, self.capacity, &mut |piece| {
            let staged = self.room_for(piece)?;
            self.stream.copy(piece, &staged)?;
            self.stream.synchronize()?;
            write(on_cpu(&staged)?.host_bytes("save")?)
        })
    }

    /// A compact tensor like `piece`, at the start of the free part of `filling`.
    fn room_for(&self, piece: &TensorObj) -> Result<Tensor> {
        let memory = &self.filling.memory;
        let placed = Description::new(memory.device, piece.dtype, piece.layout()?.shape);
        let placed = placed.at(memory.data.wrapping_byte_add(self.used), 0);
        let layout = placed.layout()?;
        assert!(self.used + layout.compact_bytes()? <= self.capacity);
        // SAFETY: it is inside the buffer, as was just checked.
        unsafe { memory.view(layout) }
    }
}

/// Cuts a tensor, in row-major order, into views of at most `limit` bytes, which is at least 1.
fn for_each_piece(
    tensor: &TensorObj,
    limit: usize,
    visit: &mut impl FnMut(&TensorObj) -> Result<()>,
) -> Result<()> {
    let bytes = tensor.layout()?.compact_bytes()?;
    if bytes == 0 {
        return Ok(());
    }
    // As bytes, packed elements can be cut anywhere.
    let is_contiguous = tensor.layout()?.is_contiguous();
    let rows = if is_contiguous { bytes_on(tensor.device, tensor)? } else { tensor.to_owned() };
    if bytes <= limit {
        return visit(&rows);
    }
    let count = rows.layout()?.shape[0];
    let rows_in_a_piece = limit / bytes.div_ceil(count as usize);
    if rows_in_a_piece == 0 {
        // Even one row is too large.
        for row in 0..count {
            for_each_piece(&*rows.select(0, row)?, limit, visit)?;
        }
        return Ok(());
    }
    for start in (0..count).step_by(rows_in_a_piece) {
        let stop = count.min(start + rows_in_a_piece as i64);
        visit(&*rows.slice(TenonSlice { axis: 0, start, stop, step: 1 })?)?;
    }
    Ok(())
}

/// The bytes of a compact tensor in any kind of host memory, as a tensor on the CPU.
pub(super) fn on_cpu(tensor: &TensorObj) -> Result<Tensor> {
    assert!(is_host_memory(tensor.device));
    bytes_on(HOST, tensor)
}

/// A compact tensor's bytes, as a tensor on `device`: its own, or the CPU if it is in host memory.
fn bytes_on(device: DLDevice, tensor: &TensorObj) -> Result<Tensor> {
    let layout = tensor.layout()?;
    assert!(layout.is_contiguous());
    let shape = [layout.compact_bytes()? as i64];
    let bytes = Description::new(device, BYTE, &shape).at(tensor.data, tensor.byte_offset);
    // SAFETY: a compact tensor has exactly these bytes, and that device can reach them.
    unsafe { tensor.view(bytes.layout()?) }
}
