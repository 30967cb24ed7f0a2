//! Keeps `fork` from copying a shared table while another thread has it locked. The child would
//! not have that thread, and would wait for the lock for ever.

use super::lock;
use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard};

/// Taken before any table's own lock, and by `fork`.
static GATE: Mutex<()> = Mutex::new(());

/// A thread's hold on the gate, which it may enter several times over.
struct Hold {
    depth: Cell<usize>,
    gate: Cell<Option<MutexGuard<'static, ()>>>,
}

thread_local! {
    static HELD: ManuallyDrop<Hold> =
        const { ManuallyDrop::new(Hold { depth: Cell::new(0), gate: Cell::new(None) }) };
}

extern "C" fn enter() {
    HELD.with(|held| {
        if held.depth.replace(held.depth.get() + 1) == 0 {
            held.gate.set(Some(lock(&GATE)));
        }
    });
}

extern "C" fn leave() {
    HELD.with(|held| {
        if held.depth.replace(held.depth.get() - 1) == 1 {
            held.gate.set(None);
        }
    });
}

/// Makes every `fork` pass through the gate. Called once, at load.
pub(crate) fn guard_tables_from_fork() {
    // SAFETY: the handlers take no arguments, and the library is never unloaded.
    unsafe { libc::pthread_atfork(Some(enter), Some(leave), Some(leave)) };
}

/// Other threads' forks wait while this lives. It stays on its thread.
pub(super) struct NoFork(PhantomData<*const ()>);

impl NoFork {
    pub(super) fn new() -> Self {
        enter();
        Self(PhantomData)
    }
}

impl Drop for NoFork {
    fn drop(&mut self) {
        leave();
    }
}

/// A table's lock. The fields are dropped in this order.
pub(crate) struct TableGuard<'a, T> {
    table: MutexGuard<'a, T>,
    _no_fork: NoFork,
}

/// Locks a table that a forked child may need. All such tables share the gate, so hold the guard
/// only briefly, and never across a caller's code, the dynamic loader or a driver.
pub(crate) fn lock_table<T>(table: &Mutex<T>) -> TableGuard<'_, T> {
    let _no_fork = NoFork::new();
    TableGuard { table: lock(table), _no_fork }
}

impl<T> Deref for TableGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.table
    }
}

impl<T> DerefMut for TableGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.table
    }
}
