//! What differs between the drivers that share CUDA's design.

use super::{DriverFile, Errors, Names, Status};
use crate::device::backend::{Attribute, Entered, Handle, Launch, Route, unsupported};
use crate::error::Result;
use std::ffi::{c_int, c_void};

/// Rows of `width` bytes, each a pitch after the one before.
pub(in crate::device) struct Rows {
    pub(in crate::device) from: usize,
    pub(in crate::device) from_pitch: usize,
    pub(in crate::device) to: usize,
    pub(in crate::device) to_pitch: usize,
    pub(in crate::device) width: usize,
    pub(in crate::device) height: usize,
}

/// Where a method has a namesake in `Backend`, that one's contract holds.
pub(in crate::device) trait Vendor: Sized + Send + Sync + 'static {
    const OLDEST_VERSION: c_int;
    /// The statuses by which it refuses a pitch.
    const BAD_PITCH: &[c_int];
    /// Its null stream is the only way to name the legacy stream, and copies there break captures.
    const HAS_FRAGILE_NULL_STREAM: bool;

    fn open() -> Result<DriverFile>;
    fn errors(file: DriverFile) -> Result<&'static dyn Errors>;
    fn names(file: DriverFile) -> Names;
    /// Binds its own functions, and calls none.
    fn load(file: DriverFile, errors: &'static dyn Errors) -> Result<Self>;
    /// Learns the driver's own number for each device.
    fn set_devices(&mut self, devices: &[c_int]);
    /// The major and minor parts.
    fn split_version(version: c_int) -> (c_int, c_int);

    fn attribute_code(attribute: Attribute) -> c_int;
    /// `attribute` reads one of this device's.
    fn architecture(
        &self,
        device: i32,
        attribute: &dyn Fn(Attribute) -> Result<i64>,
    ) -> Result<String>;

    fn current_device(&self) -> Result<i32>;
    fn set_current_device(&self, device: i32) -> Result<()>;
    fn enter(&self, device: i32) -> Result<Entered>;
    fn leave(&self, entered: Entered) -> Result<()>;
    fn owns_stream(&self, device: i32, stream: Handle) -> Result<bool>;

    fn allocate_managed(&self, _out: &mut usize, _bytes: usize) -> Result<Status> {
        Err(unsupported("managed memory"))
    }
    fn is_pinned(&self, address: usize) -> Result<bool>;
    /// # Safety
    /// As for `Backend::copy`.
    unsafe fn copy(
        &self,
        from: usize,
        to: usize,
        bytes: usize,
        route: Route,
        stream: Handle,
    ) -> Result<()>;
    /// Never between two devices.
    ///
    /// # Safety
    /// As for `Backend::copy`.
    unsafe fn copy_rows(&self, rows: &Rows, route: Route, stream: Handle) -> Status;

    /// # Safety
    /// As for its namesake.
    unsafe fn load_image(&self, image: *const c_void) -> Result<Handle<'static>>;
    fn parameter_sizes(&self, _kernel: Handle) -> Result<Option<Vec<usize>>> {
        Ok(None)
    }
    fn allow_shared_memory(&self, _kernel: Handle, _bytes: i32) -> Result<()> {
        Ok(())
    }
    /// Refuses a launch that the driver would get wrong.
    fn check_launch(_launch: &Launch) -> Result<()> {
        Ok(())
    }
    /// # Safety
    /// As for `Backend::launch`.
    unsafe fn launch_with_attributes(
        &self,
        _kernel: Handle,
        _launch: &Launch,
        _values: &[*const c_void],
        _stream: Handle,
    ) -> Result<()> {
        Err(unsupported("launch attributes"))
    }
}
