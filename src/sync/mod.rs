//! Locks and first-use cells that a forked child can always use.
//!
//! A child has only the thread that called `fork`, so a lock that another thread held, or a
//! `std::sync::OnceLock` that it was filling, would block the child for ever. Instead:
//!
//! | For | Use | In a child |
//! | --- | --- | --- |
//! | Data that is locked briefly | [`Mutex`] | Whole and unlocked: `fork` waited |
//! | A value that may be made twice | [`OnceCell`] | Set, or made again |
//! | Slow work under a lock; threads | [`PerProcess`] | A new, default value |

mod fork;
mod mutex;
mod names;
mod once;
mod per_process;

// `names` reaches its atomics through this name, so that its loom test can supply loom's.
use std::sync::atomic;

pub(crate) use fork::{NoFork, after_fork_in_child, after_fork_in_parent, before_fork};
pub(crate) use mutex::{Mutex, lock};
pub(crate) use names::NameTable;
pub(crate) use once::OnceCell;
pub(crate) use per_process::PerProcess;

/// Called at load. The first hash map takes a spin lock to make its seed, which a forked child
/// could otherwise find held.
pub(crate) fn prepare() {
    foldhash::SharedSeed::global_random();
}

/// A number that no other running thread has, and never 0. Unlike `thread::current`, this still
/// works while the thread ends.
#[inline]
pub(crate) fn thread_mark() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| std::ptr::from_ref(mark).addr())
}

// Here, and not in `names`, because loom's atomics cannot be made in a constant.
impl<V> NameTable<V> {
    pub(crate) const fn new() -> Self {
        Self {
            current: atomic::AtomicPtr::new(std::ptr::null_mut()),
            entries: Mutex::new(Vec::new()),
        }
    }
}
