//! The optional part of a back end that loads and launches device code.

use super::{ImageHandle, KernelHandle, StreamHandle};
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
    #[allow(dead_code, reason = "only kernels that TVM exported ask for it")]
    PreferredCluster([u32; 3]),
    Cooperative,
    ProgrammaticSerialization,
}

/// A kernel's arguments: the address and the size of each.
#[derive(Clone, Copy)]
pub(crate) struct Arguments<'a> {
    pub(crate) values: &'a [*const c_void],
    #[allow(dead_code, reason = "only a driver that takes one packed buffer reads them")]
    pub(crate) sizes: &'a [usize],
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
