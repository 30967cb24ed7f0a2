//! Chooses the default device, and describes devices and their memory.
#![forbid(unsafe_code)]

use super::allocator::Usage;
use super::device::Device;
use super::hal::{Attribute, Identity, Unusable};
use super::registry::{BACKENDS, DeviceName, Registration};
use crate::abi::DLDevice;
use crate::container::{Map, MapBuilder};
use crate::error::{Error, Lossy, Result};
use crate::value::Any;
use std::fmt::{self, Write};

const VARIABLE: &str = "TENON_DEVICE";
const EXAMPLES: &str = "a device such as cpu, cuda:1 or rocm";

const PROPERTIES: [(&str, Attribute); 18] = [
    ("multiprocessors", Attribute::Multiprocessors),
    ("warp_size", Attribute::WarpSize),
    ("capability_major", Attribute::CapabilityMajor),
    ("capability_minor", Attribute::CapabilityMinor),
    ("max_threads_per_block", Attribute::ThreadsPerBlock),
    ("max_threads_per_multiprocessor", Attribute::ThreadsPerMultiprocessor),
    ("max_block_x", Attribute::Block(0)),
    ("max_block_y", Attribute::Block(1)),
    ("max_block_z", Attribute::Block(2)),
    ("max_grid_x", Attribute::Grid(0)),
    ("max_grid_y", Attribute::Grid(1)),
    ("max_grid_z", Attribute::Grid(2)),
    ("shared_memory_per_block", Attribute::SharedPerBlock),
    ("shared_memory_per_block_opt_in", Attribute::SharedPerBlockOptIn),
    ("shared_memory_per_multiprocessor", Attribute::SharedPerMultiprocessor),
    ("clock_khz", Attribute::ClockKhz),
    ("memory_clock_khz", Attribute::MemoryClockKhz),
    ("l2_cache_bytes", Attribute::L2Bytes),
];

/// The one that `TENON_DEVICE` names, or else the first of the first back end that has any.
pub(crate) fn default_device() -> Result<DLDevice> {
    let Some(wanted) = std::env::var_os(VARIABLE).filter(|wanted| !wanted.is_empty()) else {
        return first_device();
    };
    let wanted = wanted.to_string_lossy();
    let (backend, id) = parse(&wanted)
        .ok_or_else(|| Error::value(format!("{VARIABLE} is `{wanted}`, not {EXAMPLES}")))?;
    backend.device(id).map(|device| device.id).map_err(|why| {
        Error::runtime(format!(
            "{VARIABLE} is `{wanted}`, which is unusable: {}",
            Lossy(why.message())
        ))
    })
}

fn first_device() -> Result<DLDevice> {
    for backend in &BACKENDS {
        match backend.probe() {
            Ok(devices) => return Ok(devices[0].id),
            // The parent's default would otherwise turn into another device in silence.
            Err(Unusable { why, .. }) if backend.is_cut_off() => {
                return Err(Error::runtime(format!(
                    "there is no default device: {why}; start a new process in place of forking, \
                     or name the CPU, as {VARIABLE}=cpu does"
                )));
            }
            Err(_) => {}
        }
    }
    Ok(Device::host().id)
}

/// The device that `text` names, as `TENON_DEVICE` would. No driver is started.
pub(crate) fn from_name(text: &[u8]) -> Result<DLDevice> {
    let parsed = str::from_utf8(text).ok().and_then(parse);
    let (backend, device_id) =
        parsed.ok_or_else(|| Error::value(format!("`{}` is not {EXAMPLES}", Lossy(text))))?;
    Ok(DLDevice { device_type: backend.family.device_type(), device_id })
}

/// The devices of every usable back end, the default's first. It starts each driver.
pub(crate) fn list() -> Vec<DLDevice> {
    let usable = BACKENDS.iter().filter_map(|backend| backend.probe().ok());
    usable.flatten().map(|device| device.id).collect()
}

fn parse(text: &str) -> Option<(&'static Registration, i32)> {
    let (name, id) = text.trim().split_once(':').unwrap_or((text.trim(), "0"));
    let backend = Registration::named(name)?;
    // `parse` alone would take a sign.
    if !id.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    Some((backend, id.parse().ok()?))
}

