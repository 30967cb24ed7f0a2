//! What the tasks of one parallel loop share: its barrier and its outcome.
#![forbid(unsafe_code)]

use super::pools::poll;
use crate::error::{Error, Result};
use crate::sync::lock;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

#[derive(Default)]
pub(super) struct Group {
    state: Mutex<State>,
    changed: Condvar,
    /// These two change only under the lock, so a relaxed load is enough there. Polling them
    /// without it takes acquire order.
    running: AtomicUsize,
    barriers_passed: AtomicU64,
}

#[derive(Default)]
struct State {
    at_barrier: usize,
    /// Saves the system call that waking nobody would cost.
    has_sleepers: bool,
    first_failure: Option<Error>,
}

impl Group {
    pub(super) fn new(tasks: usize) -> Self {
        Self { running: tasks.into(), ..Self::default() }
    }

    fn wait(&self, is_ready: impl Fn() -> bool) -> MutexGuard<'_, State> {
        poll(&is_ready);
        let mut state = lock(&self.state);
        while !is_ready() {
            state.has_sleepers = true;
            state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
        state
    }

    /// Opens the barrier if every task that is still running has reached it.
    fn release_if_all_arrived(&self, state: &mut State) {
        if state.at_barrier == self.running.load(Ordering::Relaxed) {
            state.at_barrier = 0;
            self.barriers_passed.fetch_add(1, Ordering::Release);
            if std::mem::take(&mut state.has_sleepers) {
                self.changed.notify_all();
            }
        }
    }

    /// Waits until every task has arrived or ended, so one that failed leaves nobody waiting.
    pub(super) fn barrier(&self) -> Result<()> {
        let mut state = lock(&self.state);
        let before = self.barriers_passed.load(Ordering::Relaxed);
        state.at_barrier += 1;
        self.release_if_all_arrived(&mut state);
        drop(state);
        let is_open = || self.barriers_passed.load(Ordering::Acquire) != before;
        if self.wait(is_open).first_failure.is_none() {
            return Ok(());
        }
        Err(Error::runtime("another task of this parallel loop failed"))
    }

    pub(super) fn end_task(&self, outcome: Result<()>) {
        // Dropped after the lock is, since an error's deleter may be a caller's code.
        let mut failure = outcome.err();
        let mut state = lock(&self.state);
        if state.first_failure.is_none() {
            state.first_failure = failure.take();
        }
        self.running.fetch_sub(1, Ordering::Release);
        self.release_if_all_arrived(&mut state);
    }

    /// Waits for every task to end.
    pub(super) fn outcome(&self) -> Result<()> {
        let mut state = self.wait(|| self.running.load(Ordering::Acquire) == 0);
        state.first_failure.take().map_or(Ok(()), Err)
    }
}
