//! Runs deleters without letting a chain of objects overflow the stack.

use super::counts::Last;
use super::handle::{Deleter, Object};
use crate::abi::TVMFFIObjectDeleterFlagBitMask::*;
use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

/// How many of our deleters may be running on one thread before the next one waits its turn.
const MAX_NESTING: u32 = 32;

type Doomed = (NonNull<Object>, Last);

struct Running {
    depth: Cell<u32>,
    /// Empty, and without memory, whenever `depth` is 0. So it needs no destructor, and objects
    /// can still be released while their thread ends.
    waiting: ManuallyDrop<RefCell<Vec<Doomed>>>,
}

thread_local! {
    static RUNNING: Running = const {
        Running { depth: Cell::new(0), waiting: ManuallyDrop::new(RefCell::new(Vec::new())) }
    };
}

/// Calls an object's deleter, whoever made it.
///
/// # Safety
/// `Counts::release` has just answered `last` for `object`.
#[inline(never)]
pub(super) unsafe extern "C" fn destroy(object: NonNull<Object>, last: Last) {
    /// # Safety
    /// As for `destroy`.
    #[cold]
    #[inline(never)]
    unsafe extern "C" fn in_two_steps(object: NonNull<Object>, deleter: Deleter) {
        // SAFETY: no strong reference is left, and the memory lasts while the shared weak one does.
        unsafe {
            deleter(object.as_ptr().cast(), kTVMFFIObjectDeleterFlagBitMaskStrong as c_int);
            if object.as_ref().counts.release_weak() {
                deleter(object.as_ptr().cast(), kTVMFFIObjectDeleterFlagBitMaskWeak as c_int);
            }
        }
    }
    // SAFETY: by the caller's promise; the header stays readable until the deleter frees it.
    unsafe {
        let Some(deleter) = object.as_ref().deleter else { return };
        match last {
            Last::OfAll => {
                deleter(object.as_ptr().cast(), kTVMFFIObjectDeleterFlagBitMaskBoth as c_int)
            }
            Last::Strong => in_two_steps(object, deleter),
        }
    }
}

/// For the deleter of an object that may release others: runs `finish`, unless too many deleters
/// are running already. Then the outermost one calls this object's deleter again, later.
///
/// # Safety
/// `object`'s deleter has been asked to destroy its contents, and by `Last::OfAll` to free it too.
#[inline]
pub(super) unsafe fn finish_or_postpone(
    object: NonNull<Object>,
    last: Last,
    finish: impl FnOnce(),
) {
    RUNNING.with(|running| {
        // Keeps the compiler from looking the thread-local up again after the call.
        let running = std::hint::black_box(running);
        let depth = running.depth.get();
        if depth == MAX_NESTING {
            // SAFETY: by the caller's promise.
            return unsafe { running.postpone(object, last) };
        }
        running.depth.set(depth + 1);
        finish();
        if depth == 0 && running.waiting.borrow().capacity() != 0 {
            running.drain();
        }
        running.depth.set(depth);
    });
}

impl Running {
    /// # Safety
    /// As for `finish_or_postpone`.
    #[cold]
    unsafe fn postpone(&self, object: NonNull<Object>, last: Last) {
        if last == Last::Strong {
            // The deleter's caller now drops the weak reference that kept the memory.
            // SAFETY: it has not yet, so the header is live.
            unsafe { object.as_ref() }.counts.retain_weak();
        }
        self.waiting.borrow_mut().push((object, last));
    }

    #[cold]
    fn drain(&self) {
        let next = || self.waiting.borrow_mut().pop();
        while let Some((object, last)) = next() {
            // SAFETY: `postpone` left the object as `Counts::release` had.
            unsafe { destroy(object, last) };
        }
        self.waiting.take();
    }
}
