//! Tensors: memory that anyone may own, with a checked description.

mod alloc;
mod dlpack;
mod geometry;
mod layout;
mod object;
#[cfg(test)]
mod property_tests;
mod search;
mod view;

pub(crate) use alloc::allocate_with;
pub(crate) use dlpack::Requirements;
pub(crate) use geometry::AxesMut;
pub(crate) use layout::{Description, Layout, MAX_DIMENSIONS};
pub(crate) use object::{Storage, Tensor, TensorObj};
pub(crate) use search::find_in;

use crate::abi::{DLDataType, DLDataTypeCode, DLDevice, device_type};

/// The CPU, as a device.
pub(crate) const HOST: DLDevice = DLDevice { device_type: device_type::CPU, device_id: 0 };

/// The dtype of raw memory.
pub(crate) const BYTE: DLDataType =
    DLDataType { code: DLDataTypeCode::kDLUInt as u8, bits: 8, lanes: 1 };

/// Whether the host can read and write this device's memory.
pub(crate) fn is_host_memory(device: DLDevice) -> bool {
    device_type::is_host_accessible(device.device_type)
}
