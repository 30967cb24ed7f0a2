//! Reads a tensor's memory, on any device.

use super::geometry::Geometry;
use crate::abi::{DLDataType, DLDevice, device_type};
use crate::device::Probe;
use crate::error::{Error, Result};
use crate::tensor::Layout;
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

fn page_of(address: usize) -> usize {
    // SAFETY: it touches no memory.
    address - address % unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize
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
        // SAFETY: this advice takes the page faults of a read, and changes no memory.
        let populates = |address: usize, size: usize| unsafe {
            libc::madvise(page_of(address) as _, size, libc::MADV_POPULATE_READ) == 0
        };
        // Linux before 5.14 refuses the advice even for no bytes, and then cannot tell.
        if populates(self.start + self.size - 1, 1) || !populates(0, 0) {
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
        let (start, end) = (page_of(self.start), self.start + self.size);
        // SAFETY: with this flag `msync` only looks the range up.
        let status = unsafe { libc::msync(start as _, end - start, libc::MS_ASYNC) };
        if status != 0 && std::io::Error::last_os_error().raw_os_error() == Some(libc::ENOMEM) {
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
        // SAFETY: likewise.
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
