//! AMD's GPUs, through the HIP runtime.

mod search;
mod sys;

use super::backend::*;
use super::driver::{self, *};
use crate::abi::device_type::{ROCM, ROCM_HOST};
use crate::error::{Error, Result};
use std::ffi::{c_char, c_int, c_void};
use std::sync::OnceLock;
use sys::*;

pub(super) const FAMILY: Family = Family {
    title: "HIP",
    names: &["rocm", "hip"],
    memories: &[(Memory::Device, ROCM), (Memory::Pinned, ROCM_HOST)],
    is_inline: false,
    start: driver::start::<Hip>,
};

struct Hip {
    api: Required,
    devices: Vec<c_int>,
}

struct HipErrors {
    text: unsafe extern "C" fn(c_int) -> *const c_char,
    take_last: unsafe extern "C" fn() -> c_int,
}

impl Errors for HipErrors {
    fn text(&self, code: c_int) -> Option<String> {
        // SAFETY: `hipGetErrorString` takes any number, and gives a static string.
        unsafe { text_at((self.text)(code)) }
    }

    fn forget_last(&self) {
        // SAFETY: `hipGetLastError` takes nothing.
        unsafe { (self.take_last)() };
    }
}

fn direction(route: Route) -> c_int {
    match (route.from, route.to) {
        (Side::Host, Side::Device(_)) => HOST_TO_DEVICE,
        (Side::Device(_), Side::Host) => DEVICE_TO_HOST,
        (Side::Device(_), Side::Device(_)) => DEVICE_TO_DEVICE,
        _ => INFERRED,
    }
}

impl Vendor for Hip {
    const OLDEST_VERSION: c_int = 60_000_000;
    const BAD_PITCH: &[c_int] = &[code::INVALID_VALUE, INVALID_PITCH];
    const HAS_FRAGILE_NULL_STREAM: bool = true;

    fn open() -> Result<DriverFile> {
        DriverFile::open("TENON_HIP_LIBRARY", search::candidates)
    }

    fn errors(file: DriverFile) -> Result<&'static dyn Errors> {
        static ERRORS: OnceLock<HipErrors> = OnceLock::new();
        // SAFETY: the fields have those functions' prototypes.
        let (text, take_last) =
            unsafe { (file.function("hipGetErrorString")?, file.function("hipGetLastError")?) };
        Ok(ERRORS.get_or_init(|| HipErrors { text, take_last }))
    }

    fn names(_: DriverFile) -> Names {
        COMMON_NAMES
    }

    fn load(file: DriverFile, errors: &'static dyn Errors) -> Result<Self> {
        Ok(Self { api: Required::load(file, errors)?, devices: Vec::new() })
    }

    fn set_devices(&mut self, devices: &[c_int]) {
        self.devices = devices.to_vec();
    }

    fn split_version(version: c_int) -> (c_int, c_int) {
        (version / 10_000_000, version % 10_000_000 / 100_000)
    }

    fn attribute_code(attribute: Attribute) -> c_int {
        attribute_code(attribute)
    }

    /// Without the features that follow the name, as in `gfx942:sramecc+`.
    fn architecture(&self, device: i32, _: &dyn Fn(Attribute) -> Result<i64>) -> Result<String> {
        let mut properties = Properties([0; _]);
        self.api.hipGetDevicePropertiesR0600(&mut properties, device)?;
        Ok(text_in(&properties.0[ARCHITECTURE]).split(':').next().unwrap_or_default().into())
    }

    #[inline]
    fn current_device(&self) -> Result<i32> {
        read(|out| self.api.hipGetDevice(out))
    }

    fn set_current_device(&self, device: i32) -> Result<()> {
        Ok(self.api.hipSetDevice(device)?)
    }

    #[inline]
    fn enter(&self, device: i32) -> Result<Entered> {
        let before = self.current_device()?;
        if before != device {
            self.set_current_device(device)?;
        }
        Ok(Entered { has_switched: before != device, before: before as usize })
    }

    #[inline]
    fn leave(&self, entered: Entered) -> Result<()> {
        let before = entered.before as i32;
        if entered.has_switched {
            let restore = || self.set_current_device(before);
            return restore().inspect_err(|_| _ = restore());
        }
        let now = self.current_device();
        if !now.as_ref().is_ok_and(|&now| now == before) {
            self.set_current_device(before)?;
        }
        now.map(drop)
    }

    fn owns_stream(&self, device: i32, stream: Handle) -> Result<bool> {
        Ok(read(|out| self.api.hipStreamGetDevice(stream, out))? == self.devices[device as usize])
    }

    /// Pageable memory is unregistered in some versions, and an invalid value in others.
    fn is_pinned(&self, address: usize) -> Result<bool> {
        let mut attributes = PointerAttributes::default();
        let status = self.api.hipPointerGetAttributes(&mut attributes, address);
        Ok(succeeded(status, &[code::INVALID_VALUE])?
            && attributes.memory_type != MEMORY_UNREGISTERED)
    }

    unsafe fn copy(
        &self,
        from: usize,
        to: usize,
        bytes: usize,
        route: Route,
        stream: Handle,
    ) -> Result<()> {
        // SAFETY: by the caller's promise.
        Ok(unsafe {
            match (route.from, route.to) {
                (Side::Device(source), Side::Device(target)) if source != target => {
                    self.api.hipMemcpyPeerAsync(to, target, from, source, bytes, stream)
                }
                _ => self.api.hipMemcpyAsync(to, from, bytes, direction(route), stream),
            }
        }?)
    }

    unsafe fn copy_rows(&self, rows: &Rows, route: Route, stream: Handle) -> Status {
        let (Rows { from, from_pitch, to, to_pitch, width, height }, kind) =
            (rows, direction(route));
        // SAFETY: by the caller's promise.
        unsafe {
            self.api.hipMemcpy2DAsync(
                *to,
                *to_pitch,
                *from,
                *from_pitch,
                *width,
                *height,
                kind,
                stream,
            )
        }
    }

    unsafe fn load_image(&self, image: *const c_void) -> Result<Handle<'static>> {
        // SAFETY: by the caller's promise.
        read(|out| unsafe { self.api.hipModuleLoadData(out, image) })
    }

    fn check_launch(&Launch { grid, block, .. }: &Launch) -> Result<()> {
        if grid.iter().zip(block).all(|(blocks, threads)| blocks.checked_mul(threads).is_some()) {
            return Ok(());
        }
        Err(Error::value(format!(
            "grid {grid:?} and block {block:?} have 2^32 or more threads on one axis, \
             which HIP cannot launch"
        )))
    }
}
