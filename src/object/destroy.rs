//! Runs deleters without letting a chain of objects overflow the stack.

use super::counts::Last;
use super::handle::Object;
use crate::abi::TVMFFIObjectDeleterFlagBitMask::*;
use crate::abi::index;
use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

/// How many deleters may be running on one thread before the next one waits its turn.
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

/// # Safety
/// `Counts::release` has just answered `last` for `object`.
#[inline(never)]
pub(super) unsafe fn destroy(object: NonNull<Object>, last: Last) {
    // SAFETY: the header stays readable until the deleter has freed it.
    let type_index = unsafe { object.as_ref() }.type_index;
    if matches!(type_index, index::STR | index::BYTES) {
        // SAFETY: by the caller's promise. Text starts no chain, so it skips the bookkeeping.
        return unsafe { run_deleter(object, last) };
    }
    RUNNING.with(|running| {
        // Keeps the compiler from looking the thread-local up again after each call.
        let running = std::hint::black_box(running);
        let depth = running.depth.get();
        if depth == MAX_NESTING {
            return running.postpone(object, last);
        }
        running.depth.set(depth + 1);
        // SAFETY: by the caller's promise.
        unsafe { run_deleter(object, last) };
        if depth == 0 && running.waiting.borrow().capacity() != 0 {
            running.drain();
        }
        running.depth.set(depth);
    });
}

impl Running {
    #[cold]
    fn postpone(&self, object: NonNull<Object>, last: Last) {
        self.waiting.borrow_mut().push((object, last));
    }

    #[cold]
    fn drain(&self) {
        let next = || self.waiting.borrow_mut().pop();
        while let Some((object, last)) = next() {
            // SAFETY: `destroy` queued the object instead of running its deleter.
            unsafe { run_deleter(object, last) };
        }
        self.waiting.take();
    }
}

/// # Safety
/// As for `destroy`.
#[inline]
unsafe fn run_deleter(object: NonNull<Object>, last: Last) {
    let handle = object.as_ptr().cast();
    // SAFETY: no strong reference is left, and the memory lasts while the shared weak one does.
    unsafe {
        let Some(deleter) = object.as_ref().deleter else { return };
        if last == Last::OfAll {
            return deleter(handle, kTVMFFIObjectDeleterFlagBitMaskBoth as c_int);
        }
        deleter(handle, kTVMFFIObjectDeleterFlagBitMaskStrong as c_int);
        if object.as_ref().counts.release_weak() {
            deleter(handle, kTVMFFIObjectDeleterFlagBitMaskWeak as c_int);
        }
    }
}
