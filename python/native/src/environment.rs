//! The streams that kernels find through `TVMFFIEnvGetStream`. Each thread has its own.

use crate::device::driver_of;
use crate::error::check;
use crate::interpreter::Result;
use pyo3::prelude::*;
use std::ptr::null_mut;
use tenon_sys::device_type::{ASCEND, EXT_DEV};
use tenon_sys::*;

#[inline]
pub fn stream(device: DLDevice) -> TVMFFIStreamHandle {
    // SAFETY: the function takes any numbers.
    unsafe { TVMFFIEnvGetStream(device.device_type, device.device_id) }
}

/// The stream that a device had before `replace`.
#[must_use]
pub struct PreviousStream {
    device: DLDevice,
    stream: TVMFFIStreamHandle,
    /// An Ascend NPU also goes by `EXT_DEV`, under which the environment has a second stream.
    ext_dev_stream: TVMFFIStreamHandle,
}

/// # Safety
/// `stream` is NULL or one of the device's, and lives until it is replaced in turn.
#[inline]
pub unsafe fn replace(
    py: Python<'_>,
    device: DLDevice,
    stream: TVMFFIStreamHandle,
) -> Result<PreviousStream> {
    let device = if device.device_type == EXT_DEV { driver_of(device) } else { device };
    let DLDevice { device_type, device_id } = device;
    let mut previous = PreviousStream { device, stream: null_mut(), ext_dev_stream: null_mut() };
    // SAFETY: the stream lives for as long as it is set. Only a bad id makes a call fail, so the
    // second needs no check.
    unsafe {
        check(py, TVMFFIEnvSetStream(device_type, device_id, stream, &mut previous.stream))?;
        if device_type == ASCEND {
            TVMFFIEnvSetStream(EXT_DEV, device_id, stream, &mut previous.ext_dev_stream);
        }
    }
    Ok(previous)
}

impl PreviousStream {
    pub fn device(&self) -> DLDevice {
        self.device
    }

    pub fn stream(&self) -> TVMFFIStreamHandle {
        self.stream
    }

    /// # Safety
    /// Whoever had set the stream still keeps it.
    #[inline]
    pub unsafe fn restore(self) {
        let DLDevice { device_type, device_id } = self.device;
        // SAFETY: the streams are alive, as this function requires. `replace` has checked the id.
        unsafe {
            TVMFFIEnvSetStream(device_type, device_id, self.stream, null_mut());
            if device_type == ASCEND {
                TVMFFIEnvSetStream(EXT_DEV, device_id, self.ext_dev_stream, null_mut());
            }
        }
    }
}
