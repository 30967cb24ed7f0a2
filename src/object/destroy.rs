//! Runs deleters without letting a chain of objects overflow the stack.

use super::counts::Last;
use super::handle::{Deleter, Object};
use super::thread_words::deleter_counts;
use crate::abi::TVMFFIObjectDeleterFlagBitMask::*;
use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

/// How many of our deleters may be running on one thread before the next one is queued.
const MAX_NESTING: usize = 16;

/// An object that is yet to be destroyed, as `Counts::release` left it with this answer.
struct Doomed(NonNull<Object>, Last);

thread_local! {
    /// Empty, and without memory, whenever no deleter is running. So it needs no destructor, and
    /// objects can still be released while their thread ends.
    static WAITING: ManuallyDrop<RefCell<Vec<Doomed>>> =
        const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

/// Calls an object's deleter, whoever made it.
///
/// # Safety
/// `Counts::release` has just answered `last` for `object`.
#[inline]
pub(super) unsafe fn destroy(object: NonNull<Object>, last: Last) {
    // SAFETY: by the caller's promise; the header stays readable until the deleter frees it.
    unsafe {
        // One call for both cases, so that a release that destroys nothing needs no stack frame.
        let deleter = match last {
            Last::OfAll => object.as_ref().deleter,
            Last::Strong => Some(in_two_steps as Deleter),
        };
        if let Some(deleter) = deleter {
            deleter(object.as_ptr().cast(), kTVMFFIObjectDeleterFlagBitMaskBoth as c_int);
        }
    }
}

/// Destroys the contents, and frees the memory only if no weak reference is left.
///
/// # Safety
/// `Counts::release` has just answered `Last::Strong` for the object.
#[cold]
unsafe extern "C" fn in_two_steps(handle: *mut c_void, _flags: c_int) {
    let object = handle.cast::<Object>();
    // SAFETY: no strong reference is left, and the memory lasts while the shared weak one does.
    unsafe {
        let Some(deleter) = (*object).deleter else { return };
        deleter(handle, kTVMFFIObjectDeleterFlagBitMaskStrong as c_int);
        if (*object).counts.release_weak() {
            deleter(handle, kTVMFFIObjectDeleterFlagBitMaskWeak as c_int);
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
    let [running, waiting] = deleter_counts();
    let depth = running.get();
    // Without memory to queue the object, going deeper is all that is left.
    if depth >= MAX_NESTING && WAITING.with(|queue| queue.borrow_mut().try_reserve(1).is_ok()) {
        std::hint::cold_path();
        if last == Last::Strong {
            // SAFETY: the deleter's caller is yet to drop the weak reference that keeps the memory.
            unsafe { object.as_ref() }.counts.retain_weak();
        }
        return postpone(Doomed(object, last));
    }
    running.set(depth + 1);
    finish();
    // Read again, since a caller's deleter may have switched fibers.
    if waiting.get() != 0 && running.get() == 1 {
        drain();
    }
    running.set(running.get() - 1);
}

#[cold]
fn postpone(object: Doomed) {
    WAITING.with(|queue| queue.borrow_mut().push(object));
    deleter_counts()[1].update(|waiting| waiting + 1);
}

#[cold]
fn drain() {
    while let Some(Doomed(object, last)) = WAITING.with(|queue| queue.borrow_mut().pop()) {
        deleter_counts()[1].update(|waiting| waiting - 1);
        // SAFETY: that is what a `Doomed` stands for.
        unsafe { destroy(object, last) };
    }
    WAITING.with(|queue| queue.take());
}
