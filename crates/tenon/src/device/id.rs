//! Names, finds and describes devices.

use crate::builtin;
use crate::convert::conversions;
use crate::handle::Handle;
use crate::runtime::{check, output};
use crate::sys::DLDeviceType::*;
use crate::sys::{DLDevice, index};
use crate::{Error, Map, Result, Value};
use std::fmt;

/// A device, or a kind of host memory. It parses from, and prints as, a name such as `cuda:1`.
///
/// ```
/// use tenon::Device;
///
/// assert_eq!("cuda:1".parse::<Device>()?, Device::cuda(1));
/// assert_eq!(Device::CPU.count()?, 1);
/// # Ok::<(), tenon::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Device {
    /// The kind, by DLPack's numbers.
    pub device_type: i32,
    /// Counts from 0 within its kind.
    pub id: i32,
}

/// A device's memory, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Memory {
    /// All that the device has.
    pub total: u64,
    /// What the driver has left to give.
    pub free: u64,
    /// In Tenon's live tensors.
    pub used: u64,
    /// In dropped tensors that Tenon keeps for reuse.
    pub cached: u64,
    /// The bound on `cached`.
    pub cache_limit: u64,
}

/// A kind prints as its first name.
const NAMES: [(&str, i32); 8] = [
    ("cpu", kDLCPU as i32),
    ("cuda", kDLCUDA as i32),
    ("cuda_host", kDLCUDAHost as i32),
    ("cuda_managed", kDLCUDAManaged as i32),
    ("rocm", kDLROCM as i32),
    ("hip", kDLROCM as i32),
    ("rocm_host", kDLROCMHost as i32),
    ("ascend", kDLAscend as i32),
];

impl Device {
    /// The host's processor.
    pub const CPU: Self = Self { device_type: kDLCPU as i32, id: 0 };

    /// An NVIDIA GPU.
    pub const fn cuda(id: i32) -> Self {
        Self { device_type: kDLCUDA as i32, id }
    }

    /// An AMD GPU.
    pub const fn rocm(id: i32) -> Self {
        Self { device_type: kDLROCM as i32, id }
    }

    /// A Huawei NPU.
    pub const fn ascend(id: i32) -> Self {
        Self { device_type: kDLAscend as i32, id }
    }

    /// The device that `TENON_DEVICE` names; or else the first accelerator; or else the CPU.
    pub fn preferred() -> Result<Self> {
        // SAFETY: the function takes no pointer but its output.
        unsafe { output!(TenonDeviceDefault()) }.map(Self::from)
    }

    /// For people: each back end with its devices, or why it has none. It starts every driver.
    pub fn report() -> Result<String> {
        // SAFETY: the output is an owned string.
        let report = unsafe { Value::from_raw(output!(TenonDeviceReport())?) };
        Ok(String::from_utf8_lossy(report.as_bytes()?).into())
    }

    /// How many devices of its kind there are: 0 where the driver is absent or unusable.
    pub fn count(self) -> Result<i32> {
        // SAFETY: the function takes no pointer but its output.
        unsafe { output!(TenonDeviceCount(self.device_type)) }
    }

    /// Its `name`, `architecture`, `total_memory` and the other keys of `TenonDeviceProperties`.
    pub fn properties(self) -> Result<Map> {
        // SAFETY: the function takes only numbers, and its output is a new reference.
        let map = unsafe {
            Handle::from_owned(output!(TenonDeviceProperties(self.device_type, self.id))?)
        }?;
        Value::from_handle(map).get()
    }

    /// Makes it this thread's current device of its kind, for kernels that are called with no
    /// [`Stream`](crate::Stream).
    pub fn set_current(self) -> Result<()> {
        // SAFETY: the function takes only numbers.
        unsafe { check!(TenonDeviceSetCurrent(self.device_type, self.id)) }
    }

    /// Waits for all its work, and gives the memory of dropped tensors back to the driver.
    pub fn release_cache(self) -> Result<()> {
        // SAFETY: the function takes only numbers.
        unsafe { check!(TenonDeviceReleaseCache(self.device_type, self.id)) }
    }

    /// How much memory it has, and how much of that is Tenon's.
    pub fn memory(self) -> Result<Memory> {
        let map: Map = builtin::DEVICE_MEMORY.call((self,))?;
        let bytes = |key| map.get(key).map(Option::unwrap_or_default);
        Ok(Memory {
            total: bytes("total")?,
            free: bytes("free")?,
            used: bytes("used")?,
            cached: bytes("cached")?,
            cache_limit: bytes("cache_limit")?,
        })
    }

    /// Sets how many bytes of dropped tensors it may keep for reuse.
    pub fn set_cache_limit(self, bytes: u64) -> Result<()> {
        let bytes = bytes.try_into().unwrap_or(i64::MAX);
        // SAFETY: the function takes only numbers.
        unsafe { check!(TenonDeviceSetCacheLimit(self.device_type, self.id, bytes)) }
    }

    /// Lets its kernels reach the memory of another device of its kind, if the hardware can.
    pub fn enable_peer_access(self, peer_id: i32) -> Result<bool> {
        // SAFETY: the function takes no pointer but its output.
        unsafe { output!(TenonDeviceEnablePeerAccess(self.device_type, self.id, peer_id)) }
            .map(|is_enabled| is_enabled != 0)
    }

    /// Whether the host can read its memory directly.
    #[inline]
    pub(crate) fn is_host_memory(self) -> bool {
        use crate::sys::device_type::*;
        matches!(self.device_type, CPU | CUDA_HOST | CUDA_MANAGED | ROCM_HOST)
    }
}

impl From<DLDevice> for Device {
    #[inline]
    fn from(DLDevice { device_type, device_id }: DLDevice) -> Self {
        Self { device_type, id: device_id }
    }
}

impl From<Device> for DLDevice {
    #[inline]
    fn from(Device { device_type, id }: Device) -> Self {
        Self { device_type, device_id: id }
    }
}

conversions!(Device, "Device",
    from: |value| match (value.type_index(), value.payload()) {
        (index::DEVICE, word) => Ok(Self { device_type: word as i32, id: (word >> 32) as i32 }),
        _ => Err(value.mismatch("a device")),
    },
    into: |Self { device_type, id }| {
        let word = u64::from(device_type as u32) | u64::from(id as u32) << 32;
        Ok(Value::plain(index::DEVICE, word))
    }
);

impl std::str::FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let trimmed = text.trim();
        let (name, id) = trimmed.split_once(':').unwrap_or((trimmed, "0"));
        let kind = NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        match (kind, id.parse()) {
            (Some(&(_, device_type)), Ok(id @ 0..)) => Ok(Self { device_type, id }),
            _ => Err(Error::value(format!("`{text}` is not a device such as cpu, cuda:1 or rocm"))),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match NAMES.iter().find(|(_, kind)| *kind == self.device_type) {
            Some((name, _)) => write!(out, "{name}:{}", self.id),
            None => write!(out, "device {} of type {}", self.id, self.device_type),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}
