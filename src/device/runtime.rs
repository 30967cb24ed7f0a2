//! One started back end: whether it may still be called, and what waits for its captures to end.
#![forbid(unsafe_code)]

use super::hal::{Backend, BackendId, Capabilities, Family, Graphs, Resource};
use crate::error::{Error, Result};
use crate::sync::lock;
use std::collections::LinkedList;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::sync::{Condvar, Mutex};

/// Whether a driver can still be called in this process.
///
/// It is read with relaxed order. `FORKED` is written while the child has one thread, and a thread
/// that races with `exit` could equally have checked just before it.
pub(super) struct Liveness(AtomicU8);

impl Liveness {
    const UNTOUCHED: u8 = 0;
    const STARTED: u8 = 1;
    pub(super) const FORKED: u8 = 2;
    pub(super) const EXITED: u8 = 3;

    pub(super) const fn new() -> Self {
        Self(AtomicU8::new(Self::UNTOUCHED))
    }

    pub(super) fn start(&self) {
        self.change(Self::UNTOUCHED, Self::STARTED);
    }

    /// Has no effect on a driver that was never started.
    pub(super) fn end(&self, how: u8) {
        self.change(Self::STARTED, how);
    }

    fn change(&self, from: u8, to: u8) {
        let _ = self.0.compare_exchange(from, to, Ordering::SeqCst, Ordering::SeqCst);
    }

    #[inline]
    pub(super) fn is_alive(&self) -> bool {
        self.0.load(Ordering::Relaxed) <= Self::STARTED
    }

    #[cold]
    pub(super) fn why_dead(&self, Family { title, .. }: &Family) -> String {
        match self.0.load(Ordering::Relaxed) {
            Self::FORKED => {
                format!("{title} cannot be used in a process forked after its driver started")
            }
            _ => format!("{title} cannot be used while the process is exiting"),
        }
    }
}

/// A started back end.
pub(super) struct Runtime {
    pub(super) family: &'static Family,
    pub(super) id: BackendId,
    pub(super) capabilities: Capabilities,
    pub(super) backend: &'static dyn Backend,
    pub(super) graphs: Option<&'static dyn Graphs>,
    liveness: &'static Liveness,
    /// Which devices Tenon has made current, which costs time and device memory the first time.
    /// Relaxed: a reader that must know has taken a lock, such as the cache's, after that work.
    used: Box<[AtomicBool]>,
    captures: Mutex<CaptureState>,
    device_waits_ended: Condvar,
}

/// A wait for a whole device invalidates any capture, so the two exclude each other.
#[derive(Default)]
struct CaptureState {
    open: usize,
    device_waits: usize,
    /// Destroyed when the last capture ends, since destroying may wait for the device. It is a
    /// linked list so that a deleter, which cannot fail, makes only a small allocation.
    postponed: LinkedList<Postponed>,
}

/// A resource that has been dropped, and is still to be destroyed.
pub(super) struct Postponed {
    pub(super) device_id: i32,
    pub(super) resource: Resource,
}

/// No capture of Tenon's begins while this lives.
pub(super) struct DeviceWait(&'static Runtime);

impl Runtime {
    pub(super) fn new(
        family: &'static Family,
        liveness: &'static Liveness,
        backend: &'static dyn Backend,
    ) -> Self {
        Self {
            family,
            id: family.id(),
            capabilities: family.capabilities,
            backend,
            graphs: backend.graphs(),
            liveness,
            used: (0..backend.device_count()).map(|_| AtomicBool::new(false)).collect(),
            captures: Mutex::default(),
            device_waits_ended: Condvar::new(),
        }
    }

    /// Whether its driver may be called, and its locks taken.
    #[inline]
    pub(super) fn is_alive(&self) -> bool {
        self.liveness.is_alive()
    }

    #[inline]
    pub(super) fn require_alive(&self) -> Result<()> {
        if self.is_alive() {
            Ok(())
        } else {
            Err(Error::runtime(self.liveness.why_dead(self.family)))
        }
    }

    pub(super) fn is_used(&self, device_id: i32) -> bool {
        self.used[device_id as usize].load(Ordering::Relaxed)
    }

    #[inline]
    pub(super) fn note_use(&self, device_id: i32) {
        let is_used = &self.used[device_id as usize];
        if !is_used.load(Ordering::Relaxed) {
            is_used.store(true, Ordering::Relaxed);
        }
    }

    pub(super) fn is_capturing(&self) -> bool {
        self.graphs.is_some() && lock(&self.captures).open > 0
    }

    /// Counts a capture, and blocks until the device waits that are under way have ended.
    pub(super) fn open_capture(&self) {
        let mut captures = lock(&self.captures);
        captures.open += 1;
        let _waited = self.device_waits_ended.wait_while(captures, |now| now.device_waits > 0);
    }

    pub(super) fn close_capture(&self) {
        lock(&self.captures).open -= 1;
    }

    /// The oldest postponed resource, unless a capture is open.
    pub(super) fn next_postponed(&self) -> Option<Postponed> {
        let mut captures = lock(&self.captures);
        if captures.open == 0 { captures.postponed.pop_front() } else { None }
    }

    /// Keeps the resource if a capture is open, and otherwise gives it back.
    pub(super) fn postpone(&self, postponed: Postponed) -> Option<Postponed> {
        if self.graphs.is_some() {
            let mut captures = lock(&self.captures);
            if captures.open > 0 {
                captures.postponed.push_back(postponed);
                return None;
            }
        }
        Some(postponed)
    }

    /// `None` if a capture is open.
    pub(super) fn begin_device_wait(&'static self) -> Option<DeviceWait> {
        let mut captures = lock(&self.captures);
        if captures.open > 0 {
            return None;
        }
        captures.device_waits += 1;
        Some(DeviceWait(self))
    }
}

impl Drop for DeviceWait {
    fn drop(&mut self) {
        lock(&self.0.captures).device_waits -= 1;
        self.0.device_waits_ended.notify_all();
    }
}
