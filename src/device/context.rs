//! The state that a thread must be in to call one device's driver.
#![forbid(unsafe_code)]

use super::hal::{Backend, ContextHandle, Entered, relaxed};
use super::runtime::Runtime;
use crate::error::Result;
use std::mem::ManuallyDrop;

/// One device of a back end, with the driver's context in which its work is queued.
#[derive(Clone, Copy)]
pub(crate) struct Context {
    pub(super) runtime: &'static Runtime,
    pub(super) device_id: i32,
    /// NULL, unless it is the context of a framework's stream, such as a green context.
    pub(super) native: ContextHandle,
}

/// The device is current until `leave`, or until this is dropped by a panic.
struct Guard<'a> {
    context: &'a Context,
    entered: Entered,
}

impl Guard<'_> {
    #[inline(always)]
    fn leave(self, may_have_switched: bool) -> Result<()> {
        let guard = ManuallyDrop::new(self);
        let Self { context, entered } = &*guard;
        if entered.has_switched || may_have_switched {
            context.runtime.require_alive()?;
            context.backend().leave(entered)?;
        }
        Ok(())
    }
}

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        let _ = Self { ..*self }.leave(true);
    }
}

impl Context {
    pub(super) fn new(runtime: &'static Runtime, device_id: i32) -> Self {
        Self { runtime, device_id, native: ContextHandle::default() }
    }

    /// The device's primary context, which outlives every other.
    pub(super) fn primary(&self) -> Self {
        Self::new(self.runtime, self.device_id)
    }

    pub(super) fn is_primary(&self) -> bool {
        self.native.is_null()
    }

    #[inline(always)]
    pub(super) fn backend(&self) -> &'static dyn Backend {
        self.runtime.backend
    }

    pub(super) fn has_same_driver(&self, other: &Self) -> bool {
        std::ptr::eq(self.runtime, other.runtime)
    }

    #[inline]
    pub(super) fn has_same_device(&self, other: &Self) -> bool {
        self.has_same_driver(other) && self.device_id == other.device_id
    }

    #[inline(always)]
    fn enter(&self) -> Result<Guard<'_>> {
        self.runtime.require_alive()?;
        self.runtime.note_use(self.device_id);
        let entered = self.backend().enter(self.device_id, self.native)?;
        Ok(Guard { context: self, entered })
    }

    #[inline(always)]
    fn run_as<T>(&self, may_switch: bool, body: impl FnOnce() -> Result<T>) -> Result<T> {
        let guard = self.enter()?;
        let result = body();
        match guard.leave(may_switch) {
            Ok(()) => result,
            Err(error) => result.and(Err(error)),
        }
    }

    /// Runs `body` with this device current, and then restores the thread's own.
    #[inline]
    pub(super) fn run<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        self.run_as(false, body)
    }

    /// As `run`, for a caller's code, which may itself switch devices, or fork.
    #[inline(always)]
    pub(super) fn run_foreign<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        self.run_as(true, body)
    }

    /// As `run`, in the relaxed capture mode, so that `body` invalidates no other stream's capture.
    pub(super) fn run_relaxed<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        self.run(|| relaxed(self.runtime.graphs, body))
    }

    /// As `run_relaxed`, for work that must not be skipped. If entering the context fails, it
    /// retries once, and returns the first error.
    pub(super) fn run_cleanup(&self, body: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut pending = Some(body);
        let first = self.run_relaxed(|| pending.take().expect("it has not run")());
        if let Some(body) = pending {
            let _ = self.run_relaxed(body);
        }
        first
    }
}
