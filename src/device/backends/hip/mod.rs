//! AMD's GPUs, through the HIP runtime.

mod search;
mod sys;

use super::cuda_like::{self, Names, PriorityNames, UploadNames, Vendor, code};
use super::loader::*;
use super::pieces::{Rows, Run};
use super::status::*;
use crate::abi::device_type::{ROCM, ROCM_HOST};
use crate::device::hal::*;
use crate::error::{Error, Result};
use crate::sync::OnceCell;
use std::ffi::c_int;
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

impl Vendor for Hip {
    const SEARCH: Search =
        Search { variable: "TENON_HIP_LIBRARY", candidates: search::candidates, symbol: "hipInit" };
    const OLDEST_VERSION: c_int = 60_000_000;
    const BAD_PITCH: &[c_int] = &[code::INVALID_VALUE, INVALID_PITCH];
    const HAS_FRAGILE_NULL_STREAM: bool = true;
    const MAX_PITCH: c_int = 58;
    const UPLOAD_NAMES: UploadNames = UploadNames { graph_upload: "hipGraphUpload" };
    const PRIORITY_NAMES: PriorityNames =
        PriorityNames { stream_create: "hipStreamCreateWithPriority" };

    fn errors(file: DriverFile) -> Result<&'static dyn Errors> {
        let errors = HipErrors::load(file)?;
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
        let with_features = text_in(&properties.0[ARCHITECTURE]);
        Ok(with_features.split(':').next().unwrap_or_default().into())
    }

    #[inline]
    fn current_device(&self) -> Result<i32> {
        read(|out| self.api.hipGetDevice(out))
    }

    fn set_current_device(&self, device: i32) -> Result<()> {
        Ok(self.api.hipSetDevice(device)?)
    }

    #[inline(always)]
    fn enter(&self, device: i32, _: ContextHandle) -> Result<Entered> {
        let before = self.current_device()?;
        if before != device {
            self.set_current_device(device)?;
        }
        Ok(Entered { has_switched: before != device, device: before, ..Entered::default() })
    }

    #[inline]
    fn leave(&self, entered: &Entered) -> Result<()> {
        let before = entered.device;
        if entered.has_switched {
            let result = self.set_current_device(before);
            if result.is_err() {
                // The host's thread must not be left on another device, so try once more.
                let _ = self.set_current_device(before);
            }
            return result;
        }
        // A kernel may have changed it. If the query fails, it is set anyway.
        let now = self.current_device();
        if !now.as_ref().is_ok_and(|&now| now == before) {
            self.set_current_device(before)?;
        }
        now?;
        Ok(())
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
        succeeded(api.hipDeviceEnablePeerAccess(peer, 0), &[code::PEER_ALREADY_ENABLED])?;
        Ok(true)
    }

    fn is_pinned(&self, address: usize) -> Result<bool> {
        Ok(self.device_of(address)?.is_some())
    }

    /// For pageable memory, some versions answer "unregistered" and others fail with "invalid
    /// value".
    fn device_of(&self, address: usize) -> Result<Option<i32>> {
        let mut attributes = PointerAttributes::default();
        let status = self.api.hipPointerGetAttributes(&mut attributes, address);
        let is_known = succeeded(status, &[code::INVALID_VALUE])?
            && attributes.memory_type != MEMORY_UNREGISTERED;
        Ok(is_known.then_some(attributes.device))
    }

    fn copy(&self, run: &Run) -> Result<()> {
        Ok(self.api.copy(run)?)
    }

    fn copy_rows(&self, rows: &Rows) -> Status {
        self.api.copy_rows(rows)
    }

    /// On HIP 7, a graph with two first nodes does not wait for its stream's earlier work.
    fn add_root(&self, stream: StreamHandle) -> Result<()> {
        self.api.add_empty_node(stream)
    }

    /// HIP overflows the stack at the end of a capture whose streams have waited for each other's
    /// events in a cycle.
    fn last_nodes(&self, stream: StreamHandle) -> Result<Option<CaptureNodes>> {
        let (_, nodes) = self.api.capture_so_far(stream)?;
        Ok(Some(nodes))
    }

    fn depend_on(&self, stream: StreamHandle, nodes: &CaptureNodes) -> Result<()> {
        self.api.depend_on(stream, nodes)
    }

    fn load_image(&self, image: ImageBytes) -> Result<LoadedImage> {
        self.api.load_image(image)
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