/// 0 for a type with no back end, or with an unusable one.
pub(crate) fn count(device_type: i32) -> Result<i32> {
    if device_type <= 0 {
        return Err(Error::value(format!("{device_type} is no device type")));
    }
    let devices = Registration::of(device_type).ok().and_then(|backend| backend.probe().ok());
    Ok(devices.map_or(0, |devices| devices.len() as i32))
}

/// The id of this thread's current device of a type.
pub(crate) fn current(device_type: i32) -> Result<i32> {
    Registration::of(device_type)?.device(0)?.context.backend().current_device()
}

/// The id of the device of a type that has the memory at `address`, if its driver knows of one.
pub(crate) fn of_pointer(device_type: i32, address: usize) -> Result<Option<i32>> {
    Registration::of(device_type)?.device(0)?.context.backend().device_of(address)
}

/// Each back end with its devices, or with why it is unusable; then the default device.
pub(crate) fn report() -> String {
    let mut text = String::new();
    for backend in &BACKENDS {
        write_backend(&mut text, backend).expect("a string takes any text");
    }
    text + &match default_device() {
        Ok(device) => format!("Default device: {}\n", DeviceName(device)),
        Err(why) => format!("No default device: {}\n", Lossy(why.message())),
    }
}

fn write_backend(text: &mut String, backend: &'static Registration) -> fmt::Result {
    let title = backend.family.title;
    let devices = match backend.probe() {
        Ok(devices) => devices,
        Err(Unusable { why, file }) => {
            writeln!(text, "{title}: unusable: {why}")?;
            return file.map_or(Ok(()), |file| writeln!(text, "  in {file}"));
        }
    };
    writeln!(text, "{title}: {}", devices[0].context.backend().describe())?;
    for device in devices {
        write!(text, "  {}  ", DeviceName(device.id))?;
        match device.context.backend().identify(device.id.device_id) {
            Ok(Identity { name, architecture, total_memory }) => {
                let gibibytes = total_memory as f64 / f64::from(1 << 30);
                writeln!(text, "{name}, {architecture}, {gibibytes:.1} GiB")?;
            }
            Err(why) => writeln!(text, "{}", Lossy(why.message()))?,
        }
    }
    Ok(())
}

impl Device {
    /// Makes it this thread's current device of its type.
    pub(crate) fn set_current(&self) -> Result<()> {
        self.runtime().note_use(self.id.device_id);
        self.context.backend().set_current_device(self.id.device_id)
    }

    /// The same keys on every back end. Reading them makes no context.
    pub(crate) fn properties(&self) -> Result<Map> {
        let id = self.id.device_id;
        let Identity { name, architecture, total_memory } = self.context.backend().identify(id)?;
        let mut map = MapBuilder::with_capacity(4 + PROPERTIES.len())?;
        map.insert(Any::str("name")?, Any::str(name)?)?;
        map.insert(Any::str("architecture")?, Any::str(architecture)?)?;
        map.insert(Any::str("pci_bus_id")?, Any::str(self.context.backend().pci_bus_id(id)?)?)?;
        map.insert(Any::str("total_memory")?, (total_memory as i64).into())?;
        for (key, attribute) in PROPERTIES {
            map.insert(Any::str(key)?, self.context.backend().attribute(id, attribute)?.into())?;
        }
        Ok(map.finish())
    }

    /// The device's memory in bytes, and Tenon's share of it.
    pub(crate) fn memory_info(&self) -> Result<Map> {
        let backend = self.context.backend();
        let total = backend.identify(self.id.device_id)?.total_memory;
        let free = self.context.run_relaxed(|| backend.free_memory())?;
        let (Usage { used, cached }, limit) = if self.is_cpu() {
            (Usage::default(), 0)
        } else {
            let allocator = self.allocator.lock();
            (allocator.usage(), allocator.limit())
        };
        let sizes = [
            ("total", total),
            ("free", free),
            ("used", used),
            ("cached", cached),
            ("cache_limit", limit),
        ];
        let mut map = MapBuilder::with_capacity(sizes.len())?;
        for (key, bytes) in sizes {
            map.insert(Any::str(key)?, (bytes as i64).into())?;
        }
        Ok(map.finish())
    }
}
