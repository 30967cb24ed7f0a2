//! Ownership of a resource through a pointer and its release function.

use super::{ObjectRef, Ref};
use crate::abi::index;
use std::ffi::c_void;

pub(crate) type Release = Option<unsafe extern "C" fn(*mut c_void)>;

/// A pointer, with the function that is called on it once when this is dropped.
#[repr(C)]
pub(crate) struct Owner {
    pointer: *mut c_void,
    release: Release,
}

// SAFETY: `new` requires a `release` that any thread may call, and the pointer is only passed on.
unsafe impl Send for Owner {}
// SAFETY: as for `Send`.
unsafe impl Sync for Owner {}

impl Owner {
    /// # Safety
    /// `release(pointer)` may be called once, at any later time, on any thread.
    #[inline]
    pub(crate) unsafe fn new(pointer: *mut c_void, release: Release) -> Self {
        Self { pointer, release }
    }

    #[inline]
    pub(crate) fn nothing() -> Self {
        Self { pointer: std::ptr::null_mut(), release: None }
    }

    /// Keeps `value` until it is dropped.
    pub(crate) fn boxed<T: Send + 'static>(value: T) -> Self {
        unsafe extern "C" fn release<T>(pointer: *mut c_void) {
            // SAFETY: `boxed` gave up this box, and an `Owner` releases once.
            drop(unsafe { Box::from_raw(pointer.cast::<T>()) });
        }
        Self { pointer: Box::into_raw(Box::new(value)).cast(), release: Some(release::<T>) }
    }

    /// Keeps `object` alive.
    pub(crate) fn of(object: ObjectRef) -> Self {
        unsafe extern "C" fn release(handle: *mut c_void) {
            // SAFETY: `of` gave up this reference, and an `Owner` releases once.
            drop(unsafe { ObjectRef::from_owned(handle) });
        }
        Self { pointer: object.into_handle(), release: Some(release) }
    }
}

impl Drop for Owner {
    #[inline]
    fn drop(&mut self) {
        if let Some(release) = self.release {
            // SAFETY: `new` allows one call of `release(pointer)`, on any thread, and this is it.
            unsafe { release(self.pointer) }
        }
    }
}

/// An object that stands for one of Python's.
pub(crate) fn new_opaque(owner: Owner) -> ObjectRef {
    // SAFETY: an `Owner` starts with its pointer, as a `TVMFFIOpaqueObjectCell` does.
    unsafe { Ref::with_index(index::OPAQUE_PY_OBJECT, owner) }.into_object()
}
