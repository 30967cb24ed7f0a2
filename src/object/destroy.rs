//! Runs deleters without letting a chain of objects overflow the stack.

use super::counts::Last;
use super::handle::{Deleter, Object};
use super::thread_words::deleter_counts;
use crate::abi::TVMFFIObjectDeleterFlagBitMask::*;
use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

/// How many of our deleters may be running on one thread before the next one is queued.
const MAX_NESTING: usize = 16;

/// The objects that are yet to be destroyed, by what `Counts::release` answered for them.
struct Waiting {
    /// The address of the latest `Last::OfAll`, or 0. Each links to the one before in its counts,
    /// so queueing it needs no memory.
    unreferenced: Cell<usize>,
    /// Each `Last::Strong`, whose counts are still in use.
    weakly_held: RefCell<Vec<NonNull<Object>>>,
}

thread_local! {
    /// Empty, and without memory, whenever no deleter is running. So it needs no destructor, and
    /// objects can still be released while their thread ends.
    static WAITING: ManuallyDrop<Waiting> = const {
        let weakly_held = RefCell::new(Vec::new());
        ManuallyDrop::new(Waiting { unreferenced: Cell::new(0), weakly_held })
    };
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
    // SAFETY: the object's deleter was asked for this, as this function requires.
    if depth >= MAX_NESTING && unsafe { postpone(object, last) } {
        return;
    }
    running.set(depth + 1);
    finish();
    // Read again, since a caller's deleter may have switched fibers.
    if waiting.get() != 0 && running.get() == 1 {
        drain();
    }
    running.set(running.get() - 1);
}

/// False if there is no memory to queue the object. Then going deeper is all that is left.
///
/// # Safety
/// As for `finish_or_postpone`.
#[cold]
unsafe fn postpone(object: NonNull<Object>, last: Last) -> bool {
    // SAFETY: the object's memory has not been freed yet.
    let counts = &unsafe { object.as_ref() }.counts;
    WAITING.with(|waiting| {
        if last == Last::OfAll {
            counts.set_link(waiting.unreferenced.replace(object.as_ptr().expose_provenance()));
        } else if waiting.weakly_held.borrow_mut().try_reserve(1).is_ok() {
            // The deleter's caller is about to drop the weak reference that keeps the memory.
            counts.retain_weak();
            waiting.weakly_held.borrow_mut().push(object);
        } else {
            return false;
        }
        deleter_counts()[1].update(|count| count + 1);
        true
    })
}

impl Waiting {
    fn pop(&self) -> Option<(NonNull<Object>, Last)> {
        let latest = std::ptr::with_exposed_provenance_mut::<Object>(self.unreferenced.get());
        let Some(object) = NonNull::new(latest) else {
            return self.weakly_held.borrow_mut().pop().map(|object| (object, Last::Strong));
        };
        // SAFETY: a queued object has not been freed.
        self.unreferenced.set(unsafe { object.as_ref() }.counts.take_link());
        Some((object, Last::OfAll))
    }
}

#[cold]
fn drain() {
    while let Some((object, last)) = WAITING.with(|waiting| waiting.pop()) {
        deleter_counts()[1].update(|count| count - 1);
        // SAFETY: `postpone` queued the object with this answer.
        unsafe { destroy(object, last) };
    }
    WAITING.with(|waiting| waiting.weakly_held.take());
}
