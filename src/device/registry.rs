//! Finds back ends by device type or by name, and starts each on first use.

use super::backends::FAMILIES;
use super::device::Device;
use super::hal::{Family, Memory, Unusable};
use super::runtime::{Life, Runtime};
use crate::abi::{DLDevice, device_type};
use crate::error::{Error, Result};
use crate::sync::{NoCancel, OnceCell, lock};
use std::fmt;
use std::sync::Mutex;
use std::sync::atomic::Ordering;

/// A back end's place in this process, whether or not it has started.
pub(super) struct Entry {
    pub(super) family: &'static Family,
    life: Life,
    /// A forked child never finds it held: it is locked only after `life.start()`, and a child
    /// refuses a started driver first.
    starting: Mutex<()>,
    devices: OnceCell<Result<Vec<Device>, Unusable>>,
}

pub(super) static ENTRIES: [Entry; FAMILIES.len()] = {
    let mut entries = [const { Entry::new(FAMILIES[0]) }; FAMILIES.len()];
    let mut at = 0;
    while at < FAMILIES.len() {
        entries[at].family = FAMILIES[at];
        at += 1;
    }
    entries
};

/// Starts the CPU at load, so that no fork can find it half started. No driver is touched.
///
/// The object types register themselves on first use instead, since a program that uses no device
/// must see only upstream's types.
pub(crate) fn prepare() {
    // SAFETY: the handler only writes atomics, and the library is never unloaded. One that was
    // registered on first use would be missed by a fork that was already under way.
    unsafe { libc::pthread_atfork(None, None, Some(note_fork)) };
    Device::host();
}

impl Entry {
    const fn new(family: &'static Family) -> Self {
        Self { family, life: Life::new(), starting: Mutex::new(()), devices: OnceCell::new() }
    }

    /// The back end, and the kind of its memory, that a DLPack device type names.
    #[inline]
    pub(super) fn of_memory(device_type: i32) -> Option<(&'static Self, Memory)> {
        // Try the CPU first, since Ascend lists the CPU's type for its pinned memory too.
        let own = ENTRIES.iter().rev().find_map(|entry| {
            let found = entry.family.memories.iter().find(|known| known.1 == device_type)?;
            Some((entry, found.0))
        });
        own.or_else(|| Some((Self::of_alias(device_type)?, Memory::Device)))
    }

