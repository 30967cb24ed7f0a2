//! The threads that help with parallel loops, started on first use.
//!
//! A loop has a pool to itself, because its tasks may wait for each other at a barrier.
#![forbid(unsafe_code)]

use crate::error::{Error, Result};
use crate::sync::{NoFork, PerProcess};
use rayon_core::{ThreadPool, ThreadPoolBuilder};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// The most tasks in one loop.
pub(super) const MAX_THREADS: usize = 1024;
/// How many of the host's threads can have help at once.
const SHARED_POOLS: usize = 4;
/// What a thread of the host's usually has.
const STACK_BYTES: usize = 8 << 20;
/// A model's loops follow each other closely, and their tasks end at nearly the same time. Waking a
/// thread takes longer than either gap, so one that waits polls for this long before it sleeps.
const POLL_TIME: Duration = Duration::from_micros(200);

/// Helper threads, which end when this is dropped.
pub(super) struct Pool {
    threads: ThreadPool,
    /// Relaxed: it only ends a helper's polling, and the job itself comes through the pool's queue.
    jobs_started: Arc<AtomicUsize>,
}

impl Pool {
    pub(super) fn start(helpers: usize) -> Result<Self> {
        // The pool's queues make this on first use, behind a `Once` that a child could find
        // running.
        let no_fork = NoFork::new();
        crossbeam_epoch::default_collector();
        drop(no_fork);
        let threads = ThreadPoolBuilder::new()
            .num_threads(helpers)
            .stack_size(STACK_BYTES)
            .thread_name(|index| format!("tenon-loop-{index}"))
            .build()
            .map_err(|why| {
                Error::runtime(format!("could not start {helpers} threads for a loop: {why}"))
            })?;
        Ok(Self { threads, jobs_started: Arc::default() })
    }

    /// Has each helper call `job` with its number, and then stay awake a while for the next.
    pub(super) fn start_on_each(&self, job: impl Fn(usize) + Send + Sync + 'static) {
        let started = Arc::clone(&self.jobs_started);
        let this_job = started.fetch_add(1, Ordering::Relaxed).wrapping_add(1);
        self.threads.spawn_broadcast(move |helper| {
            job(helper.index());
            poll(|| started.load(Ordering::Relaxed) != this_job);
        });
    }
}

/// Polls for a short while, offering the processor to others.
pub(super) fn poll(is_ready: impl Fn() -> bool) {
    if !is_ready() {
        let started = Instant::now();
        while !is_ready() && started.elapsed() < POLL_TIME {
            std::thread::yield_now();
        }
    }
}

/// These locks are only ever tried, so nobody waits for a loop that may in turn be waiting for
/// them. A forked child gets new pools, since it has none of the threads.
static POOLS: PerProcess<[Mutex<Option<Pool>>; SHARED_POOLS]> = PerProcess::new();

/// The threads that a loop uses unless it asks for a number, the launching one included.
pub(super) fn usual_threads() -> usize {
    // Relaxed: the number is all that is shared, and threads that race work out the same one.
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    let mut threads = THREADS.load(Ordering::Relaxed);
    if threads == 0 {
        let variable = std::env::var("TVM_NUM_THREADS").unwrap_or_default();
        threads = match variable.trim().parse() {
            Ok(count @ 1..=MAX_THREADS) => count,
            _ => std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS),
        };
        THREADS.store(threads, Ordering::Relaxed);
    }
    threads
}

/// Lends `body` a pool of `usual_threads() - 1` helpers, which must be one or more. None if all
/// are in use, or the system has no more threads to give.
pub(super) fn with_shared<T>(body: impl FnOnce(&Pool) -> T) -> Option<T> {
    let mut slot = POOLS.get().iter().find_map(|slot| slot.try_lock().ok())?;
    if slot.is_none() {
        *slot = Pool::start(usual_threads() - 1).ok();
    }
    slot.as_ref().map(body)
}
