//! Finds back ends by device type or by name, and starts each on first use.

use super::backends::FAMILIES;
use super::device::Device;
use super::hal::{Family, Memory, Unusable};
use super::runtime::{Liveness, Runtime};
use crate::abi::DLDevice;
use crate::error::{Error, Result};
use crate::os;
use crate::sync::{OnceCell, lock};
use crate::tensor::HOST;
use std::fmt;
use std::sync::Mutex;
use std::sync::atomic::Ordering;

/// A back end's place in this process, whether or not it has started.
pub(super) struct Registration {
    pub(super) family: &'static Family,
    liveness: Liveness,
    /// A forked child never finds it held: it is locked only after `liveness.start()`, and a child
    /// refuses a started driver first.
    starting: Mutex<()>,
    devices: OnceCell<Result<Vec<Device>, Unusable>>,
}

pub(super) static BACKENDS: [Registration; FAMILIES.len()] = {
    let mut backends = [const { Registration::new(FAMILIES[0]) }; FAMILIES.len()];
    let mut at = 0;
    while at < FAMILIES.len() {
        backends[at].family = FAMILIES[at];
        at += 1;
    }
    backends
};

/// Starts the CPU at load, so that no fork can find it half started. No driver is touched.
///
/// The object types register themselves on first use instead, since a program that uses no device
/// must see only upstream's types.
pub(crate) fn prepare() {
    // A handler that was registered on first use would be missed by a fork already under way.
    os::at_fork(os::ForkHandlers { in_child: Some(note_fork), ..Default::default() });
    Device::host();
}

impl Registration {
    const fn new(family: &'static Family) -> Self {
        Self {
            family,
            liveness: Liveness::new(),
            starting: Mutex::new(()),
            devices: OnceCell::new(),
        }
    }

    /// The back end, and the kind of its memory, that a DLPack device type names.
    #[inline]
    pub(super) fn of_memory(device_type: i32) -> Option<(&'static Self, Memory)> {
        // Try the CPU first, since Ascend lists the CPU's type for its pinned memory too.
        for backend in BACKENDS.iter().rev() {
            if let Some(memory) = backend.family.memory_of(device_type) {
                return Some((backend, memory));
            }
        }
        Some((Self::of_alias(device_type)?, Memory::Device))
    }

