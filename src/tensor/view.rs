//! Checked views of a tensor. Each keeps the tensor's memory, flags and stream order.

use super::geometry::{Axes, AxesMut};
use super::object::FirstElement;
use super::{Layout, MAX_DIMENSIONS, Tensor, TensorObj};
use crate::abi::{TenonSlice, device_type};
use crate::error::{Error, Result};

impl TensorObj {
    #[inline]
    pub(crate) fn slice(&self, slice: TenonSlice) -> Result<Tensor> {
        self.checked_view(self.ndim as usize, |from, to| {
            to.take(from, |axis| axis);
            to.slice(slice)
        })
    }

    #[inline]
    pub(crate) fn select(&self, axis: i64, index: i64) -> Result<Tensor> {
        let ndim = (self.ndim as usize).saturating_sub(1);
        self.checked_view(ndim, |from, to| to.select(from, axis, index))
    }

    #[inline]
    pub(crate) fn permute(&self, order: &[i64]) -> Result<Tensor> {
        self.checked_view(self.ndim as usize, |from, to| {
            to.permute(from, order)?;
            Ok(0)
        })
    }

    #[inline]
    pub(crate) fn reshape(&self, shape: &[i64]) -> Result<Tensor> {
        if shape.len() > MAX_DIMENSIONS as usize {
            return Err(Error::value(format!("a tensor has at most {MAX_DIMENSIONS} dimensions")));
        }
        self.checked_view(shape.len(), |from, to| {
            to.reshape(from, shape)?;
            Ok(0)
        })
    }

    /// A view with `ndim` axes. `arrange` is one of `geometry`'s operations, and returns the offset
    /// of the first element. The tensor is checked before `ndim` is used, so that may be its own.
    #[inline]
    fn checked_view(
        &self,
        ndim: usize,
        arrange: impl FnOnce(Axes<'_>, &mut AxesMut<'_>) -> Result<i64>,
    ) -> Result<Tensor> {
        let layout = self.layout()?;
        layout.require_data()?;
        let strides = match layout.strides {
            Some(strides) => strides,
            None => &compact_strides(layout.shape),
        };
        let arrange = |to: &mut AxesMut<'_>| {
            let offset = arrange(Axes { shape: layout.shape, strides }, to)?;
            // An empty view has no first element.
            let is_empty = to.shape.contains(&0);
            self.first_element(layout, if is_empty { 0 } else { offset })
        };
        // SAFETY: each caller above passes an operation of `geometry`, all of which give a valid
        // shape, and only elements of this tensor.
        unsafe { self.view_with(ndim, arrange) }
    }

    /// The start of a view whose first element is `element` elements after this tensor's.
    #[inline]
    fn first_element(&self, layout: Layout<'_>, element: i64) -> Result<FirstElement> {
        let bits = i128::from(element) * layout.element_bits() as i128;
        if bits % 8 != 0 {
            return Err(Error::value("a view of packed elements must start on a whole byte"));
        }
        let offset = self.byte_offset.wrapping_add((bits >> 3) as u64);
        if self.has_opaque_data() {
            return Ok(FirstElement { data: self.data, byte_offset: offset });
        }
        // Kernels that are built on upstream's headers ignore `byte_offset`.
        Ok(FirstElement { data: self.data.wrapping_byte_add(offset as usize), byte_offset: 0 })
    }

    /// Whether `data` is an API's buffer handle, to which no offset can be added.
    #[inline]
    fn has_opaque_data(&self) -> bool {
        use device_type::{METAL, OPENCL, VULKAN, WEBGPU};
        matches!(self.device.device_type, OPENCL | VULKAN | METAL | WEBGPU)
    }
}

/// Only a tensor that someone else made can lack strides.
#[cold]
fn compact_strides(shape: &[i64]) -> Vec<i64> {
    let mut strides = vec![0; shape.len()];
    AxesMut { shape: &mut shape.to_vec(), strides: &mut strides }.make_compact();
    strides
}
