//! The kinds of device that a signature can name, and which of them a tensor is on.
#![forbid(unsafe_code)]

use crate::abi::DLDeviceType::{kDLAscend, kDLExtDev};
use crate::abi::{DLDevice, device_type};

const ASCEND: i32 = kDLAscend as i32;
/// The type that torch_npu gives its tensors.
const EXTENSION: i32 = kDLExtDev as i32;

pub(super) const HOST: DLDevice = DLDevice { device_type: device_type::CPU, device_id: 0 };

/// A DLPack device type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct DeviceKind(pub(super) i32);

/// Where a kind has two names, the first is the one that is shown.
const NAMES: [(&str, i32); 6] = [
    ("cpu", device_type::CPU),
    ("cuda", device_type::CUDA),
    ("rocm", device_type::ROCM),
    ("hip", device_type::ROCM),
    ("ascend", ASCEND),
    ("npu", ASCEND),
];

impl DeviceKind {
    pub(super) fn named(name: &str) -> Option<Self> {
        NAMES.iter().find(|known| known.0 == name).map(|known| Self(known.1))
    }

    pub(super) fn name(self) -> Option<&'static str> {
        NAMES.iter().find(|known| known.1 == self.0).map(|known| known.0)
    }
}

/// The device whose kernels use memory that is at `place`, for a function that runs on `kinds`.
#[inline]
pub(super) fn device_of(place: DLDevice, kinds: &[DeviceKind]) -> DLDevice {
    use device_type::*;
    match place.device_type {
        CPU | CUDA_HOST | ROCM_HOST => HOST,
        CUDA_MANAGED if kinds.is_empty() || kinds.contains(&DeviceKind(CUDA)) => {
            DLDevice { device_type: CUDA, ..place }
        }
        CUDA_MANAGED => HOST,
        EXTENSION => DLDevice { device_type: ASCEND, ..place },
        _ => place,
    }
}

pub(super) fn show(device: DLDevice) -> String {
    match DeviceKind(device.device_type).name() {
        Some(name) if device == HOST => name.into(),
        Some(name) => format!("{name}:{}", device.device_id),
        None => format!("a device of type {}", device.device_type),
    }
}
