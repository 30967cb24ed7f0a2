//! Reads and writes ranges of memory on any device.

use super::geometry::Geometry;
use crate::abi::{DLDevice, device_type};
use crate::device::{self, Probe};
use crate::error::{Error, Result};
use crate::object::Owner;
use crate::os::{self, Advice};
use crate::tensor::{BYTE, Description, Layout, Tensor, is_host_memory};
use std::borrow::Cow;
use std::marker::PhantomData;
use std::ops::Range;

/// A range of bytes that stays allocated for `'a`.
#[derive(Clone, Copy)]
pub(super) struct Memory<'a> {
    device: DLDevice,
    start: usize,
    size: usize,
    _allocation: PhantomData<&'a ()>,
}

impl<'a> Memory<'a> {
    /// # Safety
    /// The device has `size` bytes at `start` for `'a`.
    pub(super) unsafe fn new(device: DLDevice, start: usize, size: usize) -> Self {
        Self { device, start, size, _allocation: PhantomData }
    }

    pub(super) fn device(self) -> DLDevice {
        self.device
    }

    pub(super) fn start(self) -> usize {
        self.start
    }

    pub(super) fn size(self) -> usize {
        self.size
    }

    fn end(self) -> usize {
        self.start + self.size
    }

    /// # Panics
    /// If the range of offsets leaves this memory.
    pub(super) fn part(self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.size);
        Self { start: self.start + range.start, size: range.len(), ..self }
    }

    /// The offset of `part`, which lies in this memory.
    pub(super) fn offset_of(self, part: Memory<'_>) -> usize {
        part.start - self.start
    }

    pub(super) fn overlaps(self, other: Memory<'_>) -> bool {
        self.device == other.device && self.start < other.end() && other.start < self.end()
    }

    pub(super) fn contains(self, other: Memory<'_>) -> bool {
        self.overlaps(other) && self.start <= other.start && other.end() <= self.end()
    }

    /// A tensor like `prototype`, whose lowest element is `offset` bytes into this memory. It is an
    /// error if any element would be outside.
    ///
    /// # Safety
    /// `owner` keeps the memory, or the tensor is not used after `'a`.
    pub(super) unsafe fn tensor_at(
        self,
        offset: usize,
        prototype: Layout<'_>,
        flags: u64,
        owner: Owner,
    ) -> Result<Tensor> {
        let geometry = Geometry::of(prototype)?;
        let fits = offset.checked_add(geometry.size).is_some_and(|end| end <= self.size);
        if !fits || prototype.raw.device != self.device {
            return Err(Error::value("a tensor is outside its block"));
        }
        let byte_offset = prototype.raw.byte_offset;
        let first = self.start + offset + geometry.first;
        let data = first.wrapping_sub(byte_offset as usize);
        let description = prototype.description().at(data as _, byte_offset);
        // SAFETY: every element is in this memory, which outlasts the tensor's use.
        unsafe { Tensor::wrap(description.layout()?, flags, || owner) }
    }

    /// Refuses a dangling pointer to host memory, so that any crash is the kernel's own.
    pub(super) fn require_readable(self) -> Result<()> {
        if self.can_be_probed() && !os::is_mapped(self.start..self.end()) {
            return Err(Error::value("some of its memory is not mapped"));
        }
        self.require_readable_end()
    }

    /// Refuses host memory that is reserved and not yet committed, which a kernel may be given and
    /// never read. Only the last page is probed, so this costs one system call.
    fn require_readable_end(self) -> Result<()> {
        if !self.can_be_probed() {
            return Ok(());
        }
        let can_read = |range| os::advise(range, Advice::PopulateRead);
        // Linux before 5.14 refuses the advice even for an empty range, and so cannot tell.
        if can_read(self.end() - 1..self.end()) || !can_read(0..0) {
            return Ok(());
        }
        Err(Error::value("some of its memory cannot be read"))
    }

    fn can_be_probed(self) -> bool {
        self.size > 0 && self.device.device_type == device_type::CPU
    }

    /// Borrows host memory in place, and copies a device's.
    ///
    /// # Safety
    /// Nothing writes the memory while the result lives, so no caller's function runs meanwhile.
    pub(super) unsafe fn bytes(self) -> Result<Cow<'a, [u8]>> {
        if self.size == 0 || !is_host_memory(self.device) {
            return self.to_vec().map(Cow::Owned);
        }
        self.require_readable_end()?;
        // SAFETY: the memory lasts for `'a`, and is not written, as this function requires.
        Ok(Cow::Borrowed(unsafe { std::slice::from_raw_parts(self.start as _, self.size) }))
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
            // SAFETY: both have `size` bytes, and `copy` is a new allocation.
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
            // SAFETY: both have `size` bytes, and the target is writable and not borrowed.
            unsafe { bytes.as_ptr().copy_to_nonoverlapping(self.start as _, self.size) };
            return Ok(());
        }
        // SAFETY: the device has these bytes, and the probe is dropped at once.
        unsafe { Probe::new(self.device)?.write(self.start, bytes) }
    }

    /// Writes only where `new` differs from `old`, since other threads may be writing other parts.
    /// On a device, that is everything from the first difference to the last.
    ///
    /// # Safety
    /// The bytes that differ are writable, and no reference to the memory is alive.
    pub(super) unsafe fn write_changes(self, old: &[u8], new: &[u8]) -> Result<()> {
        assert_eq!(new.len(), self.size);
        let Some(changed) = differing(old, new) else { return Ok(()) };
        if !is_host_memory(self.device) {
            // SAFETY: a device's memory is all writable, and is never borrowed.
            return unsafe { self.part(changed.clone()).write(&new[changed]) };
        }
        for at in changed.filter(|&at| old[at] != new[at]) {
            // SAFETY: the byte is in this memory, and is writable, as this function requires.
            unsafe { ((self.start + at) as *mut u8).write(new[at]) };
        }
        Ok(())
    }
}

