//! A counted reference to any object.

use crate::runtime::call;
use crate::sys::{TVMFFIObject, TVMFFIObjectHandle};
use crate::{Error, Result};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Handle(NonNull<TVMFFIObject>);

impl Handle {
    /// # Safety
    /// `raw` is NULL, or a reference that the caller gives up.
    #[inline]
    pub(crate) unsafe fn from_owned(raw: TVMFFIObjectHandle) -> Result<Self> {
        NonNull::new(raw.cast()).map(Self).ok_or_else(|| Error::value("the object is NULL"))
    }

    /// # Safety
    /// `raw` is NULL or a live object.
    #[inline]
    pub(crate) unsafe fn from_borrowed(raw: TVMFFIObjectHandle) -> Result<Self> {
        // SAFETY: by the caller's promise; the reference that is never dropped is the caller's.
        Ok(Self::clone(&std::mem::ManuallyDrop::new(unsafe { Self::from_owned(raw) }?)))
    }

    #[inline]
    pub(crate) fn raw(&self) -> TVMFFIObjectHandle {
        self.0.as_ptr().cast()
    }

    #[inline]
    pub(crate) fn type_index(&self) -> i32 {
        // SAFETY: the header is live, and this field never changes.
        unsafe { (*self.0.as_ptr()).type_index }
    }

    /// What follows the header.
    #[inline]
    pub(crate) fn body<T>(&self) -> *const T {
        self.0.as_ptr().wrapping_add(1).cast()
    }

    pub(crate) fn is_unique(&self) -> bool {
        const ONE_STRONG_AND_NO_WEAK: u64 = 0x1_0000_0001;
        self.counts().load(Ordering::Acquire) == ONE_STRONG_AND_NO_WEAK
    }

    #[inline]
    fn counts(&self) -> &AtomicU64 {
        // SAFETY: the header is live, and everyone changes its first word atomically.
        unsafe { self.0.cast().as_ref() }
    }
}

impl Clone for Handle {
    #[inline]
    fn clone(&self) -> Self {
        // As in `Arc`: relaxed, since the caller has a reference already, and leaked clones must
        // not wrap the 32-bit strong count around.
        if self.counts().fetch_add(1, Ordering::Relaxed) as u32 > i32::MAX as u32 {
            std::process::abort();
        }
        Self(self.0)
    }
}

impl Drop for Handle {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this gives up the one reference that `self` holds.
        drop(unsafe { call!(TVMFFIObjectDecRef(self.raw())) });
    }
}

/// A handle to an object that any thread may use at any time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SharedHandle(pub(crate) Handle);

// SAFETY: it holds only functions, modules, tensors, errors and the device layer's objects. Their
// counts are atomic, and this crate uses them only in ways that the runtime allows on any thread.
unsafe impl Send for SharedHandle {}
// SAFETY: as for `Send`.
unsafe impl Sync for SharedHandle {}

impl std::ops::Deref for SharedHandle {
    type Target = Handle;

    #[inline]
    fn deref(&self) -> &Handle {
        &self.0
    }
}

/// Calls a C function whose output is a new reference to an object that any thread may use.
macro_rules! create {
    ($($call:tt)*) => {
        $crate::runtime::output!($($call)*)
            .and_then(|raw| $crate::handle::Handle::from_owned(raw))
            .map($crate::handle::SharedHandle)
    };
}

pub(crate) use create;
