//! Makes objects: one block each, for the header, the body and any data of variable size.

use super::counts::{Counts, Last};
use super::destroy::finish_or_postpone;
use super::handle::{Body, Deleter, Obj, Ref};
use crate::abi::TVMFFIObjectDeleterFlagBitMask::*;
use std::alloc::{Layout, handle_alloc_error};
use std::ffi::{c_int, c_void};
use std::ptr::NonNull;

impl<T: Body> Ref<T> {
    #[inline]
    pub(crate) fn new(body: T) -> Self {
        // SAFETY: `T` is the body of its own type.
        unsafe { Self::with_index(T::type_index(), body) }
    }
}

impl<T> Ref<T> {
    /// # Safety
    /// `T` starts with what the type's objects must have after their header.
    #[inline]
    pub(crate) unsafe fn with_index(type_index: i32, body: T) -> Self {
        // SAFETY: by the caller's promise.
        unsafe { Self::with_tail(type_index, 0, |_| body) }
            .unwrap_or_else(|| handle_alloc_error(Layout::new::<Obj<T>>()))
    }

    /// Makes an object with `tail` more bytes after its body. `body` receives their address, which
    /// is aligned to 8, and is not called if there is no memory.
    ///
    /// # Safety
    /// As for `with_index`.
    #[inline]
    pub(crate) unsafe fn with_tail(
        type_index: i32,
        tail: usize,
        body: impl FnOnce(*mut u8) -> T,
    ) -> Option<Self> {
        const { assert!(align_of::<T>() <= 8, "a body must start right after the header") };
        let size = size_of::<Obj<T>>().checked_add(tail).filter(|&n| n <= isize::MAX as usize)?;
        // SAFETY: the block is checked, is large enough, and is written before it is shared.
        unsafe {
            let object = libc::malloc(size).cast::<Obj<T>>();
            if object.is_null() {
                return None;
            }
            object.write(Obj {
                counts: Counts::new(),
                type_index,
                padding: 0,
                deleter: Some(delete::<T>),
                body: body(object.add(1).cast()),
            });
            Self::from_owned(object.cast())
        }
    }
}

impl<T> Obj<T> {
    /// Whether this object shares its deleter with `other`, and so was made in the same way.
    /// That tells Tenon's own objects, which have more than the public cell, from a caller's.
    #[inline]
    pub(crate) fn is_made_as<U>(&self) -> bool {
        self.deleter.is_some_and(|deleter| std::ptr::fn_addr_eq(deleter, delete::<U> as Deleter))
    }
}

/// Not inlined, so that each `T` has one address for `is_made_as` to compare.
#[inline(never)]
unsafe extern "C" fn delete<T>(object: *mut c_void, flags: c_int) {
    let destroys = flags & kTVMFFIObjectDeleterFlagBitMaskStrong as c_int != 0;
    let frees = flags & kTVMFFIObjectDeleterFlagBitMaskWeak as c_int != 0;
    // SAFETY: `with_tail` made the object, and the ABI passes each flag once, contents first.
    unsafe {
        let finish = || {
            if destroys {
                (&raw mut (*object.cast::<Obj<T>>()).body).drop_in_place();
            }
            if frees {
                libc::free(object);
            }
        };
        if destroys && std::mem::needs_drop::<T>() {
            let last = if frees { Last::OfAll } else { Last::Strong };
            finish_or_postpone(NonNull::new_unchecked(object.cast()), last, finish);
        } else {
            finish();
        }
    }
}
