//! One device, and the state that a thread must be in to call its driver.

use super::backend::{Backend, Handle, Memory, Resource};
use super::memory::Pool;
use super::runtime::Runtime;
use super::stream::Queue;
use crate::abi::{DLDevice, device_type};
use crate::error::Result;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

pub(crate) struct Device {
    pub(super) id: DLDevice,
    pub(super) runtime: &'static Runtime,
    pub(super) backend: &'static dyn Backend,
    pub(super) is_inline: bool,
    is_used: AtomicBool,
    pub(super) pool: Mutex<Pool>,
    /// Its streams, unless it is inline. Their handles are live while this is locked.
    pub(super) queues: Mutex<Vec<Arc<Queue>>>,
}

impl Device {
    pub(super) fn new(
        runtime: &'static Runtime,
        backend: &'static dyn Backend,
        id: DLDevice,
    ) -> Self {
        Self {
            id,
            runtime,
            backend,
            is_inline: runtime.family.is_inline,
            is_used: AtomicBool::new(false),
            pool: Mutex::default(),
            queues: Mutex::default(),
        }
    }

    /// Starts its driver, if nothing has.
    pub(crate) fn get(id: DLDevice) -> Result<&'static Self> {
        Runtime::of(id.device_type)?.device(id.device_id)
    }

    pub(super) fn host() -> &'static Self {
        let id = DLDevice { device_type: device_type::CPU, device_id: 0 };
        Self::get(id).expect("the CPU is always there")
    }

    /// Whether its kernels can use memory that is there.
    #[inline]
    pub(super) fn reaches(&self, place: DLDevice) -> bool {
        place == self.id
            || Runtime::of_memory(place.device_type).is_some_and(|(runtime, memory)| match memory {
                Memory::Device => self.is_inline && runtime.family.is_inline,
                Memory::Pinned | Memory::Managed => {
                    self.is_inline || std::ptr::eq(runtime, self.runtime)
                }
            })
    }

    /// Whether Tenon has made it current. Doing so the first time takes time and memory.
    pub(super) fn is_used(&self) -> bool {
        self.is_used.load(Ordering::Relaxed)
    }

    #[inline]
    pub(super) fn note_use(&self) {
        if !self.is_used() {
            self.is_used.store(true, Ordering::Relaxed);
        }
    }

    /// Runs `body` with this device current, and brings the thread's own back.
    #[inline]
    pub(super) fn run<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        self.run_as(false, body)
    }

    /// As `run`. A caller's code, which `is_foreign` announces, may itself switch devices, or fork.
    #[inline]
    pub(super) fn run_as<T>(
        &self,
        is_foreign: bool,
        body: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.runtime.require_alive()?;
        self.note_use();
        let entered = self.backend.enter(self.id.device_id)?;
        let result = body();
        if entered.has_switched || is_foreign {
            let alive = self.runtime.require_alive();
            if let Err(error) = alive.and_then(|()| self.backend.leave(entered)) {
                return result.and(Err(error));
            }
        }
        result
    }

    /// As `run`, for a call that would otherwise break a capture on another stream.
    pub(super) fn run_relaxed<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        self.run(|| {
            let mode = self.backend.relax()?;
            let result = body();
            let restored = self.backend.restore_capture_mode(mode);
            result.and_then(|value| restored.map(|()| value))
        })
    }

    /// As `run_relaxed`, for clean-up: a failure on the way to `body` is given, but only after
    /// another try to get there.
    pub(super) fn run_surely(&self, body: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut body = Some(body);
        let first = self.run_relaxed(|| body.take().map_or(Ok(()), |body| body()));
        if let Some(body) = body {
            let _ = self.run_relaxed(body);
        }
        first
    }
}

/// A driver's resource, destroyed when this is dropped.
pub(super) struct Owned(Option<Release>);

/// What destroying a resource takes.
pub(super) struct Release {
    device: &'static Device,
    resource: Resource,
    handle: Handle<'static>,
    /// Memory that the driver may read until then.
    _source: Vec<u128>,
}

impl Owned {
    /// Takes over a handle that `device` has just made.
    pub(super) fn new(
        device: &'static Device,
        resource: Resource,
        handle: Handle<'static>,
    ) -> Self {
        Self::with_source(device, resource, handle, Vec::new())
    }

    pub(super) fn with_source(
        device: &'static Device,
        resource: Resource,
        handle: Handle<'static>,
        _source: Vec<u128>,
    ) -> Self {
        Self(Some(Release { device, resource, handle, _source }))
    }

    #[inline]
    pub(super) fn handle(&self) -> Handle<'_> {
        self.0.as_ref().map_or(Handle::default(), |release| release.handle)
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        let Some(release) = self.0.take() else { return };
        let Device { runtime, is_inline, .. } = release.device;
        if !runtime.is_alive() {
            return;
        }
        if !is_inline {
            let mut captures = runtime.captures();
            if captures.open > 0 {
                return captures.postponed.push(release);
            }
        }
        release.run();
    }
}

impl Release {
    /// Has nobody to tell of a failure.
    pub(super) fn run(self) {
        let backend = self.device.backend;
        // SAFETY: the one owner has gone, and streams keep an owner alive while they use it.
        let _ = self.device.run_surely(|| unsafe { backend.destroy(self.resource, self.handle) });
    }
}
