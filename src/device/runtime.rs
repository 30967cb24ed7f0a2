//! The life of a back end in this process: started on first use, and dead after `fork` or `exit`.

use super::FAMILIES;
use super::backend::{Backend, Family, Memory, Unusable};
use super::context::{Device, Release};
use crate::abi::DLDevice;
use crate::error::{Error, Result};
use crate::types::lock;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock};

const UNTOUCHED: u8 = 0;
const ALIVE: u8 = 1;
const FORKED: u8 = 2;
const EXITED: u8 = 3;

pub(super) struct Runtime {
    pub(super) family: &'static Family,
    life: AtomicU8,
    /// Its devices, or why it is unusable.
    devices: OnceLock<Result<Vec<Device>, Unusable>>,
    captures: Mutex<Captures>,
}

/// Tenon's own captures on one back end.
pub(super) struct Captures {
    pub(super) open: usize,
    /// What is destroyed once none is open.
    pub(super) postponed: Vec<Release>,
}

pub(super) static RUNTIMES: [Runtime; FAMILIES.len()] = {
    let mut runtimes = [const { Runtime::new(FAMILIES[0]) }; FAMILIES.len()];
    let mut at = 0;
    while at < FAMILIES.len() {
        runtimes[at].family = FAMILIES[at];
        at += 1;
    }
    runtimes
};

impl Runtime {
    const fn new(family: &'static Family) -> Self {
        Self {
            family,
            life: AtomicU8::new(UNTOUCHED),
            devices: OnceLock::new(),
            captures: Mutex::new(Captures { open: 0, postponed: Vec::new() }),
        }
    }

    /// The back end, and the kind of its memory, that a DLPack device type names.
    #[inline]
    pub(super) fn of_memory(device_type: i32) -> Option<(&'static Self, Memory)> {
        RUNTIMES.iter().rev().find_map(|runtime| {
            let found = runtime.family.memories.iter().find(|known| known.1 == device_type)?;
            Some((runtime, found.0))
        })
    }

    pub(super) fn of(device_type: i32) -> Result<&'static Self> {
        match Self::of_memory(device_type) {
            Some((runtime, Memory::Device)) => Ok(runtime),
            _ => Err(Error::value(format!("no back end has devices of type {device_type}"))),
        }
    }

    /// DLPack's device type for one kind of its memory.
    pub(super) fn type_of(&self, memory: Memory) -> Option<i32> {
        self.family.memories.iter().find(|known| known.0 == memory).map(|known| known.1)
    }

    /// Whether its driver may be called, and its locks taken.
    #[inline]
    pub(super) fn is_alive(&self) -> bool {
        self.life.load(Ordering::Relaxed) <= ALIVE
    }

    #[inline]
    pub(super) fn require_alive(&self) -> Result<()> {
        if self.is_alive() { Ok(()) } else { Err(Error::runtime(self.why_dead())) }
    }

    #[cold]
    fn why_dead(&self) -> String {
        let title = self.family.title;
        match self.life.load(Ordering::Relaxed) {
            FORKED => {
                format!("{title} cannot be used in a process forked after its driver started")
            }
            _ => format!("{title} cannot be used while the process is exiting"),
        }
    }

    /// Starts the driver, if nothing has, and gives its devices or why it has none.
    #[inline]
    pub(super) fn probe(&'static self) -> Result<&'static [Device], Unusable> {
        match self.devices.get() {
            Some(Err(unusable)) => Err(unusable.clone()),
            _ if !self.is_alive() => Err(Unusable { why: self.why_dead(), file: None }),
            _ => self.devices.get_or_init(|| self.start()).as_deref().map_err(Clone::clone),
        }
    }

    #[inline]
    pub(super) fn devices(&'static self) -> Result<&'static [Device]> {
        self.probe().map_err(|unusable| Error::runtime(unusable.why))
    }

    #[inline]
    pub(super) fn device(&'static self, id: i32) -> Result<&'static Device> {
        let devices = self.devices()?;
        devices.get(id as usize).ok_or_else(|| {
            let Family { title, names: [name, ..], .. } = self.family else { unreachable!() };
            let count = devices.len();
            Error::value(format!("there is no device {name}:{id}: {title} has {count}"))
        })
    }

    #[cold]
    fn start(&'static self) -> Result<Vec<Device>, Unusable> {
        let has_driver = !self.family.is_inline;
        if has_driver {
            // SAFETY: the handler only writes atomics, and the library is never unloaded.
            unsafe { libc::pthread_atfork(None, None, Some(note_fork)) };
            self.life.store(ALIVE, Ordering::SeqCst);
        }
        let backend: &'static dyn Backend = Box::leak((self.family.start)()?);
        if has_driver {
            // SAFETY: as above. It is registered after the driver's own, so it runs before them.
            unsafe { libc::atexit(note_exit) };
        }
        let device_type = self.type_of(Memory::Device).expect("every back end has devices");
        let ids = (0..backend.device_count()).map(|device_id| DLDevice { device_type, device_id });
        Ok(ids.map(|id| Device::new(self, backend, id)).collect())
    }

    /// No capture of Tenon's begins or ends while this is held.
    pub(super) fn captures(&self) -> MutexGuard<'_, Captures> {
        lock(&self.captures)
    }
}

fn end_started_drivers(how: u8) {
    for runtime in &RUNTIMES {
        let _ = runtime.life.compare_exchange(ALIVE, how, Ordering::SeqCst, Ordering::SeqCst);
    }
}

extern "C" fn note_fork() {
    end_started_drivers(FORKED);
}

extern "C" fn note_exit() {
    end_started_drivers(EXITED);
}
