//! `DeviceId`: how the package's Python code names a device without importing the binding.
#![forbid(unsafe_code)]

use pyo3::prelude::*;
use tenon_sys::{DLDevice, device_type};

pub const HOST: DLDevice = DLDevice { device_type: device_type::CPU, device_id: 0 };

#[inline]
pub fn is_cpu(device: DLDevice) -> bool {
    device.device_type == device_type::CPU
}

/// The device whose streams serve this memory, such as `cuda:1` for its managed memory.
#[inline]
pub fn driver_of(device: DLDevice) -> DLDevice {
    DLDevice { device_type: device_type::driver_of(device.device_type), ..device }
}

#[pyclass(frozen, eq, hash, from_py_object, module = "tenon._native")]
#[derive(Clone, Copy, PartialEq, Hash)]
pub struct DeviceId(pub DLDevice);

#[pymethods]
impl DeviceId {
    #[new]
    fn new(device_type: i32, device_id: i32) -> Self {
        Self(DLDevice { device_type, device_id })
    }

    #[getter(r#type)]
    fn device_type(&self) -> i32 {
        self.0.device_type
    }

    #[getter]
    fn index(&self) -> i32 {
        self.0.device_id
    }

    #[getter]
    fn driver(&self) -> Self {
        Self(driver_of(self.0))
    }

    #[getter]
    fn is_host_accessible(&self) -> bool {
        device_type::is_host_accessible(self.0.device_type)
    }

    /// The type and the index, as DLPack's Python protocol has them.
    fn as_pair(&self) -> (i32, i32) {
        (self.0.device_type, self.0.device_id)
    }
}