    #[cold]
    fn of_alias(device_type: i32) -> Option<&'static Self> {
        BACKENDS.iter().find(|backend| {
            let alias = backend.family.alias.as_ref();
            alias.is_some_and(|alias| alias.device_type == device_type && (alias.is_active)())
        })
    }

    pub(super) fn of(device_type: i32) -> Result<&'static Self> {
        match Self::of_memory(device_type) {
            Some((backend, Memory::Device)) => Ok(backend),
            _ => Err(Error::value(format!("no back end has devices of type {device_type}"))),
        }
    }

    pub(super) fn named(name: &str) -> Option<&'static Self> {
        let is_named = |known: &&str| known.eq_ignore_ascii_case(name);
        BACKENDS.iter().find(|backend| backend.family.names.iter().any(is_named))
    }

    /// Whether this is the back end of `device`.
    pub(super) fn has(&self, device: &Device) -> bool {
        std::ptr::eq(self.family, device.runtime().family)
    }

    /// Its devices if it has started and is usable, and otherwise none.
    pub(super) fn started(&self) -> &[Device] {
        match self.devices.get() {
            Some(Ok(devices)) if self.liveness.is_alive() => devices,
            _ => &[],
        }
    }

    /// Whether its devices were lost to this process by a fork, or by its exit.
    pub(super) fn is_cut_off(&self) -> bool {
        !self.liveness.is_alive() && !matches!(self.devices.get(), Some(Err(_)))
    }

    /// Starts the driver, if nothing has, and gives its devices or why it has none.
    #[inline]
    pub(super) fn probe(&'static self) -> Result<&'static [Device], Unusable> {
        let devices = match self.devices.get() {
            Some(Err(unusable)) => return Err(unusable.clone()),
            _ if !self.liveness.is_alive() => {
                return Err(Unusable { why: self.liveness.why_dead(self.family), file: None });
            }
            Some(devices) => devices,
            None => self.start_once(),
        };
        devices.as_deref().map_err(Clone::clone)
    }

    #[inline]
    pub(super) fn device(&'static self, id: i32) -> Result<&'static Device> {
        let devices = self.probe().map_err(|unusable| Error::runtime(unusable.why))?;
        devices.get(id as usize).ok_or_else(|| {
            let Family { title, names, .. } = self.family;
            let count = devices.len();
            Error::value(format!("there is no device {}:{id}: {title} has {count}", names[0]))
        })
    }

    #[cold]
    fn start_once(&'static self) -> &'static Result<Vec<Device>, Unusable> {
        if !self.family.capabilities.is_cpu {
            self.liveness.start();
        }
        let _starting = lock(&self.starting);
        self.devices.get_or_init(|| self.start())
    }

    fn start(&'static self) -> Result<Vec<Device>, Unusable> {
        let driver = Box::leak((self.family.start)(self.family.id())?);
        if !self.family.capabilities.is_cpu {
            // It is registered after the driver's own exit handlers, so it runs before them.
            os::at_exit(note_exit);
        }
        let runtime = &*Box::leak(Box::new(Runtime::new(self.family, &self.liveness, driver)));
        let device_type = self.family.device_type();
        let ids = (0..runtime.backend.device_count())
            .map(|device_id| DLDevice { device_type, device_id });
        Ok(ids.map(|id| Device::new(runtime, id)).collect())
    }
}

extern "C" fn note_fork() {
    for backend in &BACKENDS {
        backend.liveness.end(Liveness::FORKED);
    }
}

extern "C" fn note_exit() {
    for backend in &BACKENDS {
        backend.liveness.end(Liveness::EXITED);
    }
}

impl Device {
    /// Starts its driver, if nothing has.
    pub(crate) fn get(id: DLDevice) -> Result<&'static Self> {
        Registration::of(id.device_type)?.device(id.device_id)
    }

    pub(super) fn host() -> &'static Self {
        Self::get(HOST).expect("the CPU is always there")
    }

    /// The accelerator whose own memory `place` names, or `None` if the host can reach that memory.
    pub(super) fn accelerator_at(place: DLDevice) -> Result<Option<&'static Self>> {
        match Registration::of_memory(place.device_type) {
            Some((backend, Memory::Device)) if !backend.family.capabilities.is_cpu => {
                backend.device(place.device_id).map(Some)
            }
            Some(_) => Ok(None),
            None => Err(Error::value(format!("no back end can reach {}", DeviceName(place)))),
        }
    }

    /// All the devices of its back end.
    pub(super) fn siblings(&self) -> &'static [Self] {
        BACKENDS.iter().find(|backend| backend.has(self)).map_or(&[], Registration::started)
    }

    /// Whether its kernels can use memory that is at `place`.
    #[inline]
    pub(super) fn reaches(&self, place: DLDevice) -> bool {
        if place == self.id {
            return true;
        }
        let Some((backend, memory)) = Registration::of_memory(place.device_type) else {
            return false;
        };
        match memory {
            Memory::Device if self.is_cpu() => backend.has(self),
            Memory::Device => backend.has(self) && self.has_access_to(place.device_id),
            Memory::Pinned | Memory::Managed => self.is_cpu() || backend.has(self),
        }
    }

    /// Whether it can use the memory of the device with that id, of the same back end.
    pub(super) fn has_access_to(&self, sibling: i32) -> bool {
        let flag = self.peers.get(sibling as usize);
        sibling == self.id.device_id || flag.is_some_and(|flag| flag.load(Ordering::Acquire))
    }

    /// Lets this device's kernels and copies use a sibling's memory. False if the hardware cannot.
    pub(crate) fn enable_peer_access(&self, peer: i32) -> Result<bool> {
        Self::get(DLDevice { device_id: peer, ..self.id })?;
        if self.has_access_to(peer) {
            return Ok(true);
        }
        let enable = || self.context.backend().enable_peer_access(self.id.device_id, peer);
        let is_enabled = self.context.run_relaxed(enable)?;
        if is_enabled {
            self.peers[peer as usize].store(true, Ordering::Release);
        }
        Ok(is_enabled)
    }
}

/// Shows a device as `TENON_DEVICE` would name it.
pub(crate) struct DeviceName(pub(crate) DLDevice);

impl fmt::Display for DeviceName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let DLDevice { device_type, device_id } = self.0;
        let Some((backend, memory)) = Registration::of_memory(device_type) else {
            return write!(out, "device {device_id} of type {device_type}");
        };
        let suffix = match memory {
            Memory::Device => "",
            Memory::Pinned => "_host",
            Memory::Managed => "_managed",
        };
        write!(out, "{}{suffix}:{device_id}", backend.family.names[0])
    }
}
