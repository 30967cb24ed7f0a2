//! A tensor's elements as addresses and strides in bytes.
#![forbid(unsafe_code)]

use crate::abi::DLDevice;
use crate::error::{Error, Result};
use crate::tensor::{HOST, Layout};
use smallvec::{SmallVec, smallvec};
use std::marker::PhantomData;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Axis {
    /// At least 2.
    pub(crate) extent: usize,
    pub(crate) stride: isize,
}

/// The memory of a tensor that is borrowed for `'a`. None of its addresses overflows.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct View<'a> {
    /// Of the first element.
    pub(crate) address: usize,
    /// In bytes, or 0 if there is nothing to move.
    pub(crate) element: usize,
    /// Without those of extent 1, so there are fewer than 64.
    pub(crate) axes: SmallVec<[Axis; 4]>,
    pub(crate) device: DLDevice,
    /// How many low bits of the last byte hold elements, or 0 if all do.
    tail_bits: u8,
    _memory: PhantomData<&'a [u8]>,
}

/// The last byte of packed sub-byte elements, whose high bits belong to someone else.
pub(crate) struct Tail<'a> {
    pub(crate) byte: View<'a>,
    mask: u8,
}

impl Tail<'_> {
    /// The byte with the elements of `source`, and the other bits of `target`.
    pub(crate) fn merge(&self, source: u8, target: u8) -> u8 {
        (source & self.mask) | (target & !self.mask)
    }
}

impl<'a> View<'a> {
    /// Elements that do not end on a byte are moved as the bytes that hold them.
    pub(crate) fn of(layout: Layout<'a>) -> Result<Self> {
        layout.require_data()?;
        let raw = layout.raw;
        let bytes = layout.compact_bytes()?;
        let address = layout.first_address() as usize;
        let mut view = Self::run(address, 0, raw.device);
        if bytes == 0 {
            return Ok(view);
        }
        let Some(element) = layout.element_bytes() else {
            if !layout.is_contiguous() {
                return Err(Error::value(
                    "a tensor of packed sub-byte elements must be contiguous",
                ));
            }
            let bits = u64::from(raw.dtype.bits) * u64::from(raw.dtype.lanes);
            let tail_bits = (layout.elements as u64 % 8 * bits % 8) as u8;
            return Ok(Self { tail_bits, ..Self::run(address, bytes, raw.device) });
        };
        let mut compact = 1;
        let mut span = element as i128;
        for (axis, &extent) in
            layout.shape.iter().enumerate().rev().filter(|&(_, &extent)| extent > 1)
        {
            let stride = i128::from(layout.strides.map_or(compact, |given| given[axis]));
            let stride = stride * element as i128;
            span = span.saturating_add(stride.abs().saturating_mul((extent - 1).into()));
            view.axes.push(Axis { extent: extent as usize, stride: stride as isize });
            compact *= extent;
        }
        view.axes.reverse();
        view.element = element;
        let is_address = |&bound: &i128| usize::try_from(bound).is_ok();
        if span > isize::MAX as i128 || !view.bounds().iter().all(is_address) {
            let strides = layout.strides.unwrap_or_default();
            return Err(Error::value(format!(
                "strides {strides:?} reach outside the address space"
            )));
        }
        Ok(view)
    }

    pub(crate) fn of_bytes(bytes: &'a [u8]) -> Self {
        Self::run(bytes.as_ptr() as usize, bytes.len(), HOST)
    }

    /// A view that may be written.
    pub(crate) fn of_bytes_mut(bytes: &'a mut [u8]) -> Self {
        Self::run(bytes.as_mut_ptr() as usize, bytes.len(), HOST)
    }

    #[cfg(test)]
    pub(crate) fn of_axes(address: usize, axes: &[(usize, isize)]) -> Self {
        let axes = axes.iter().map(|&(extent, stride)| Axis { extent, stride }).collect();
        Self { axes, ..Self::run(address, 1, HOST) }
    }

    /// Contiguous bytes.
    pub(crate) fn run(address: usize, bytes: usize, device: DLDevice) -> Self {
        let axes =
            if bytes > 1 { smallvec![Axis { extent: bytes, stride: 1 }] } else { smallvec![] };
        Self { address, element: bytes.min(1), axes, device, tail_bits: 0, _memory: PhantomData }
    }

    /// Splits off the last byte, if elements fill only a part of it.
    pub(crate) fn split_tail(&self) -> (Self, Option<Tail<'a>>) {
        if self.tail_bits == 0 {
            return (self.clone(), None);
        }
        let whole = self.axes.first().map_or(0, |axis| axis.extent - 1);
        let byte = Self::run(self.address + whole, 1, self.device);
        let tail = Tail { byte, mask: (1 << self.tail_bits) - 1 };
        (Self::run(self.address, whole, self.device), Some(tail))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.element == 0
    }

    /// The addresses of its lowest and highest bytes.
    pub(crate) fn bounds(&self) -> [i128; 2] {
        let reaches = self.axes.iter().map(|axis| (axis.extent - 1) as i128 * axis.stride as i128);
        let below = reaches.clone().filter(|&by| by < 0);
        let above = reaches.filter(|&by| by > 0);
        let first = self.address as i128;
        [first + below.sum::<i128>(), first + above.sum::<i128>() + self.element as i128 - 1]
    }

    /// A dense view of the same shape in `buffer`'s spare capacity. It keeps this view's order and
    /// direction of axes, so a copy between the two has the longest possible runs.
    pub(crate) fn mirror<'b>(&self, buffer: &'b mut Vec<u8>) -> Result<View<'b>> {
        let mut axes = self.axes.clone();
        let mut order: SmallVec<[_; 4]> = axes.iter_mut().filter(|axis| axis.stride != 0).collect();
        order.sort_by_key(|axis| axis.stride.abs());
        let mut bytes = self.element;
        let mut first = 0;
        for axis in order {
            first += if axis.stride < 0 { (axis.extent - 1) * bytes } else { 0 };
            axis.stride = axis.stride.signum() * bytes as isize;
            bytes *= axis.extent;
        }
        buffer.try_reserve_exact(bytes)?;
        let address = buffer.as_mut_ptr() as usize + first;
        Ok(View { element: self.element, axes, ..View::run(address, 0, HOST) })
    }
}
