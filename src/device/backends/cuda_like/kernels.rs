//! Loads images, and launches their kernels.
#![forbid(unsafe_code)]

use super::{Driver, Vendor};
use crate::device::backends::status::read;
use crate::device::hal::*;
use crate::error::Result;
use std::ffi::CStr;

impl<V: Vendor> Kernels for Driver<V> {
    fn load_image(&self, image: ImageBytes) -> Result<LoadedImage> {
        self.vendor.load_image(image)
    }

    fn find_kernel<'a>(&self, image: ImageHandle<'a>, name: &CStr) -> Result<KernelHandle<'a>> {
        read(|out| self.common.module_function(out, image, name.into()))
    }

    fn parameter_sizes(&self, kernel: KernelHandle) -> Result<Option<Vec<usize>>> {
        self.vendor.parameter_sizes(kernel)
    }

    fn encode_tensor_map(&self, map: &TensorMap) -> Result<[u8; 128]> {
        self.vendor.encode_tensor_map(map)
    }

    fn allow_shared_memory(&self, kernel: KernelHandle, bytes: i32) -> Result<()> {
        self.vendor.allow_shared_memory(kernel, bytes)
    }

    fn launch(&self, call: &KernelCall) -> Result<()> {
        let launch = call.launch();
        V::check_launch(launch)?;
        if launch.attributes.is_empty() {
            Ok(self.common.launch_plain(call)?)
        } else {
            self.vendor.launch_with_attributes(call)
        }
    }
}
