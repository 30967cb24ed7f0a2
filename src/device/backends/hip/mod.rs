//! AMD's GPUs, through the HIP runtime.

mod search;
mod sys;

use super::cuda_like::{self, Names, PoolNames, PriorityNames, Vendor, code};
use super::loader::*;
use super::pieces::Rows;
use crate::abi::device_type::{ROCM, ROCM_HOST};
use crate::device::hal::*;
use crate::error::{Error, Result};
use crate::sync::OnceCell;
use std::ffi::{c_char, c_int, c_void};
use sys::*;

pub(super) const FAMILY: Family = Family {
    title: "HIP",
    names: &["rocm", "hip"],
    memories: &[(Memory::Device, ROCM), (Memory::Pinned, ROCM_HOST)],
    alias: None,
    capabilities: Capabilities { events_read_their_stream: true, ..Capabilities::ACCELERATOR },
    start: cuda_like::start::<Hip>,
};

struct Hip {
    api: Required,
    peers: Option<Peers>,
    devices: Vec<c_int>,
}

struct HipErrors {
    text: unsafe extern "C" fn(c_int) -> *const c_char,
    take_last: unsafe extern "C" fn() -> c_int,
    peek_last: Option<unsafe extern "C" fn() -> c_int>,
}

impl Errors for HipErrors {
    fn text(&self, code: c_int) -> Option<String> {
        // SAFETY: `hipGetErrorString` takes any number, and gives a static string.
        unsafe { text_at((self.text)(code)) }
    }

    /// Recent versions do not store "not ready", so the last error may then still be the host's.
    fn forget_last(&self, code: c_int) {
        // SAFETY: neither function takes anything.
        unsafe {
            if code != code::NOT_READY || self.peek_last.is_none_or(|peek| peek() == code) {
                (self.take_last)();
            }
        }
    }
}

fn direction(path: CopyPath) -> c_int {
    match (path.from, path.to) {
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
    const MAX_PITCH: c_int = 58;
    const HAS_POOLS: c_int = 88;
    const POOL_NAMES: PoolNames = PoolNames {
        allocate: "hipMallocAsync",
        free: "hipFreeAsync",
        device_pool: "hipDeviceGetMemPool",
        trim: "hipMemPoolTrimTo",
        set_access: "hipMemPoolSetAccess",
    };
    const PRIORITY_NAMES: PriorityNames =
        PriorityNames { stream_create: "hipStreamCreateWithPriority" };

    fn open() -> Result<DriverFile> {
        DriverFile::open("TENON_HIP_LIBRARY", search::candidates)
    }

    fn errors(file: DriverFile) -> Result<&'static dyn Errors> {
        // SAFETY: the fields have those functions' prototypes.
        let errors = unsafe {
            HipErrors {
                text: file.function("hipGetErrorString")?,
                take_last: file.function("hipGetLastError")?,
                peek_last: file.function("hipPeekAtLastError").ok(),
            }
        };
        static ERRORS: OnceCell<HipErrors> = OnceCell::new();
        Ok(ERRORS.get_or_init(|| errors))
    }

    fn names(_: DriverFile) -> Names {
        COMMON_NAMES
    }

    fn load(file: DriverFile, errors: &'static dyn Errors) -> Result<Self> {
        Ok(Self {
            api: Required::load(file, errors)?,
            peers: Peers::load(file, errors).ok(),
            devices: Vec::new(),
        })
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
    fn enter(&self, device: i32, _: ContextHandle) -> Result<Entered> {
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

    fn context_of(&self, device: i32, stream: StreamHandle) -> Result<Option<ContextHandle>> {
        let number = read(|out| self.api.hipStreamGetDevice(stream, out))?;
        Ok((number == self.devices[device as usize]).then(Handle::default))
    }

    fn enable_peer_access(&self, device: i32, peer: i32) -> Result<bool> {
        let Some(api) = &self.peers else { return Ok(false) };
        if read(|out| api.hipDeviceCanAccessPeer(out, device, peer))? == 0 {
            return Ok(false);
        }
        succeeded(api.hipDeviceEnablePeerAccess(peer, 0), &[code::PEER_ALREADY_ENABLED])
            .map(|_| true)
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
        path: CopyPath,
        stream: StreamHandle,
    ) -> Result<()> {
        // SAFETY: by the caller's promise.
        Ok(unsafe {
            match path.peers() {
                // In a capture `hipMemcpyPeerAsync` is not recorded: it runs at once, and succeeds.
                Some(_) if path.is_captured => {
                    self.api.hipMemcpyAsync(to, from, bytes, INFERRED, stream)
                }
                Some((source, target)) => {
                    self.api.hipMemcpyPeerAsync(to, target, from, source, bytes, stream)
                }
                _ => self.api.hipMemcpyAsync(to, from, bytes, direction(path), stream),
            }
        }?)
    }

    unsafe fn copy_rows(&self, rows: &Rows, path: CopyPath, stream: StreamHandle) -> Status {
        let (Rows { from, from_pitch, to, to_pitch, width, height }, kind) =
            (rows, direction(path));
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

    unsafe fn load_image(&self, image: *const c_void) -> Result<ImageHandle<'static>> {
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
