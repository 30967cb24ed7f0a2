//! Driver queries for preparing a kernel's arguments: tensor maps, and whether memory is pinned.
#![forbid(unsafe_code)]

use crate::device::Device;
use crate::device::hal::{TensorMap, unsupported};
use crate::error::Result;

impl Device {
    /// The bytes that a kernel takes by value.
    #[inline]
    pub(crate) fn encode_tensor_map(&self, map: &TensorMap) -> Result<[u8; 128]> {
        let api = self.context.backend().kernels().ok_or_else(|| unsupported("tensor maps"))?;
        self.context.run(|| api.encode_tensor_map(map))
    }

    /// Whether its kernels can reach this address of the host's.
    pub(crate) fn is_pinned(&self, address: usize) -> Result<bool> {
        self.context.run(|| self.context.backend().is_pinned(address))
    }
}
