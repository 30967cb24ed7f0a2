//! Makes objects: one block each, for the header, the body and any data of variable size.

use super::counts::{Counts, Last};
use super::destroy::finish_or_postpone;
use super::handle::{Deleter, Obj, Ref, SelfContained};
use super::{heap, spare};
use crate::abi::TVMFFIObjectDeleterFlagBitMask::*;
use std::ffi::{c_int, c_void};
use std::ptr::NonNull;

impl<T: SelfContained> Ref<T> {
    #[inline]
    pub(crate) fn new(body: T) -> Self {
        // SAFETY: any `T` is a valid body of its own type.
        unsafe { Self::with_index(T::type_index(), body) }
    }
}

impl<T> Ref<T> {
    /// # Safety
    /// `T` starts with what the type's objects must have after their header.
    #[inline]
    pub(crate) unsafe fn with_index(type_index: i32, body: T) -> Self {
        // SAFETY: by the caller's promise; the deleter gives the block back.
        unsafe { Self::fill(spare::take(), type_index, delete::<T, false>, body) }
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
        // SAFETY: by the caller's promise.
        unsafe { Self::with_tail_from(heap::allocate, type_index, tail, body) }
    }

    /// # Safety
    /// As for `with_index`, and `allocate` is one of `heap`'s.
    #[inline]
    pub(crate) unsafe fn with_tail_from(
        allocate: impl FnOnce(usize) -> *mut u8,
        type_index: i32,
        tail: usize,
        body: impl FnOnce(*mut u8) -> T,
    ) -> Option<Self> {
        let size = size_of::<Obj<T>>().checked_add(tail).filter(|&n| n <= isize::MAX as usize)?;
        // SAFETY: by the caller's promise; the block is large enough, and the deleter frees it.
        unsafe {
            let block = NonNull::new(allocate(size).cast::<Obj<T>>())?;
            let body = body(block.add(1).as_ptr().cast());
            Some(Self::fill(block, type_index, delete::<T, true>, body))
        }
    }

    /// # Safety
    /// As for `with_index`; `block` is unused memory, and `deleter` suits it.
    #[inline(always)]
    unsafe fn fill(block: NonNull<Obj<T>>, type_index: i32, deleter: Deleter, body: T) -> Self {
        const { assert!(align_of::<T>() <= 8, "a body must start right after the header") };
        let (counts, deleter) = (Counts::new(), Some(deleter));
        // SAFETY: by the caller's promise.
        unsafe { block.write(Obj { counts, type_index, padding: 0, deleter, body }) };
        // For `whole`.
        block.as_ptr().expose_provenance();
        Self(block)
    }
}

impl<T> Obj<T> {
    /// Whether Tenon made this object with a `U` for its body. That tells Tenon's own objects,
    /// which have more than the public cell, from a caller's.
    #[inline]
    pub(crate) fn is_made_as<U>(&self) -> bool {
        let ours: [Deleter; 2] = [delete::<U, false>, delete::<U, true>];
        self.deleter.is_some_and(|its| ours.iter().any(|&our| std::ptr::fn_addr_eq(its, our)))
    }
}

/// Not inlined, so that it has one address for `is_made_as` to compare.
#[inline(never)]
unsafe extern "C" fn delete<T, const HAS_TAIL: bool>(object: *mut c_void, flags: c_int) {
    // SAFETY: `fill` made the object, and the ABI passes each flag once, contents first.
    unsafe {
        let block = NonNull::new_unchecked(object.cast::<Obj<T>>());
        let drop_body = || (&raw mut (*block.as_ptr()).body).drop_in_place();
        let free = || if HAS_TAIL { heap::free(object.cast()) } else { spare::give(block) };
        if flags == kTVMFFIObjectDeleterFlagBitMaskBoth as c_int {
            if !std::mem::needs_drop::<T>() {
                return free();
            }
            return finish_or_postpone(block.cast(), Last::OfAll, || {
                drop_body();
                free();
            });
        }
        std::hint::cold_path();
        if flags == kTVMFFIObjectDeleterFlagBitMaskStrong as c_int {
            finish_or_postpone(block.cast(), Last::Strong, drop_body);
        } else if flags == kTVMFFIObjectDeleterFlagBitMaskWeak as c_int {
            free();
        }
    }
}
