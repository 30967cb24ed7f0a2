//! The streams that kernels find through `TVMFFIEnvGetStream`. Each thread has its own.

use crate::error::check;
use crate::interpreter::Result;
use pyo3::prelude::*;
use std::ptr::null_mut;
use tenon_sys::*;

#[inline]
pub fn stream(device: DLDevice) -> TVMFFIStreamHandle {
    // SAFETY: any numbers will do.
    unsafe { TVMFFIEnvGetStream(device.device_type, device.device_id) }
}

/// The device under the type of its own driver.
#[inline]
pub fn canonical(device: DLDevice) -> DLDevice {
    DLDevice { device_type: device_type::driver_of(device.device_type), ..device }
}

/// A device's stream from before it was replaced. An Ascend NPU has two types, and one for each.
#[must_use]
#[derive(Clone, Copy)]
pub struct Replaced {
    pub device: DLDevice,
    pub stream: TVMFFIStreamHandle,
    under_alias: TVMFFIStreamHandle,
}

fn has_alias(device: DLDevice) -> bool {
    device.device_type == device_type::ASCEND
}

/// # Safety
/// `stream` is NULL or one of the device's, and lives until it is replaced in turn.
#[inline]
pub unsafe fn replace(
    py: Python<'_>,
    device: DLDevice,
    stream: TVMFFIStreamHandle,
) -> Result<Replaced> {
    let is_npu = device.device_type == device_type::EXT_DEV;
    let device = if is_npu { canonical(device) } else { device };
    let mut old = Replaced { device, stream: null_mut(), under_alias: null_mut() };
    // SAFETY: the stream lives for as long as it is set. The second call has the first one's id.
    unsafe {
        check(
            py,
            TVMFFIEnvSetStream(device.device_type, device.device_id, stream, &mut old.stream),
        )?;
        if has_alias(device) {
            TVMFFIEnvSetStream(
                device_type::EXT_DEV,
                device.device_id,
                stream,
                &mut old.under_alias,
            );
        }
    }
    Ok(old)
}

impl Replaced {
    #[inline]
    pub fn restore(self) {
        let DLDevice { device_type, device_id } = self.device;
        // SAFETY: whoever set these streams keeps them. Putting back what was there cannot fail.
        unsafe {
            TVMFFIEnvSetStream(device_type, device_id, self.stream, null_mut());
            if has_alias(self.device) {
                TVMFFIEnvSetStream(device_type::EXT_DEV, device_id, self.under_alias, null_mut());
            }
        }
    }
}
