//! Makes `fork` wait until no other thread holds a `Mutex`, and counts forks.
#![forbid(unsafe_code)]

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

/// Read-locked by each thread that holds a `Mutex`, and write-locked during `fork`.
static FORK_LOCK: RwLock<()> = RwLock::new(());
/// Written only in a new child, which has one thread, so relaxed accesses are enough.
static GENERATION: AtomicUsize = AtomicUsize::new(0);

#[expect(dead_code, reason = "the guards are only held")]
enum Guard {
    Shared(RwLockReadGuard<'static, ()>),
    Exclusive(RwLockWriteGuard<'static, ()>),
}

/// One thread's hold on `FORK_LOCK`. It is re-entrant, since locks nest and since another
/// library's fork handler may call Tenon.
struct Hold {
    depth: Cell<usize>,
    guard: Cell<Option<Guard>>,
}

thread_local! {
    static HOLD: ManuallyDrop<Hold> =
        const { ManuallyDrop::new(Hold { depth: Cell::new(0), guard: Cell::new(None) }) };
}

#[inline]
fn enter(acquire: impl FnOnce() -> Guard) {
    HOLD.with(|hold| {
        hold.depth.update(|depth| depth + 1);
        if hold.depth.get() == 1 {
            hold.guard.set(Some(acquire()));
        }
    });
}

#[inline]
fn leave() {
    HOLD.with(|hold| {
        hold.depth.update(|depth| depth - 1);
        if hold.depth.get() == 0 {
            hold.guard.set(None);
        }
    });
}

pub(crate) extern "C" fn before_fork() {
    enter(|| Guard::Exclusive(FORK_LOCK.write().unwrap_or_else(PoisonError::into_inner)));
}

pub(crate) extern "C" fn after_fork_in_parent() {
    leave();
}

pub(crate) extern "C" fn after_fork_in_child() {
    GENERATION.fetch_add(1, Ordering::Relaxed);
    leave();
}

/// How many forks lie between the process that loaded the library and this one.
#[inline]
pub(super) fn generation() -> usize {
    GENERATION.load(Ordering::Relaxed)
}

/// A guard that makes other threads' calls of `fork` wait. It is not `Send`.
pub(crate) struct NoFork(PhantomData<*const ()>);

impl NoFork {
    #[inline]
    pub(crate) fn new() -> Self {
        enter(|| Guard::Shared(FORK_LOCK.read().unwrap_or_else(PoisonError::into_inner)));
        Self(PhantomData)
    }
}

impl Drop for NoFork {
    #[inline]
    fn drop(&mut self) {
        leave();
    }
}
