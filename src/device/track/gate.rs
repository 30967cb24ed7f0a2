//! Keeps a stream from changing its phase in the middle of another thread's work on it.
//!
//! It is a reader-writer lock whose readers never block: work takes a pass, and is refused if the
//! stream is not live. A thread that changes the phase then waits until all passes are dropped.

use crate::sync::NoCancel;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Live,
    /// In a capture of Tenon's, or about to be.
    Capturing,
    /// The driver left it unusable when a capture failed.
    Lost,
    /// Its last object is gone, so its handle may be stale.
    Closed,
}

/// The phase is in the two low bits, and the number of passes above them.
const PASS: usize = 4;

#[derive(Default)]
pub(crate) struct Gate(AtomicUsize);

pub(crate) struct Pass<'a>(&'a Gate);

impl Gate {
    #[inline]
    pub(crate) fn phase(&self) -> Phase {
        use Phase::*;
        [Live, Capturing, Lost, Closed][self.0.load(Ordering::Acquire) % PASS]
    }

    /// `None` unless the stream is live.
    #[inline]
    pub(crate) fn enter(&self) -> Option<Pass<'_>> {
        let before = self.0.fetch_add(PASS, Ordering::SeqCst);
        Some(Pass(self)).filter(|_| before % PASS == Phase::Live as usize)
    }

    /// False if the phase is not `from`.
    pub(crate) fn change(&self, from: Phase, to: Phase) -> bool {
        let change = |word: usize| {
            (word % PASS == from as usize).then(|| word - from as usize + to as usize)
        };
        self.0.fetch_update(Ordering::SeqCst, Ordering::SeqCst, change).is_ok()
    }

    /// Waits until no passes are left but this thread's `own`. False if that takes over `limit`.
    pub(crate) fn drain(&self, own: usize, limit: Duration) -> bool {
        let started = Instant::now();
        while self.0.load(Ordering::SeqCst) / PASS > own {
            if started.elapsed() > limit {
                return false;
            }
            let _no_cancel = NoCancel::new();
            std::thread::sleep(Duration::from_micros(20));
        }
        true
    }
}

impl Drop for Pass<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.0.fetch_sub(PASS, Ordering::SeqCst);
    }
}

#[test]
fn a_change_of_phase_refuses_new_passes_and_outwaits_old_ones() {
    let gate = Gate::default();
    let pass = gate.enter().unwrap();
    assert!(gate.change(Phase::Live, Phase::Capturing) && !gate.change(Phase::Live, Phase::Closed));
    assert!(gate.enter().is_none() && gate.phase() == Phase::Capturing);
    assert!(!gate.drain(0, Duration::ZERO) && gate.drain(1, Duration::ZERO));
    drop(pass);
    assert!(gate.drain(0, Duration::ZERO) && gate.change(Phase::Capturing, Phase::Live));
    assert!(gate.enter().is_some());
}
