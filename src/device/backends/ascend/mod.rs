//! Huawei's Ascend NPUs, through ACL.

mod arguments;
mod chip;
mod search;

mod sys;

mod binary;
mod errors;

mod captures;
mod contexts;
mod copies;
mod kernels;

mod backend;

use super::loader::{self, DriverFile, Search};
use super::status::read;
use crate::abi::DLDeviceType::{kDLAscend, kDLCPU, kDLExtDev};
use crate::device::hal::{Alias, Capabilities, ContextHandle, Family, Memory};
use crate::error::{Error, Result};
use crate::sync::{Mutex, OnceCell};
use errors::Messages;
use kernels::Launcher;
use std::sync::atomic::AtomicBool;
use sys::*;

pub(super) const FAMILY: Family = Family {
    title: "Ascend",
    names: &["ascend", "npu"],
    memories: &[(Memory::Device, kDLAscend as i32), (Memory::Pinned, kDLCPU as i32)],
    alias: Some(Alias { device_type: kDLExtDev as i32, is_active: search::has_torch_npu }),
    capabilities: Capabilities {
        waits_across_devices: false,
        // ACL rounds a size up to 32 and adds 32, and kernels count on that.
        block_padding: 63,
        ..Capabilities::ACCELERATOR
    },
    start: |id| loader::start(id, &SEARCH, Ascend::start),
};

struct Ascend {
    core: Core,
    messages: &'static Messages,
    device_info: Option<DeviceInfo>,
    peers: Option<Peers>,
    pointers: Option<Pointers>,
    wide_fills: Option<WideFills>,
    captures: Option<Captures>,
    launcher: Option<Launcher>,
    /// Each device's default context, once it has been used.
    contexts: Vec<OnceCell<ContextHandle>>,
    /// Contexts of the host's own whose streams have been wrapped, each with its device.
    host_contexts: Mutex<Vec<(i32, ContextHandle)>>,
    /// Set at the first refusal, since ACL logs each one.
    lacks_2d_copies: AtomicBool,
    /// See `are_peers`.
    peer_pairs: Vec<AtomicBool>,
    /// ACL has one name for all the devices of a process.
    chip: String,
    description: String,
}

const SEARCH: Search =
    Search { variable: "TENON_ASCEND_LIBRARY", candidates: search::candidates, symbol: "aclInit" };

impl Ascend {
    /// Binds every required symbol before calling any. ACL is never finalized, since that would end
    /// it for the host too.
    fn start(file: DriverFile, path: &str) -> Result<Self> {
        let [recent_message, chip_name] = GetText::load(file)?;
        static MESSAGES: OnceCell<Messages> = OnceCell::new();
        let messages = MESSAGES.get_or_init(|| Messages(recent_message));
        let core = Core::load(file, messages)?;
        messages.succeeded(core.init(), &[ACL_ERROR_REPEAT_INITIALIZE])?;
        let count = read(|out| core.aclrtGetDeviceCount(out))? as usize;
        if count == 0 {
            return Err(Error::runtime("the driver finds no device"));
        }
        let chip = chip_name.call().unwrap_or_else(|| "Ascend".into());
        let description = match Version::load(file, messages) {
            Ok(api) => {
                let [major, minor, patch] =
                    read(|[a, b, c]: &mut [i32; 3]| api.aclrtGetVersion(a, b, c))?;
                format!("{path}, version {major}.{minor}.{patch}")
            }
            Err(_) => path.to_owned(),
        };
        let tables = ParameterTables::load(file, messages).ok();
        let binaries = Binaries::load(file, messages).ok();
        let captures = match Captures::load(file, messages) {
            Ok(api) => api.is_supported(messages)?.then_some(api),
            Err(_) => None,
        };
        Ok(Self {
            core,
            messages,
            device_info: DeviceInfo::load(file, messages).ok(),
            peers: Peers::load(file, messages).ok(),
            pointers: Pointers::load(file, messages).ok(),
            wide_fills: WideFills::load(file, messages)
                .ok()
                .filter(|_| chip::has_wide_fills(&chip)),
            captures,
            launcher: binaries.map(|binaries| Launcher::new(binaries, tables, messages)),
            contexts: (0..count).map(|_| OnceCell::new()).collect(),
            host_contexts: Mutex::default(),
            lacks_2d_copies: AtomicBool::new(false),
            peer_pairs: (0..count * count).map(|_| AtomicBool::new(false)).collect(),
            chip,
            description,
        })
    }
}
