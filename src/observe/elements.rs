//! Reads and writes a tensor's memory, on any device.

use super::geometry::Geometry;
use crate::abi::{DLDataType, DLDevice, device_type, index};
use crate::device::{self, Probe};
use crate::error::{Error, Result};
use crate::object::Owner;
use crate::os::{self, Advice};
use crate::tensor::{BYTE, Description, Layout, Tensor, TensorObj, is_host_memory};
use crate::value::{AnyView, Value};
use std::borrow::Cow;
use std::marker::PhantomData;
use std::ops::Range;

pub(super) const HOST: DLDevice = DLDevice { device_type: device_type::CPU, device_id: 0 };

/// A tensor that is known to be valid. A `DLTensor*` is only if it is an argument: one inside a
/// container may have outlived what it pointed to.
pub(super) enum TensorRef<'a> {
    Bare(AnyView<'a>),
    /// Owned, since a call may take it out of its container.
    Object(Tensor),
}

impl<'a> TensorRef<'a> {
    pub(super) fn of_value(value: &Value) -> Option<Self> {
        let value = value.normalized()?;
        let tensor: &TensorObj = value.downcast()?;
        Some(Self::Object(tensor.to_owned()))
    }

    pub(super) fn of_argument(arg: AnyView<'a>) -> Option<Self> {
        let is_bare = arg.type_index() == index::DLTENSOR_PTR && arg.is_tensor();
        if is_bare { Some(Self::Bare(arg)) } else { Self::of_value(&arg) }
    }

    pub(super) fn view(&self) -> AnyView<'_> {
        match self {
            Self::Bare(view) => *view,
            Self::Object(tensor) => AnyView::from(&**tensor),
        }
    }

    pub(super) fn layout(&self) -> Result<Layout<'_>> {
        self.view().tensor_layout().unwrap_or_else(|| Err(self.view().unusable()))
    }

    /// A bare tensor has no flags.
    pub(super) fn is_read_only(&self) -> bool {
        matches!(self, Self::Object(tensor) if tensor.is_read_only())
    }

    pub(super) fn elements(&self) -> Result<Elements<'_>> {
        let layout = self.layout()?;
        let geometry = Geometry::of(layout)?;
        let raw = layout.raw;
        let first = raw.data.addr().checked_add(raw.byte_offset as usize);
        let start = first.and_then(|first| first.checked_sub(geometry.first));
        let start = match start.filter(|&start| start.checked_add(geometry.size).is_some()) {
            _ if geometry.size == 0 => 0,
            Some(start @ 1..) if !raw.data.is_null() => start,
            _ => return Err(Error::value("its data is NULL, or at an impossible address")),
        };
        let memory = Memory { device: raw.device, start, size: geometry.size, _kept: PhantomData };
        Ok(Elements { layout, geometry, memory })
    }
}

pub(super) struct Elements<'a> {
    pub(super) layout: Layout<'a>,
    pub(super) geometry: Geometry,
    /// From the lowest element to the highest.
    pub(super) memory: Memory<'a>,
}

/// Bytes of one allocation, which lasts for `'a`.
#[derive(Clone, Copy)]
pub(super) struct Memory<'a> {
    device: DLDevice,
    start: usize,
    size: usize,
    _kept: PhantomData<&'a ()>,
}

impl<'a> Memory<'a> {
    pub(super) fn device(self) -> DLDevice {
        self.device
    }

    pub(super) fn start(self) -> usize {
        self.start
    }

    pub(super) fn size(self) -> usize {
        self.size
    }

    pub(super) fn end(self) -> usize {
        self.start + self.size
    }

