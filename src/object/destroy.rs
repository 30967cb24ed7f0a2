//! Runs deleters without letting a chain of objects overflow the stack.

use super::THREAD;
use super::counts::Last;
use super::handle::{Deleter, Object};
use crate::abi::TVMFFIObjectDeleterFlagBitMask::*;
use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

/// A deleter's flag: drop the contents, and leave the header readable.
pub(super) const DROP: c_int = kTVMFFIObjectDeleterFlagBitMaskStrong as c_int;
/// A deleter's flag: free the memory.
pub(super) const FREE: c_int = kTVMFFIObjectDeleterFlagBitMaskWeak as c_int;
pub(super) const DROP_AND_FREE: c_int = kTVMFFIObjectDeleterFlagBitMaskBoth as c_int;

/// How many of our deleters may be running on one thread before the next one is queued.
const MAX_NESTING: usize = 16;

/// The deleters that are running on one thread, and the objects that they have queued.
pub(super) struct Deleters {
    running: Cell<usize>,
    /// The number of objects in the two queues together.
    queued: Cell<usize>,
    /// The address of the latest object with no reference of either kind, or 0. Each links to the
    /// one before in its counts, so queueing it needs no memory.
    unreferenced: Cell<usize>,
    /// Objects with weak references, whose counts are still in use. The outermost deleter frees the
    /// vector's buffer, so it needs no destructor.
    weakly_held: ManuallyDrop<RefCell<Vec<NonNull<Object>>>>,
}

/// Calls an object's deleter, whoever made it.
///
/// # Safety
/// `Counts::release` has just answered `last` for `object`.
#[inline]
pub(super) unsafe fn destroy(object: NonNull<Object>, last: Last) {
    // SAFETY: no strong reference is left, and the header is readable until the deleter frees it.
    unsafe {
        // One call for both cases, so that a release that destroys nothing needs no stack frame.
        let deleter = match last {
            Last::OfAll => object.as_ref().deleter,
            Last::Strong => Some(in_two_steps as Deleter),
        };
        if let Some(deleter) = deleter {
            deleter(object.as_ptr().cast(), DROP_AND_FREE);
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
        deleter(handle, DROP);
        if (*object).counts.release_weak() {
            deleter(handle, FREE);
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
    // SAFETY: the object's deleter was asked for this, as this function requires.
    let is_postponed = THREAD.with(|thread| unsafe { thread.deleters.enter(object, last) });
    if is_postponed {
        return;
    }
    finish();
    THREAD.with(|thread| thread.deleters.leave());
}

impl Deleters {
    pub(super) const fn new() -> Self {
        Self {
            running: Cell::new(0),
            queued: Cell::new(0),
            unreferenced: Cell::new(0),
            weakly_held: ManuallyDrop::new(RefCell::new(Vec::new())),
        }
    }

    /// Counts one more running deleter, or else queues its object and returns true.
    ///
    /// # Safety
    /// As for `finish_or_postpone`.
    #[inline(always)]
    unsafe fn enter(&self, object: NonNull<Object>, last: Last) -> bool {
        // SAFETY: the object's deleter was asked to destroy it, and will not if it is queued.
        if self.running.get() >= MAX_NESTING && unsafe { self.push(object, last) } {
            return true;
        }
        self.running.update(|running| running + 1);
        false
    }

    /// The last deleter to leave empties the queues. With fibers it need not be the first to enter.
    #[inline(always)]
    fn leave(&self) {
        if self.queued.get() != 0 && self.running.get() == 1 {
            self.drain();
        }
        self.running.update(|running| running - 1);
    }

    /// False if there is no memory to queue the object, whose deleter must then run at once.
    ///
    /// # Safety
    /// As for `finish_or_postpone`.
    #[cold]
    unsafe fn push(&self, object: NonNull<Object>, last: Last) -> bool {
        // SAFETY: the object's memory has not been freed yet.
        let counts = &unsafe { object.as_ref() }.counts;
        match last {
            Last::OfAll => {
                counts.set_link(self.unreferenced.get());
                self.unreferenced.set(object.as_ptr().expose_provenance());
            }
            Last::Strong => {
                let mut weakly_held = self.weakly_held.borrow_mut();
                if weakly_held.try_reserve(1).is_err() {
                    return false;
                }
                // The deleter's caller is about to drop the weak reference that keeps the memory.
                counts.retain_weak();
                weakly_held.push(object);
            }
        }
        self.queued.update(|queued| queued + 1);
        true
    }

    fn pop(&self) -> Option<(NonNull<Object>, Last)> {
        let latest = std::ptr::with_exposed_provenance_mut::<Object>(self.unreferenced.get());
        if let Some(object) = NonNull::new(latest) {
            // SAFETY: a queued object has not been freed.
            let counts = &unsafe { object.as_ref() }.counts;
            self.unreferenced.set(counts.take_link());
            return Some((object, Last::OfAll));
        }
        let object = self.weakly_held.borrow_mut().pop()?;
        Some((object, Last::Strong))
    }

    #[cold]
    fn drain(&self) {
        while let Some((object, last)) = self.pop() {
            self.queued.update(|queued| queued - 1);
            // SAFETY: `push` queued the object with what `Counts::release` answered for it.
            unsafe { destroy(object, last) };
        }
        self.weakly_held.take();
    }
}
