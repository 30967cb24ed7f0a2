//! Counted objects: their header, their memory and the handles that keep them.

mod alloc;
mod counts;
mod destroy;
mod handle;
pub(crate) mod heap;
mod markers;
mod opaque;
pub(crate) mod spare;
mod threads;

// `counts` reaches its atomics through this name, so that its loom test can supply loom's.
use std::sync::atomic;

pub(crate) use alloc::Extends;
pub(crate) use handle::{Body, Obj, Object, ObjectRef, Ref, SelfContained, whole};
pub(crate) use markers::{invalid_object, kwargs_object};
pub(crate) use opaque::{Owner, Release, new_opaque};
pub(crate) use threads::{KeepAlive, Shared, ThreadSafe};

/// What a deleter needs of its thread. In a shared library each thread-local costs a call of
/// `__tls_get_addr`, so the two parts share one.
struct ThreadState {
    deleters: destroy::Deleters,
    spares: spare::Spares,
}

thread_local! {
    /// It has no destructor, so objects can still be released while their thread ends.
    static THREAD: ThreadState =
        const { ThreadState { deleters: destroy::Deleters::new(), spares: spare::Spares::new() } };
}
