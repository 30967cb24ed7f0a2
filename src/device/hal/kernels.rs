//! The optional part of a back end that loads and launches device code.

use super::{ImageHandle, KernelHandle, StreamHandle, unsupported};
use crate::error::Result;
use std::ffi::{CStr, c_void};

/// The shape of a kernel's launch.
pub(crate) struct Launch<'a> {
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) shared_bytes: u32,
    pub(crate) attributes: &'a [LaunchAttribute],
}

#[derive(Clone, Copy)]
pub(crate) enum LaunchAttribute {
    Cluster([u32; 3]),
    PreferredCluster([u32; 3]),
    Cooperative,
    ProgrammaticSerialization,
}

/// A kernel's arguments: the address and the size of each.
#[derive(Clone, Copy)]
pub(crate) struct Arguments<'a> {
    pub(crate) values: &'a [*const c_void],
    pub(crate) sizes: &'a [usize],
}

/// Describes a tensor to Hopper's copy engine. The innermost dimension comes first, and numbers
/// are CUDA's.
#[derive(Debug)]
pub(crate) struct TensorMap {
    pub(crate) data_type: u32,
    pub(crate) rank: usize,
    pub(crate) address: usize,
    pub(crate) sizes: [u64; 5],
    /// In bytes, from the second dimension on.
    pub(crate) strides: [u64; 4],
    pub(crate) steps: [u32; 5],
    pub(crate) tile: Tile,
    /// Interleaving, swizzling, L2 promotion, and what fills elements that are out of bounds.
    pub(crate) modes: [u32; 4],
}

/// What one copy through a tensor map moves.
#[derive(Debug)]
pub(crate) enum Tile {
    Box([u32; 5]),
    Im2col { lower: [i32; 3], upper: [i32; 3], channels: u32, pixels: u32 },
}

pub(crate) trait Kernels: Sync {
    /// Says why an image is not whole, or not of this back end. It is aligned to 16.
    fn check_image(&self, image: &[u8]) -> Result<(), &'static str>;
    /// # Safety
    /// The image has passed `check_image`, is followed by 64 zeros, and outlasts the handle.
    unsafe fn load_image(&self, image: &[u8]) -> Result<ImageHandle<'static>>;
    /// The handle lasts as long as the image.
    fn find_kernel(&self, image: ImageHandle, name: &CStr) -> Result<KernelHandle<'static>>;
    /// The size of each parameter, if the driver can tell.
    fn parameter_sizes(&self, _kernel: KernelHandle) -> Result<Option<Vec<usize>>> {
        Ok(None)
    }
    fn encode_tensor_map(&self, _map: &TensorMap) -> Result<[u8; 128]> {
        Err(unsupported("tensor maps"))
    }
    /// Sets the most dynamic shared memory that a launch may ask for.
    fn allow_shared_memory(&self, _kernel: KernelHandle, _bytes: i32) -> Result<()> {
        Ok(())
    }
    /// # Safety
    /// There is an argument for each of the kernel's parameters, and the kernel is sound with them.
    unsafe fn launch(
        &self,
        kernel: KernelHandle,
        launch: &Launch,
        arguments: Arguments,
        stream: StreamHandle,
    ) -> Result<()>;
}
