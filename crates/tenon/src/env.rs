//! What a kernel asks of its host. All of it works on Apache TVM FFI too.

use crate::handle::create;
use crate::runtime::call;
use crate::tensor::Layout;
use crate::{DataType, Device, Result, Tensor};
use std::ffi::c_void;

/// The driver's stream on which the host wants this thread's work for a device. NULL is the
/// default stream.
pub fn stream(device: Device) -> Result<*mut c_void> {
    // SAFETY: the function takes only numbers.
    unsafe { call!(TVMFFIEnvGetStream(device.device_type, device.id)) }
}

/// Allocates a result or scratch space, with the host's allocator if it has set one, and otherwise
/// with Tenon's. Its elements are uninitialised.
///
/// # Safety
/// In host memory, no element is read before it has been written.
pub unsafe fn empty(shape: &[usize], dtype: DataType, device: Device) -> Result<Tensor> {
    let layout = Layout::new(shape)?;
    let mut prototype = layout.describe(std::ptr::null_mut(), dtype, device);
    // SAFETY: the prototype is readable.
    unsafe { create!(TVMFFIEnvTensorAlloc(&mut prototype)) }.map(Tensor::from_handle)
}
