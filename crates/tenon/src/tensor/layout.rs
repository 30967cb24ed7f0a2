//! The shape and strides of a compact, row-major tensor.

use crate::sys::DLTensor;
use crate::text::slice;
use crate::{DataType, Device, Error, Result};
use smallvec::SmallVec;
use std::ffi::c_void;

/// The extents, and then the strides. Up to six dimensions stay off the heap.
#[derive(Clone)]
pub(crate) struct Layout(SmallVec<[i64; 12]>);

const MAX_DIMENSIONS: usize = 1024;

impl Layout {
    #[inline]
    pub(crate) fn new(shape: &[usize]) -> Result<Self> {
        let ndim = shape.len();
        if ndim > MAX_DIMENSIONS {
            return Err(Error::value(format!("a tensor has at most {MAX_DIMENSIONS} dimensions")));
        }
        let mut words = SmallVec::from_elem(0, 2 * ndim);
        let mut stride = 1i64;
        for (axis, &extent) in shape.iter().enumerate().rev() {
            let extent = i64::try_from(extent).map_err(|_| too_large(shape))?;
            words[axis] = extent;
            words[ndim + axis] = stride;
            stride = stride.checked_mul(extent).ok_or_else(|| too_large(shape))?;
        }
        Ok(Self(words))
    }

    /// As `new`, for exactly `count` elements.
    #[inline]
    pub(crate) fn holding(shape: &[usize], count: usize) -> Result<Self> {
        let layout = Self::new(shape)?;
        if layout.element_count() != count {
            return Err(Error::value(format!("{count} elements do not have the shape {shape:?}")));
        }
        Ok(layout)
    }

    #[inline]
    pub(crate) fn shape(&self) -> &[usize] {
        // SAFETY: the extents are not negative, and the two types have one layout.
        unsafe { slice(self.0.as_ptr().cast(), self.0.len() / 2) }
    }

    #[inline]
    pub(crate) fn element_count(&self) -> usize {
        // From the last axis, as `new` checked that it does not overflow.
        self.shape().iter().rev().product()
    }

    /// A description that is valid while `self` stays in place.
    #[inline]
    pub(crate) fn describe(&self, data: *mut c_void, dtype: DataType, device: Device) -> DLTensor {
        let shape = self.0.as_ptr().cast_mut();
        let ndim = self.0.len() / 2;
        let strides = shape.wrapping_add(ndim);
        let dtype = dtype.into();
        let device = device.into();
        DLTensor { data, device, ndim: ndim as i32, dtype, shape, strides, byte_offset: 0 }
    }
}

#[cold]
fn too_large(shape: &[usize]) -> Error {
    Error::value(format!("the shape {shape:?} has too many elements"))
}

const _: () = assert!(size_of::<usize>() == size_of::<i64>(), "Tenon needs a 64-bit target");