/// A tensor like `prototype`, whose elements must take no bytes. Its data is NULL.
pub(super) fn tensor_without_bytes(prototype: Layout<'_>, flags: u64) -> Result<Tensor> {
    assert_eq!(Geometry::of(prototype)?.size, 0);
    let description = prototype.description().at(std::ptr::null_mut(), prototype.raw.byte_offset);
    // SAFETY: the tensor describes no memory.
    unsafe { Tensor::wrap(description.layout()?, flags, Owner::nothing) }
}

/// The range from the first byte in which two slices of one length differ to the last.
pub(super) fn differing(old: &[u8], new: &[u8]) -> Option<Range<usize>> {
    // Whole chunks are compared first, since `memcmp` is much faster than a loop.
    const CHUNK: usize = 256;
    let chunks = || old.chunks(CHUNK).zip(new.chunks(CHUNK));
    let first_chunk = chunks().position(|(old, new)| old != new)?;
    let last_chunk = chunks().rposition(|(old, new)| old != new)?;
    let end = usize::min(CHUNK * (last_chunk + 1), old.len());
    let mut changed = (CHUNK * first_chunk..end).filter(|&at| old[at] != new[at]);
    let first = changed.next()?;
    let last = changed.next_back().unwrap_or(first);
    Some(first..last + 1)
}

/// Tensors that overlap. One copy of `memory` keeps their aliasing.
pub(super) struct AliasGroup<'a, T> {
    /// Covers every member.
    pub(super) memory: Memory<'a>,
    /// At least one, in order of address.
    pub(super) members: Vec<T>,
}

/// Groups the items whose memory overlaps, and leaves out those that have none.
pub(super) fn alias_groups<'a, T>(
    mut items: Vec<T>,
    memory_of: impl Fn(&T) -> Memory<'a>,
) -> Vec<AliasGroup<'a, T>> {
    items.retain(|item| memory_of(item).size > 0);
    items.sort_by_key(|item| {
        let Memory { device, start, .. } = memory_of(item);
        (device.device_type, device.device_id, start)
    });
    let mut groups: Vec<AliasGroup<'a, T>> = Vec::new();
    for item in items {
        let memory = memory_of(&item);
        match groups.last_mut() {
            Some(group) if group.memory.overlaps(memory) => {
                group.memory.size = group.memory.size.max(memory.end() - group.memory.start);
                group.members.push(item);
            }
            _ => groups.push(AliasGroup { memory, members: vec![item] }),
        }
    }
    groups
}

/// New memory on any device.
pub(super) struct Buffer {
    tensor: Tensor,
    size: usize,
}

impl Buffer {
    pub(super) fn new(device: DLDevice, size: usize) -> Result<Self> {
        let extent = i64::try_from(size).map_err(|_| Error::no_memory("a copy of a tensor"))?;
        let tensor = device::empty(Description::new(device, BYTE, &[extent]).layout()?)?;
        Ok(Self { tensor, size })
    }

    pub(super) fn memory(&self) -> Memory<'_> {
        let start = self.tensor.data.addr() + self.tensor.byte_offset as usize;
        Memory { device: self.tensor.device, start, size: self.size, _allocation: PhantomData }
    }

    /// The first offset whose address is congruent to `address`, modulo a power of two.
    pub(super) fn offset_aligned_like(&self, address: usize, alignment: usize) -> usize {
        address.wrapping_sub(self.memory().start) % alignment
    }

    pub(super) fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<()> {
        let target = self.memory().part(offset..offset + bytes.len());
        // SAFETY: the memory is writable, and a reference from `Memory::bytes` would borrow `self`.
        unsafe { target.write(bytes) }
    }

    /// A tensor like `prototype` that keeps the buffer. Its lowest element is at `range.start`, and
    /// it is an error if any is outside `range`.
    pub(super) fn tensor_in(
        &self,
        range: Range<usize>,
        prototype: Layout<'_>,
        flags: u64,
    ) -> Result<Tensor> {
        let owner = Owner::of(self.tensor.clone().into_object());
        // SAFETY: the owner keeps the memory.
        unsafe { self.memory().part(range).tensor_at(0, prototype, flags, owner) }
    }

    /// True while a tensor from `tensor_in` is alive.
    pub(super) fn is_shared(&self) -> bool {
        !self.tensor.as_object().is_unique()
    }
}
