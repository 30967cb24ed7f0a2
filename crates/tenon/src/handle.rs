//! A counted reference to any object.

use crate::runtime::call;
use crate::sys::{TVMFFIObject, TVMFFIObjectHandle, index};
use crate::{Error, Result};
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};

/// One strong reference. It stays on its thread, since the object may be mutable.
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
        // SAFETY: the object is live, and this handle to it is never dropped.
        let borrowed = ManuallyDrop::new(unsafe { Self::from_owned(raw) }?);
        Ok(Self::clone(&borrowed))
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
        let strong_count = self.counts().fetch_add(1, Ordering::Relaxed) as u32;
        if strong_count > i32::MAX as u32 {
            std::process::abort();
        }
        Self(self.0)
    }
}

impl Drop for Handle {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this gives up the one reference that `self` holds.
        _ = unsafe { call!(TVMFFIObjectDecRef(self.raw())) };
    }
}

/// A handle to an object that any thread may use at any time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SharedHandle(Handle);

impl SharedHandle {
    /// # Safety
    /// The runtime lets any thread use and release objects of this type.
    #[inline]
    pub(crate) unsafe fn new(handle: Handle) -> Self {
        Self(handle)
    }

    /// # Panics
    /// Unless the object is a function, a module or a tensor.
    #[inline]
    pub(crate) fn checked(handle: Handle) -> Self {
        assert!(matches!(handle.type_index(), index::FUNCTION | index::MODULE | index::TENSOR));
        Self(handle)
    }
}

impl From<SharedHandle> for Handle {
    #[inline]
    fn from(shared: SharedHandle) -> Self {
        shared.0
    }
}

// SAFETY: both constructors take only objects that any thread may use, and counts are atomic.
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
/// It goes in an `unsafe` block.
macro_rules! create {
    ($($call:tt)*) => {
        $crate::runtime::output!($($call)*)
            .and_then(|raw| $crate::handle::Handle::from_owned(raw))
            .map(|handle| $crate::handle::SharedHandle::new(handle))
    };
}

pub(crate) use create;
