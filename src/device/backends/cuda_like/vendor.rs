//! What differs between the drivers that share CUDA's design.
#![forbid(unsafe_code)]

use super::{Names, PriorityNames, UploadNames};
use crate::device::backends::loader::{DriverFile, Search};
use crate::device::backends::pieces::{Rows, Run};
use crate::device::backends::status::{Errors, Status};
use crate::device::hal::*;
use crate::error::Result;
use std::ffi::c_int;

/// Where `hal` has a method of the same name, its contract holds.
pub(crate) trait Vendor: Sized + Send + Sync + 'static {
    const SEARCH: Search;
    const OLDEST_VERSION: c_int;
    /// The statuses with which the driver refuses a 2D copy's pitch.
    const BAD_PITCH: &[c_int];
    /// Only NULL, not handle 1, names the legacy stream, and a copy on it invalidates all captures.
    const HAS_FRAGILE_NULL_STREAM: bool;
    /// The code of a device attribute.
    const MAX_PITCH: c_int;
    const UPLOAD_NAMES: UploadNames;
    const PRIORITY_NAMES: PriorityNames;

    fn errors(file: DriverFile) -> Result<&'static dyn Errors>;
    fn names(file: DriverFile) -> Names;
    /// Binds the functions that only this vendor has, without calling any.
    fn load(file: DriverFile, errors: &'static dyn Errors) -> Result<Self>;
    /// Learns the driver's own number for each device.
    fn set_devices(&mut self, devices: &[c_int]);
    /// The major and minor parts.
    fn split_version(version: c_int) -> (c_int, c_int);

    fn attribute_code(attribute: Attribute) -> c_int;
    /// `attribute` reads an attribute of `device`.
    fn architecture(
        &self,
        device: i32,
        attribute: &dyn Fn(Attribute) -> Result<i64>,
    ) -> Result<String>;

    fn current_device(&self) -> Result<i32>;
    fn set_current_device(&self, device: i32) -> Result<()>;
    fn enter(&self, device: i32, context: ContextHandle) -> Result<Entered>;
    fn leave(&self, entered: &Entered) -> Result<()>;
    /// The context for a stream's work, or `None` if the stream is another device's.
    fn context_of(&self, device: i32, stream: StreamHandle) -> Result<Option<ContextHandle>>;
    fn enable_peer_access(&self, device: i32, peer: i32) -> Result<bool>;

    fn allocate_managed(&self, _out: &mut usize, _bytes: usize) -> Result<Status> {
        Err(unsupported("managed memory"))
    }
    fn is_pinned(&self, address: usize) -> Result<bool>;
    fn device_of(&self, address: usize) -> Result<Option<i32>>;
    fn copy(&self, run: &Run) -> Result<()>;
    /// Never between two devices.
    fn copy_rows(&self, rows: &Rows) -> Status;

    fn add_root(&self, _stream: StreamHandle) -> Result<()> {
        Ok(())
    }
    fn last_nodes(&self, _stream: StreamHandle) -> Result<Option<CaptureNodes>> {
        Ok(None)
    }
    fn depend_on(&self, _stream: StreamHandle, _nodes: &CaptureNodes) -> Result<()> {
        Ok(())
    }

    fn load_image(&self, image: ImageBytes) -> Result<LoadedImage>;
    fn parameter_sizes(&self, _kernel: KernelHandle) -> Result<Option<Vec<usize>>> {
        Ok(None)
    }
    fn encode_tensor_map(&self, _map: &TensorMap) -> Result<[u8; 128]> {
        Err(unsupported("tensor maps"))
    }
    fn allow_shared_memory(&self, _kernel: KernelHandle, _bytes: i32) -> Result<()> {
        Ok(())
    }
    /// Refuses a launch that the driver would get wrong.
    fn check_launch(_launch: &Launch) -> Result<()> {
        Ok(())
    }
    fn launch_with_attributes(&self, _call: &KernelCall) -> Result<()> {
        Err(unsupported("launch attributes"))
    }
}
