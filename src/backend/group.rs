//! What the tasks of one parallel loop share: its barrier and its outcome.
#![forbid(unsafe_code)]

use crate::error::{Error, Result};
use crate::types::lock;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

/// Tasks of equal size end at nearly the same time, and waking a thread takes longer than that.
const PATIENCE: Duration = Duration::from_micros(200);

#[derive(Default)]
pub(super) struct Group {
    state: Mutex<State>,
    opened: Condvar,
    /// These two change only under the lock, and are polled without it.
    running: AtomicUsize,
    barriers_passed: AtomicU64,
}

#[derive(Default)]
struct State {
    at_barrier: usize,
    first_failure: Option<Error>,
}

/// Polls for a short while, offering the processor to others.
pub(super) fn poll(mut is_ready: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_ready() && started.elapsed() < PATIENCE {
        std::thread::yield_now();
    }
}

impl Group {
    pub(super) fn new(tasks: usize) -> Self {
        Self { running: tasks.into(), ..Self::default() }
    }

    fn open_if_complete(&self, state: &mut State) {
        if state.at_barrier > 0 && state.at_barrier == self.running.load(Ordering::Relaxed) {
            state.at_barrier = 0;
            self.barriers_passed.fetch_add(1, Ordering::Release);
            self.opened.notify_all();
        }
    }

    /// Waits until every task has arrived or ended, so one that failed leaves nobody waiting.
    pub(super) fn barrier(&self) -> Result<()> {
        let mut state = lock(&self.state);
        let before = self.barriers_passed.load(Ordering::Relaxed);
        let is_open = || self.barriers_passed.load(Ordering::Acquire) != before;
        state.at_barrier += 1;
        self.open_if_complete(&mut state);
        drop(state);
        poll(is_open);
        let state = self.opened.wait_while(lock(&self.state), |_| !is_open());
        if state.is_ok_and(|state| state.first_failure.is_none()) {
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
        self.open_if_complete(&mut state);
    }

    pub(super) fn has_ended(&self) -> bool {
        self.running.load(Ordering::Acquire) == 0
    }

    pub(super) fn outcome(&self) -> Result<()> {
        lock(&self.state).first_failure.take().map_or(Ok(()), Err)
    }
}
