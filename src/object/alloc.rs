//! Makes objects: one block each, for the header, the body and any data of variable size.

use super::counts::{Counts, Last};
use super::destroy::{DROP, DROP_AND_FREE, FREE, finish_or_postpone};
use super::handle::{Body, Deleter, Obj, Ref, SelfContained};
use super::{heap, spare};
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
        let block = spare::place(Obj::new(type_index, delete::<T, false>, body));
        // `whole` recovers this provenance from a reference to the object.
        block.expose_provenance();
        Self(block)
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
        // SAFETY: this function requires what `with_index` does.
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
        let size = size_of::<Obj<T>>().saturating_add(tail);
        if size > isize::MAX as usize {
            return None;
        }
        let block = NonNull::new(allocate(size).cast::<Obj<T>>())?;
        let body = body(block.as_ptr().wrapping_add(1).cast());
        // SAFETY: the block is new, and large enough.
        unsafe { block.write(Obj::new(type_index, delete::<T, true>, body)) };
        block.expose_provenance();
        Some(Self(block))
    }
}

impl<T> Obj<T> {
    #[inline(always)]
    fn new(type_index: i32, deleter: Deleter, body: T) -> Self {
        const { assert!(align_of::<T>() <= 8, "a body must start right after the header") };
        Self { counts: Counts::new(), type_index, padding: 0, deleter: Some(deleter), body }
    }
}

/// The body that Tenon gives its own objects of a type that callers make too: the public body, and
/// then private state.
///
/// # Safety
/// It is `repr(C)` and starts with a valid `Public`, and is as thread-safe as that is. No other
/// type extends the same `Public`, since the linker may merge two deleters.
pub(crate) unsafe trait Extends: Sized {
    type Public: Body;

    #[inline]
    fn into_ref(self) -> Ref<Self::Public> {
        // SAFETY: `Self` starts with a valid `Public`, as the trait requires.
        unsafe { Ref::with_index(Self::Public::type_index(), self).cast_into() }
    }

    /// The whole body, if Tenon made the object.
    #[inline]
    fn of(object: &Obj<Self::Public>) -> Option<&Self> {
        let ours: [Deleter; 2] = [delete::<Self, false>, delete::<Self, true>];
        let is_ours = |its| ours.iter().any(|&our| std::ptr::fn_addr_eq(its, our));
        // SAFETY: among objects of this type, only those with this body have these deleters.
        object.deleter.is_some_and(is_ours).then(|| &**unsafe { object.cast::<Self>() })
    }
}

/// The deleter of every object that this file makes. Not inlined, so that it has one address for
/// `Extends::of` to compare.
#[inline(never)]
unsafe extern "C" fn delete<T, const HAS_TAIL: bool>(object: *mut c_void, flags: c_int) {
    // SAFETY: this module made the object, and the ABI passes each flag once, contents first.
    unsafe {
        let block = NonNull::new_unchecked(object.cast::<Obj<T>>());
        let drop_body = || (&raw mut (*block.as_ptr()).body).drop_in_place();
        let free = || if HAS_TAIL { heap::free(object.cast()) } else { spare::give(block) };
        if flags != DROP_AND_FREE {
            std::hint::cold_path();
            match flags {
                DROP => finish_or_postpone(block.cast(), Last::Strong, drop_body),
                FREE => free(),
                _ => {}
            }
        } else if std::mem::needs_drop::<T>() {
            finish_or_postpone(block.cast(), Last::OfAll, || {
                drop_body();
                free();
            });
        } else {
            free();
        }
    }
}
