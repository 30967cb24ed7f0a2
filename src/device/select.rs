//! Finds, names and describes devices.
#![forbid(unsafe_code)]

use super::Device;
use super::backend::{Attribute, Identity, Memory, Unusable};
use super::runtime::{RUNTIMES, Runtime};
use crate::abi::DLDevice;
use crate::container::{Map, MapBuilder};
use crate::error::{Error, Lossy, Result};
use crate::value::Any;
use std::fmt::{self, Write};

const VARIABLE: &str = "TENON_DEVICE";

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
        let first = RUNTIMES.iter().find_map(|runtime| runtime.probe().ok()?.first());
        return Ok(first.unwrap_or(Device::host()).id);
    };
    let wanted = wanted.to_string_lossy();
    let (runtime, id) = parse(&wanted).ok_or_else(|| {
        Error::value(format!("{VARIABLE} is `{wanted}`, not a device such as cpu, cuda:1 or rocm"))
    })?;
    runtime.device(id).map(|device| device.id).map_err(|why| {
        Error::runtime(format!(
            "{VARIABLE} is `{wanted}`, which is unusable: {}",
            Lossy(why.message())
        ))
    })
}

fn parse(text: &str) -> Option<(&'static Runtime, i32)> {
    let (name, id) = text.trim().split_once(':').unwrap_or((text.trim(), "0"));
    let is_named = |known: &&str| known.eq_ignore_ascii_case(name);
    let runtime = RUNTIMES.iter().find(|runtime| runtime.family.names.iter().any(is_named))?;
    Some((runtime, id.parse().ok().filter(|_| id.bytes().all(|byte| byte.is_ascii_digit()))?))
}

/// 0 for a type with no back end, or with an unusable one.
pub(crate) fn count(device_type: i32) -> Result<i32> {
    if device_type <= 0 {
        return Err(Error::value(format!("{device_type} is no device type")));
    }
    let devices = Runtime::of(device_type).ok().and_then(|runtime| runtime.probe().ok());
    Ok(devices.map_or(0, |devices| devices.len() as i32))
}

/// The id of this thread's current device of a type.
pub(crate) fn current(device_type: i32) -> Result<i32> {
    Runtime::of(device_type)?.device(0)?.backend.current_device()
}

/// Each back end with its devices, or with why it is unusable; then the default device.
pub(crate) fn report() -> String {
    let mut text = String::new();
    for runtime in &RUNTIMES {
        write_runtime(&mut text, runtime).expect("a string takes any text");
    }
    text + &match default_device() {
        Ok(device) => format!("Default device: {}\n", Named(device)),
        Err(why) => format!("No default device: {}\n", Lossy(why.message())),
    }
}

fn write_runtime(text: &mut String, runtime: &'static Runtime) -> fmt::Result {
    let title = runtime.family.title;
    let devices = match runtime.probe() {
        Ok(devices) => devices,
        Err(Unusable { why, file }) => {
            writeln!(text, "{title}: unusable: {why}")?;
            return file.map_or(Ok(()), |file| writeln!(text, "  in {file}"));
        }
    };
    writeln!(text, "{title}: {}", devices[0].backend.describe())?;
    for device in devices {
        write!(text, "  {}  ", Named(device.id))?;
        match device.backend.identify(device.id.device_id) {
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
        self.note_use();
        self.backend.set_current_device(self.id.device_id)
    }

    /// The same keys on every back end. Reading them makes no context.
    pub(crate) fn properties(&self) -> Result<Map> {
        let id = self.id.device_id;
        let Identity { name, architecture, total_memory } = self.backend.identify(id)?;
        let mut map = MapBuilder::with_capacity(3 + PROPERTIES.len())?;
        map.insert(Any::str("name")?, Any::str(name)?)?;
        map.insert(Any::str("architecture")?, Any::str(architecture)?)?;
        map.insert(Any::str("total_memory")?, (total_memory as i64).into())?;
        for (key, attribute) in PROPERTIES {
            map.insert(Any::str(key)?, self.backend.attribute(id, attribute)?.into())?;
        }
        Ok(map.finish())
    }
}

/// Shows a device as `TENON_DEVICE` would name it.
pub(super) struct Named(pub(super) DLDevice);

impl fmt::Display for Named {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let DLDevice { device_type, device_id } = self.0;
        let Some((runtime, memory)) = Runtime::of_memory(device_type) else {
            return write!(out, "device {device_id} of type {device_type}");
        };
        let suffix = match memory {
            Memory::Device => "",
            Memory::Pinned => "_host",
            Memory::Managed => "_managed",
        };
        write!(out, "{}{suffix}:{device_id}", runtime.family.names[0])
    }
}
