//! Makes `fork` wait until no other thread holds a `Mutex`, and counts forks.

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

/// Read-locked by each thread that holds a `Mutex`, and write-locked during `fork`.
static GATE: RwLock<()> = RwLock::new(());
/// Written only in a new child, which has one thread, so relaxed accesses are enough.
static GENERATION: AtomicUsize = AtomicUsize::new(0);

#[expect(dead_code, reason = "the guards are only held")]
enum Guard {
    Shared(RwLockReadGuard<'static, ()>),
    Exclusive(RwLockWriteGuard<'static, ()>),
}

/// A thread's lock on `GATE`. It is re-entrant, since locks nest and since another library's
/// fork handler may call Tenon.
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
        if hold.depth.replace(hold.depth.get() + 1) == 0 {
            hold.guard.set(Some(acquire()));
        }
    });
}

#[inline]
extern "C" fn leave() {
    HOLD.with(|hold| {
        if hold.depth.replace(hold.depth.get() - 1) == 1 {
            hold.guard.set(None);
        }
    });
}

type Handler = extern "C" fn();

/// Called once, at load, with `os::at_fork`.
pub(crate) fn install_fork_handlers(at_fork: fn(Handler, Handler, Handler)) {
    extern "C" fn before() {
        enter(|| Guard::Exclusive(GATE.write().unwrap_or_else(PoisonError::into_inner)));
    }
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Ordering::Relaxed);
        leave();
    }
    // The first hash map takes a spin lock to make its seed, so that is done now.
    foldhash::SharedSeed::global_random();
    at_fork(before, leave, in_child);
}

/// How many forks lie between the process that loaded the library and this one.
#[inline]
pub(super) fn generation() -> usize {
    GENERATION.load(Ordering::Relaxed)
}

/// Other threads' forks wait while this lives. It stays on its thread.
pub(crate) struct NoFork(PhantomData<*const ()>);

impl NoFork {
    #[inline]
    pub(crate) fn new() -> Self {
        enter(|| Guard::Shared(GATE.read().unwrap_or_else(PoisonError::into_inner)));
        Self(PhantomData)
    }
}

impl Drop for NoFork {
    #[inline]
    fn drop(&mut self) {
        leave();
    }
}
