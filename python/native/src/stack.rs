//! Says whether this thread's stack has room for more recursion.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr::null_mut;

/// Recursion up to this depth needs so little stack that it is not checked.
const UNCHECKED_DEPTH: u32 = 4;

thread_local! {
    static LOWEST_ADDRESS: Cell<Option<usize>> = const { Cell::new(None) };
}

/// The lowest address of this thread's stack, or 0 if the system cannot say.
#[cold]
fn lowest_address() -> usize {
    let mut attributes = MaybeUninit::uninit();
    let mut start = null_mut();
    let mut size = 0;
    // SAFETY: the attributes are read and destroyed only once they have been written.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    start.addr()
}

/// Whether recursion at `depth` has less than `room` bytes left. False on a fiber's stack, whose
/// size nobody can tell.
#[inline]
pub fn is_nearly_full(depth: u32, room: usize) -> bool {
    if depth < UNCHECKED_DEPTH {
        return false;
    }
    let lowest = LOWEST_ADDRESS.get().unwrap_or_else(lowest_address);
    LOWEST_ADDRESS.set(Some(lowest));
    let stack_pointer = (&raw const lowest).addr();
    stack_pointer.wrapping_sub(lowest) < room
}
