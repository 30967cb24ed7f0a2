//! Checked views of a tensor. Each keeps the tensor's memory, flags and stream order.

use super::{Description, Tensor, TensorObj, Window};
use crate::abi::{TenonSlice, device_type};
use crate::error::{Error, Result};

impl TensorObj {
    #[inline]
    pub(crate) fn slice(&self, slice: TenonSlice) -> Result<Tensor> {
        self.view_through(|window| window.slice(slice))
    }

    #[inline]
    pub(crate) fn select(&self, axis: i64, index: i64) -> Result<Tensor> {
        self.view_through(|window| window.select(axis, index))
    }

    #[inline]
    pub(crate) fn permute(&self, axes: &[i64]) -> Result<Tensor> {
        self.view_through(|window| window.permute(axes))
    }

    #[inline]
    pub(crate) fn reshape(&self, shape: &[i64]) -> Result<Tensor> {
        self.view_through(|window| window.reshape(shape))
    }

    /// `change` only calls the window's methods, which keep it inside the tensor.
    #[inline]
    fn view_through(&self, change: impl FnOnce(&mut Window) -> Result<()>) -> Result<Tensor> {
        let layout = self.layout()?;
        let mut window = Window::of(layout);
        change(&mut window)?;

        let bits = i128::from(window.offset()) * layout.element_bits() as i128;
        if bits % 8 != 0 {
            return Err(Error::value("a view of packed elements must start on a whole byte"));
        }
        let offset = self.byte_offset.wrapping_add((bits / 8) as u64);
        let description = Description::new(self.device, self.dtype, window.shape());
        let description = description.with_strides(Some(window.strides()));
        // Kernels that are built on upstream's headers ignore `byte_offset`.
        let description = match self.has_opaque_data() {
            true => description.at(self.data, offset),
            false => description.at(self.data.wrapping_byte_add(offset as usize), 0),
        };
        // SAFETY: every element of the window is one of this tensor's.
        unsafe { self.view(description.layout()?) }
    }

    /// Whether `data` is an API's buffer handle, to which no offset can be added.
    #[inline]
    fn has_opaque_data(&self) -> bool {
        use device_type::{METAL, OPENCL, VULKAN, WEBGPU};
        matches!(self.device.device_type, OPENCL | VULKAN | METAL | WEBGPU)
    }
}
