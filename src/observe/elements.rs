//! Reads a tensor's memory, on any device.

use super::geometry::Geometry;
use crate::abi::{DLDataType, DLDevice, device_type};
use crate::device::Probe;
use crate::error::{Error, Result};
use crate::object::Owner;
use crate::os::{self, Advice};
use crate::tensor::{Description, Layout, Tensor};
use crate::value::{AnyView, Value};
use std::borrow::Cow;
use std::marker::PhantomData;

pub(super) const HOST: DLDevice = DLDevice { device_type: device_type::CPU, device_id: 0 };

/// Every value that this module is given is part of a call in progress, or of a decoded dump.
#[inline]
pub(super) fn view_of(value: &Value) -> AnyView<'_> {
    // SAFETY: a call's `DLTensor*` is valid until it returns, and a dump decodes to Tensor objects.
    unsafe { value.view() }
}

/// `None` if the value is no tensor.
#[inline]
pub(super) fn layout_of(value: &Value) -> Option<Result<Layout<'_>>> {
    view_of(value).tensor_layout()
}

pub(super) fn is_host_memory(device: DLDevice) -> bool {
    use device_type::*;
    matches!(device.device_type, CPU | CUDA_HOST | CUDA_MANAGED | ROCM_HOST)
}

/// Bytes that the tensors borrowed for `'a` lie in.
#[derive(Clone, Copy)]
pub(super) struct Memory<'a> {
    device: DLDevice,
    start: usize,
    size: usize,
    tensors: PhantomData<&'a Value>,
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

    /// These bytes as a compact tensor of the same size. Like `self`, it is for one call's use.
    pub(super) fn as_tensor(self, dtype: DLDataType, shape: &[i64]) -> Result<Tensor> {
        let description = Description::new(self.device, dtype, shape).at(self.start as _, 0);
        let layout = description.layout()?;
        assert_eq!(layout.compact_bytes()?, self.size);
        // SAFETY: the layout covers exactly this memory, and a dump is written during its call.
        unsafe { Tensor::wrap(layout, 0, Owner::nothing) }
    }

    /// The two as one, if they overlap.
    pub(super) fn union(self, other: Self) -> Option<Self> {
        let ends = [self.start + self.size, other.start + other.size];
        let (start, end) = (self.start.min(other.start), ends[0].max(ends[1]));
        let overlaps = self.device == other.device && self.start < ends[1] && other.start < ends[0];
        overlaps.then_some(Self { start, size: end - start, ..self })
    }

    /// Finds host memory that is unmapped, or reserved and not yet committed, which a kernel may be
    /// given and never read. Only the last page is probed, so this costs one system call.
    fn require_readable_end(self) -> Result<()> {
        if self.size == 0 || self.device.device_type != device_type::CPU {
            return Ok(());
        }
        let (end, populates) =
            (self.start + self.size, |range| os::advise(range, Advice::PopulateRead));
        // Linux before 5.14 refuses the advice even for no bytes, and then cannot tell.
        if populates(end - 1..end) || !populates(0..0) {
            return Ok(());
        }
        Err(Error::value("some of its memory cannot be read"))
    }

    /// Finds a dangling pointer to host memory, so that any crash is the kernel's own. This is for
    /// a caller that reads the memory by other means than `read`.
    pub(super) fn require_readable(self) -> Result<()> {
        if self.size == 0 || self.device.device_type != device_type::CPU {
            return Ok(());
        }
        if !os::is_mapped(self.start..self.start + self.size) {
            return Err(Error::value("some of its memory is not mapped"));
        }
        self.require_readable_end()
    }

    /// Host memory as it is, or a copy of a device's. Work that writes it must be done, and the
    /// result must not be kept across a call.
    pub(super) fn read(self) -> Result<Cow<'a, [u8]>> {
        if self.size == 0 {
            return Ok(Cow::Borrowed(&[]));
        } else if is_host_memory(self.device) {
            self.require_readable_end()?;
            // SAFETY: a tensor's elements lie in one allocation, which lasts while it is borrowed.
            return Ok(unsafe { std::slice::from_raw_parts(self.start as _, self.size) }.into());
        }
        let mut copy = Vec::new();
        copy.try_reserve_exact(self.size)?;
        copy.resize(self.size, 0);
        // SAFETY: likewise, and the probe is dropped at once.
        unsafe { Probe::new(self.device)?.read(self.start, &mut copy) }?;
        Ok(copy.into())
    }
}

/// A tensor's elements.
pub(super) struct Elements<'a> {
    pub(super) dtype: DLDataType,
    pub(super) geometry: Geometry,
    pub(super) memory: Memory<'a>,
}

impl<'a> Elements<'a> {
    pub(super) fn of(tensor: &'a Value) -> Result<Self> {
        let layout = layout_of(tensor).unwrap_or_else(|| Err(tensor.unusable()))?;
        let (raw, geometry) = (layout.raw, Geometry::of(layout)?);
        let (size, first) = (geometry.size, raw.data.addr().checked_add(raw.byte_offset as usize));
        let start = first.and_then(|first| first.checked_sub(geometry.first));
        let start = match start.filter(|&start| start.checked_add(size).is_some()) {
            _ if size == 0 => 0,
            Some(start @ 1..) if !raw.data.is_null() => start,
            _ => return Err(Error::value("its data is NULL, or at an impossible address")),
        };
        let memory = Memory { device: raw.device, start, size, tensors: PhantomData };
        Ok(Self { dtype: raw.dtype, geometry, memory })
    }
}
