//! Loads images, and launches their kernels.

use super::{Driver, Vendor, image};
use crate::device::backends::loader::read;
use crate::device::hal::*;
use crate::error::Result;
use std::ffi::CStr;

impl<V: Vendor> Kernels for Driver<V> {
    fn check_image(&self, image: &[u8]) -> Result<(), &'static str> {
        image::check(image)
    }

    unsafe fn load_image(&self, image: &[u8]) -> Result<ImageHandle<'static>> {
        // SAFETY: by the caller's promise.
        unsafe { self.vendor.load_image(image.as_ptr().cast()) }
    }

    fn find_kernel(&self, image: ImageHandle, name: &CStr) -> Result<KernelHandle<'static>> {
        // SAFETY: the name is a C string.
        read(|out| unsafe { self.common.module_function(out, image, name.as_ptr()) })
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

    unsafe fn launch(
        &self,
        kernel: KernelHandle,
        launch: &Launch,
        Arguments { values, .. }: Arguments,
        stream: StreamHandle,
    ) -> Result<()> {
        V::check_launch(launch)?;
        let Launch { grid: [gx, gy, gz], block: [bx, by, bz], shared_bytes, attributes } = *launch;
        // SAFETY: by the caller's promise.
        unsafe {
            if !attributes.is_empty() {
                return self.vendor.launch_with_attributes(kernel, launch, values, stream);
            }
            let (values, extra) = (values.as_ptr(), std::ptr::null());
            self.common.launch(
                kernel,
                gx,
                gy,
                gz,
                bx,
                by,
                bz,
                shared_bytes,
                stream,
                values,
                extra,
            )?;
        }
        Ok(())
    }
}
