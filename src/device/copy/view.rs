//! A tensor's elements as addresses and strides in bytes.
#![forbid(unsafe_code)]

use crate::abi::DLDevice;
use crate::device::Device;
use crate::device::backend::Memory;
use crate::device::runtime::Runtime;
use crate::device::select::Named;
use crate::error::{Error, Result};
use crate::tensor::Layout;
use smallvec::{SmallVec, smallvec};
use std::marker::PhantomData;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::device) struct Axis {
    /// At least 2.
    pub(super) extent: usize,
    pub(super) stride: isize,
}

/// Memory that lasts for `'a`, and no address in which overflows.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::device) struct View<'a> {
    /// Of the first element.
    pub(super) address: usize,
    /// In bytes, or 0 if there is nothing to move.
    pub(super) element: usize,
    /// Without those of extent 1, so there are fewer than 64.
    pub(super) axes: SmallVec<[Axis; 4]>,
    pub(super) device: DLDevice,
    _memory: PhantomData<&'a [u8]>,
}

impl<'a> View<'a> {
    /// Elements that do not end on a byte are moved as the bytes that hold them.
    pub(in crate::device) fn of(layout: Layout<'a>) -> Result<Self> {
        layout.require_data()?;
        let (raw, bytes) = (layout.raw, layout.compact_bytes()?);
        let address = (raw.data as usize).wrapping_add(raw.byte_offset as usize);
        let mut view = Self {
            address,
            element: 0,
            axes: smallvec![],
            device: raw.device,
            _memory: PhantomData,
        };
        if bytes == 0 {
            return Ok(view);
        }
        let Some(element) = layout.element_bytes() else {
            if !layout.is_contiguous() {
                return Err(Error::value(
                    "a tensor of packed sub-byte elements must be contiguous",
                ));
            }
            view.axes.extend((bytes > 1).then_some(Axis { extent: bytes, stride: 1 }));
            return Ok(Self { element: 1, ..view });
        };
        let (mut compact, mut span) = (1, element as i128);
        for (axis, &extent) in layout.shape.iter().enumerate().rev().filter(|axis| *axis.1 > 1) {
            let stride = i128::from(layout.strides.map_or(compact, |given| given[axis]));
            let stride = stride * element as i128;
            span = span.saturating_add(stride.abs().saturating_mul((extent - 1).into()));
            view.axes.push(Axis { extent: extent as usize, stride: stride as isize });
            compact *= extent;
        }
        view.axes.reverse();
        view.element = element;
        if span > isize::MAX as i128 || view.bounds().iter().any(|&at| usize::try_from(at).is_err())
        {
            let strides = layout.strides.unwrap_or_default();
            return Err(Error::value(format!(
                "strides {strides:?} reach outside the address space"
            )));
        }
        Ok(view)
    }

    pub(in crate::device) fn is_empty(&self) -> bool {
        self.element == 0
    }

    /// The addresses of its lowest and highest bytes.
    pub(super) fn bounds(&self) -> [i128; 2] {
        let reaches = self.axes.iter().map(|axis| (axis.extent - 1) as i128 * axis.stride as i128);
        let (below, above) = (reaches.clone().filter(|&by| by < 0), reaches.filter(|&by| by > 0));
        let first = self.address as i128;
        [first + below.sum::<i128>(), first + above.sum::<i128>() + self.element as i128 - 1]
    }

    /// The GPU that has it, or `None` if the host can reach it.
    pub(super) fn gpu(&self) -> Result<Option<&'static Device>> {
        match Runtime::of_memory(self.device.device_type) {
            Some((runtime, Memory::Device)) if !runtime.family.is_inline => {
                runtime.device(self.device.device_id).map(Some)
            }
            Some(_) => Ok(None),
            None => Err(Error::value(format!("no back end can reach {}", Named(self.device)))),
        }
    }

    /// The same elements in `buffer`, on the host, without the gaps between them. Their order in
    /// memory stays, so a copy between the two has the longest runs that this view allows.
    pub(super) fn mirror<'b>(&self, buffer: &'b mut Vec<u8>) -> Result<View<'b>> {
        let mut axes = self.axes.clone();
        let mut order: SmallVec<[_; 4]> = axes.iter_mut().filter(|axis| axis.stride != 0).collect();
        order.sort_by_key(|axis| axis.stride.abs());
        let (mut bytes, mut first) = (self.element, 0);
        for axis in order {
            first += if axis.stride < 0 { (axis.extent - 1) * bytes } else { 0 };
            axis.stride = axis.stride.signum() * bytes as isize;
            bytes *= axis.extent;
        }
        buffer.try_reserve_exact(bytes)?;
        let (address, device) = (buffer.as_mut_ptr() as usize + first, Device::host().id);
        Ok(View { address, element: self.element, axes, device, _memory: PhantomData })
    }
}