    #[cold]
    fn of_alias(device_type: i32) -> Option<&'static Self> {
        ENTRIES.iter().find(|entry| {
            let alias = entry.family.alias.as_ref();
            alias.is_some_and(|alias| alias.device_type == device_type && (alias.is_active)())
        })
    }

    pub(super) fn of(device_type: i32) -> Result<&'static Self> {
        match Self::of_memory(device_type) {
            Some((entry, Memory::Device)) => Ok(entry),
            _ => Err(Error::value(format!("no back end has devices of type {device_type}"))),
        }
    }

    pub(super) fn named(name: &str) -> Option<&'static Self> {
        let is_named = |known: &&str| known.eq_ignore_ascii_case(name);
        ENTRIES.iter().find(|entry| entry.family.names.iter().any(is_named))
    }

    /// Whether this is the back end of `device`.
    pub(super) fn has(&self, device: &Device) -> bool {
        std::ptr::eq(self.family, device.runtime().family)
    }

    /// Its devices if it has started and is usable, and otherwise none.
    pub(super) fn started(&self) -> &[Device] {
        let devices = self.devices.get().filter(|_| self.life.is_alive());
        devices.and_then(|devices| devices.as_deref().ok()).unwrap_or_default()
    }

    /// Starts the driver, if nothing has, and gives its devices or why it has none.
    #[inline]
    pub(super) fn probe(&'static self) -> Result<&'static [Device], Unusable> {
        let devices = match self.devices.get() {
            Some(Err(unusable)) => return Err(unusable.clone()),
            _ if !self.life.is_alive() => {
                return Err(Unusable { why: self.life.why_dead(self.family), file: None });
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
            let (Family { title, names, .. }, count) = (self.family, devices.len());
            Error::value(format!("there is no device {}:{id}: {title} has {count}", names[0]))
        })
    }

    #[cold]
    fn start_once(&'static self) -> &'static Result<Vec<Device>, Unusable> {
        if self.family.capabilities.has_driver {
            self.life.start();
        }
        let (_starting, _no_cancel) = (lock(&self.starting), NoCancel::new());
        self.devices.get_or_init(|| self.start())
    }

    fn start(&'static self) -> Result<Vec<Device>, Unusable> {
        let backend = Box::leak((self.family.start)()?);
        if self.family.capabilities.has_driver {
            // SAFETY: as in `prepare`. It is registered after the driver's own exit
            // handlers, so it runs before them.
            unsafe { libc::atexit(note_exit) };
        }
        let runtime = &*Box::leak(Box::new(Runtime::new(self.family, &self.life, backend)));
        let device_type = self.family.type_of(Memory::Device).expect("every back end has devices");
        let ids = (0..runtime.backend.device_count())
            .map(|device_id| DLDevice { device_type, device_id });
        Ok(ids.map(|id| Device::new(runtime, id)).collect())
    }
}

extern "C" fn note_fork() {
    ENTRIES.iter().for_each(|entry| entry.life.end(Life::FORKED));
}

extern "C" fn note_exit() {
    ENTRIES.iter().for_each(|entry| entry.life.end(Life::EXITED));
}

impl Device {
    /// Starts its driver, if nothing has.
    pub(crate) fn get(id: DLDevice) -> Result<&'static Self> {
        Entry::of(id.device_type)?.device(id.device_id)
    }

    pub(super) fn host() -> &'static Self {
        let id = DLDevice { device_type: device_type::CPU, device_id: 0 };
        Self::get(id).expect("the CPU is always there")
    }

    /// The accelerator whose own memory `place` names, or `None` if the host can reach that memory.
    pub(super) fn accelerator_at(place: DLDevice) -> Result<Option<&'static Self>> {
        match Entry::of_memory(place.device_type) {
            Some((entry, Memory::Device)) if !entry.family.capabilities.has_host_memory => {
                entry.device(place.device_id).map(Some)
            }
            Some(_) => Ok(None),
            None => Err(Error::value(format!("no back end can reach {}", Named(place)))),
        }
    }

    /// All the devices of its back end.
    pub(super) fn siblings(&self) -> &'static [Self] {
        ENTRIES.iter().find(|entry| entry.has(self)).map_or(&[], Entry::started)
    }

    /// Whether its kernels can use memory that is at `place`.
    #[inline]
    pub(super) fn reaches(&self, place: DLDevice) -> bool {
        place == self.id
            || Entry::of_memory(place.device_type).is_some_and(|(entry, memory)| match memory {
                Memory::Device if self.has_host_memory() => entry.has(self),
                Memory::Device => entry.has(self) && self.has_access_to(place.device_id),
                Memory::Pinned | Memory::Managed => self.has_host_memory() || entry.has(self),
            })
    }

    pub(super) fn has_access_to(&self, sibling: i32) -> bool {
        let is_enabled = self.peers.get(sibling as usize);
        sibling == self.id.device_id || is_enabled.is_some_and(|is| is.load(Ordering::Acquire))
    }

    /// Lets this device's kernels and copies use a sibling's memory. False if the hardware cannot.
    pub(crate) fn enable_peer_access(&self, peer: i32) -> Result<bool> {
        Self::get(DLDevice { device_id: peer, ..self.id })?;
        let enable = || self.context.backend().enable_peer_access(self.id.device_id, peer);
        let is_enabled = self.has_access_to(peer) || self.context.run_relaxed(enable)?;
        self.peers[peer as usize].fetch_or(is_enabled, Ordering::AcqRel);
        Ok(is_enabled)
    }
}

/// Shows a device as `TENON_DEVICE` would name it.
pub(super) struct Named(pub(super) DLDevice);

impl fmt::Display for Named {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let DLDevice { device_type, device_id } = self.0;
        let Some((entry, memory)) = Entry::of_memory(device_type) else {
            return write!(out, "device {device_id} of type {device_type}");
        };
        let suffix = match memory {
            Memory::Device => "",
            Memory::Pinned => "_host",
            Memory::Managed => "_managed",
        };
        write!(out, "{}{suffix}:{device_id}", entry.family.names[0])
    }
}
