//! The optional part of a back end that loads and launches device code.

use super::{ImageBytes, ImageHandle, KernelHandle, LoadedImage, StreamHandle, unsupported};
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

/// A launch whose arguments the caller has vouched for.
pub(crate) struct KernelCall<'a> {
    kernel: KernelHandle<'a>,
    launch: &'a Launch<'a>,
    values: &'a [*const c_void],
    sizes: &'a [usize],
    stream: StreamHandle<'a>,
}

impl<'a> KernelCall<'a> {
    /// # Safety
    /// For each of the kernel's parameters, `values` points at as many initialised bytes as `sizes`
    /// says. The kernel is sound with them.
    #[inline]
    pub(crate) unsafe fn new(
        kernel: KernelHandle<'a>,
        launch: &'a Launch<'a>,
        values: &'a [*const c_void],
        sizes: &'a [usize],
        stream: StreamHandle<'a>,
    ) -> Self {
        Self { kernel, launch, values, sizes, stream }
    }

    #[inline]
    pub(crate) fn kernel(&self) -> KernelHandle<'a> {
        self.kernel
    }

    #[inline]
    pub(crate) fn launch(&self) -> &'a Launch<'a> {
        self.launch
    }

    #[inline]
    pub(crate) fn stream(&self) -> StreamHandle<'a> {
        self.stream
    }

    /// The address of each argument.
    #[inline]
    pub(crate) fn addresses(&self) -> &'a [*const c_void] {
        self.values
    }

    /// The bytes of each argument.
    #[inline]
    pub(crate) fn arguments(&self) -> impl Iterator<Item = &'a [u8]> {
        self.values.iter().zip(self.sizes).map(|(&value, &size)| {
            // SAFETY: `new` requires each value to have that many initialised bytes.
            unsafe { std::slice::from_raw_parts(value.cast(), size) }
        })
    }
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
    /// Refuses an image that is plainly for another kind of device.
    fn check_format(&self, _image: &[u8]) -> Result<()> {
        Ok(())
    }
    fn load_image(&self, image: ImageBytes) -> Result<LoadedImage>;
    fn find_kernel<'a>(&self, image: ImageHandle<'a>, name: &CStr) -> Result<KernelHandle<'a>>;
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
    fn launch(&self, call: &KernelCall) -> Result<()>;
}
