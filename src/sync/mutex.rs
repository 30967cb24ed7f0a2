//! A mutex that a forked child never finds held.
#![forbid(unsafe_code)]

use super::fork::NoFork;
use std::ops::{Deref, DerefMut};
use std::sync::{self, PoisonError};

/// A mutex that `fork` waits for, with no poisoning.
///
/// A waiting `fork` blocks every thread that holds no such mutex and wants one. So hold it only
/// briefly: never across a caller's code, the dynamic loader or a wait for a thread.
#[derive(Default)]
pub(crate) struct Mutex<T>(sync::Mutex<T>);

/// Fields are dropped in order, so the mutex is unlocked before `fork` may proceed.
pub(crate) struct MutexGuard<'a, T> {
    data: sync::MutexGuard<'a, T>,
    _no_fork: NoFork,
}

impl<T> Mutex<T> {
    pub(crate) const fn new(data: T) -> Self {
        Self(sync::Mutex::new(data))
    }

    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        let _no_fork = NoFork::new();
        MutexGuard { data: lock(&self.0), _no_fork }
    }
}

/// Locks a standard mutex, ignoring poisoning. `fork` does not wait for it, so it must be one that
/// a child never touches: inside a `PerProcess`, or part of a driver's state.
#[inline]
pub(crate) fn lock<T>(mutex: &sync::Mutex<T>) -> sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.data
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.data
    }
}
