//! The kinds of device that a signature can name, and which of them a tensor is on.
#![forbid(unsafe_code)]

use crate::abi::DLDeviceType::{kDLAscend, kDLExtDev};
use crate::abi::{DLDevice, device_type};
use crate::tensor::HOST;

const ASCEND: i32 = kDLAscend as i32;
/// The type that torch_npu gives its tensors.
const EXTENSION: i32 = kDLExtDev as i32;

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
        let &(_, device_type) = NAMES.iter().find(|(known, _)| *known == name)?;
        Some(Self(device_type))
    }

    pub(super) fn name(self) -> Option<&'static str> {
        let &(name, _) = NAMES.iter().find(|(_, device_type)| *device_type == self.0)?;
        Some(name)
    }
}

/// The device that a tensor in `memory` counts as being on, for a function that runs on `kinds`.
#[inline]
pub(super) fn device_of(memory: DLDevice, kinds: &[DeviceKind]) -> DLDevice {
    use device_type::*;
    match memory.device_type {
        CPU | CUDA_HOST | ROCM_HOST => HOST,
        CUDA_MANAGED if kinds.is_empty() || kinds.contains(&DeviceKind(CUDA)) => {
            DLDevice { device_type: CUDA, ..memory }
        }
        CUDA_MANAGED => HOST,
        EXTENSION => DLDevice { device_type: ASCEND, ..memory },
        _ => memory,
    }
}

pub(super) fn show(device: DLDevice) -> String {
    match DeviceKind(device.device_type).name() {
        Some(name) if device == HOST => name.into(),
        Some(name) => format!("{name}:{}", device.device_id),
        None => format!("a device of type {}", device.device_type),
    }
}
