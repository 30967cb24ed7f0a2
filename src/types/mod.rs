//! The type table: every type's place in the hierarchy and the data registered about it.

mod attributes;
mod dynamic;
mod fork;
mod members;
mod names;
mod record;
mod table;

// `names` reaches its atomics and locks through these names, so that its loom test can supply loom's.
use fork::NoFork;
use std::sync;

pub(crate) use attributes::{Attribute, Column};
pub(crate) use dynamic::{dynamic_type, is_instance, register_own};
pub(crate) use fork::{guard_tables_from_fork, lock_table};
pub(crate) use members::Field;
pub(crate) use names::NameTable;
pub(crate) use record::TypeRecord;
pub(crate) use table::{NewType, all, find, get, key_of, register, register_static_types, require};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks data that a panic cannot leave half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

// Here, and not in `names`, because loom's atomics cannot be made in a constant.
impl<V> NameTable<V> {
    pub(crate) const fn new() -> Self {
        Self {
            current: sync::atomic::AtomicPtr::new(std::ptr::null_mut()),
            entries: Mutex::new(Vec::new()),
        }
    }
}