    pub(super) fn part(self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.size);
        Self { start: self.start + range.start, size: range.len(), ..self }
    }

    pub(super) fn overlaps(self, other: Memory<'_>) -> bool {
        self.device == other.device && self.start < other.end() && other.start < self.end()
    }

    pub(super) fn contains(self, other: Memory<'_>) -> bool {
        self.overlaps(other) && self.start <= other.start && other.end() <= self.end()
    }

    /// These bytes as a compact tensor of the same size.
    ///
    /// # Safety
    /// The tensor is not used after `'a`.
    pub(super) unsafe fn as_tensor(self, dtype: DLDataType, shape: &[i64]) -> Result<Tensor> {
        let description = Description::new(self.device, dtype, shape).at(self.start as _, 0);
        let layout = description.layout()?;
        assert_eq!(layout.compact_bytes()?, self.size);
        // SAFETY: the layout covers exactly this memory, which outlasts the tensor's use.
        unsafe { Tensor::wrap(layout, 0, Owner::nothing) }
    }

    /// Finds host memory that is unmapped, or reserved and not yet committed, which a kernel may be
    /// given and never read. Only the last page is probed, so this costs one system call.
    fn require_readable_end(self) -> Result<()> {
        if self.size == 0 || self.device.device_type != device_type::CPU {
            return Ok(());
        }
        let populates = |range| os::advise(range, Advice::PopulateRead);
        // Linux before 5.14 refuses the advice even for no bytes, and then cannot tell.
        if populates(self.end() - 1..self.end()) || !populates(0..0) {
            return Ok(());
        }
        Err(Error::value("some of its memory cannot be read"))
    }

    /// Finds a dangling pointer to host memory, so that any crash is the kernel's own.
    pub(super) fn require_readable(self) -> Result<()> {
        if self.size == 0 || self.device.device_type != device_type::CPU {
            return Ok(());
        }
        if !os::is_mapped(self.start..self.end()) {
            return Err(Error::value("some of its memory is not mapped"));
        }
        self.require_readable_end()
    }

    /// Host memory in place, or a copy of a device's.
    ///
    /// # Safety
    /// Nothing writes the memory while the result lives: no caller's function runs meanwhile.
    pub(super) unsafe fn bytes(self) -> Result<Cow<'a, [u8]>> {
        if self.size == 0 || !is_host_memory(self.device) {
            return self.to_vec().map(Cow::Owned);
        }
        self.require_readable_end()?;
        // SAFETY: the memory lasts for `'a`, and is not written, as this function requires.
        Ok(unsafe { std::slice::from_raw_parts(self.start as _, self.size) }.into())
    }

    pub(super) fn to_vec(self) -> Result<Vec<u8>> {
        self.require_readable_end()?;
        let mut copy = Vec::new();
        copy.try_reserve_exact(self.size)?;
        copy.resize(self.size, 0);
        if self.size == 0 {
            return Ok(copy);
        }
        if is_host_memory(self.device) {
            // SAFETY: both have `size` bytes.
            unsafe { copy.as_mut_ptr().copy_from_nonoverlapping(self.start as _, self.size) };
        } else {
            // SAFETY: the device has these bytes, and the probe is dropped at once.
            unsafe { Probe::new(self.device)?.read(self.start, &mut copy) }?;
        }
        Ok(copy)
    }

    /// # Safety
    /// The memory is writable, and no reference to it is alive.
    unsafe fn write(self, bytes: &[u8]) -> Result<()> {
        assert_eq!(bytes.len(), self.size);
        if is_host_memory(self.device) {
            // SAFETY: both have `size` bytes, and the target may be written.
            unsafe { bytes.as_ptr().copy_to_nonoverlapping(self.start as _, self.size) };
            return Ok(());
        }
        // SAFETY: the device has these bytes, and the probe is dropped at once.
        unsafe { Probe::new(self.device)?.write(self.start, bytes) }
    }

    /// Writes where `new` differs from `old`, since other threads may be writing other parts. On
    /// a device, that is everything from the first difference to the last.
    ///
    /// # Safety
    /// What differs is writable, and no reference to the memory is alive.
    pub(super) unsafe fn write_changes(self, old: &[u8], new: &[u8]) -> Result<()> {
        assert_eq!(new.len(), self.size);
        let Some(changed) = differing(old, new) else { return Ok(()) };
        if !is_host_memory(self.device) {
            // SAFETY: a device's memory is all writable.
            return unsafe { self.part(changed.clone()).write(&new[changed]) };
        }
        for at in changed.filter(|&at| old[at] != new[at]) {
            // SAFETY: the byte is in this memory, and is writable, as this function requires.
            unsafe { ((self.start + at) as *mut u8).write(new[at]) };
        }
        Ok(())
    }
}

/// From the first byte in which two slices of one length differ to the last.
pub(super) fn differing(old: &[u8], new: &[u8]) -> Option<Range<usize>> {
    // Whole pieces are compared first, since `memcmp` is much the faster.
    const PIECE: usize = 256;
    let pieces = || old.chunks(PIECE).zip(new.chunks(PIECE));
    let start = PIECE * pieces().position(|(old, new)| old != new)?;
    let end = PIECE * (pieces().rposition(|(old, new)| old != new)? + 1);
    let mut changed = (start..end.min(old.len())).filter(|&at| old[at] != new[at]);
    let first = changed.next()?;
    Some(first..changed.next_back().unwrap_or(first) + 1)
}

/// Memory that some tensors share, and which of them they are.
pub(super) struct Block<'a> {
    pub(super) memory: Memory<'a>,
    /// Positions in the list that was given, in order of address.
    pub(super) members: Vec<usize>,
}

/// Joins the spans that overlap, so that a copy of each block keeps the tensors' aliasing. An empty
/// span is in no block.
pub(super) fn blocks<'a>(spans: impl Iterator<Item = Memory<'a>>) -> Vec<Block<'a>> {
    let mut spans: Vec<_> = spans.enumerate().filter(|(_, span)| span.size > 0).collect();
    spans.sort_by_key(|(_, span)| (span.device.device_type, span.device.device_id, span.start));
    let mut blocks: Vec<Block<'a>> = Vec::new();
    for (position, span) in spans {
        match blocks.last_mut().filter(|last| last.memory.overlaps(span)) {
            Some(last) => {
                last.memory.size = last.memory.size.max(span.end() - last.memory.start);
                last.members.push(position);
            }
            None => blocks.push(Block { memory: span, members: vec![position] }),
        }
    }
    blocks
}

/// New memory on any device.
pub(super) struct Buffer {
    tensor: Tensor,
    size: usize,
}

impl Buffer {
    pub(super) fn new(device: DLDevice, size: usize) -> Result<Self> {
        let shape = [i64::try_from(size).map_err(|_| Error::no_memory("a copy of a tensor"))?];
        let tensor = device::empty(Description::new(device, BYTE, &shape).layout()?)?;
        Ok(Self { tensor, size })
    }

    pub(super) fn memory(&self) -> Memory<'_> {
        let start = self.tensor.data.addr() + self.tensor.byte_offset as usize;
        Memory { device: self.tensor.device, start, size: self.size, _kept: PhantomData }
    }

    /// The first offset whose address is congruent to `address`, modulo a power of two.
    pub(super) fn offset_like(&self, address: usize, alignment: usize) -> usize {
        address.wrapping_sub(self.memory().start) % alignment
    }

    pub(super) fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<()> {
        // SAFETY: the memory is writable, and any reference to it would borrow `self`.
        unsafe { self.memory().part(offset..offset + bytes.len()).write(bytes) }
    }

    /// What keeps the memory for a tensor that lies in it.
    pub(super) fn owner(&self) -> Owner {
        Owner::of(self.tensor.clone().into_object())
    }

    pub(super) fn is_shared(&self) -> bool {
        !self.tensor.as_object().is_unique()
    }
}
