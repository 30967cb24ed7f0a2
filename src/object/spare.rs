//! Each thread's spare blocks, for the small things that every call makes and drops: imported
//! tensors, DLPack exports and callbacks. Taking one costs a third of `malloc` and `free`.

use super::thread_words::spare_blocks;
use super::{ThreadExit, heap};
use std::alloc::{Layout, handle_alloc_error};
use std::cell::Cell;
use std::ptr::NonNull;

/// Block sizes, which are also what glibc's `malloc` rounds up to.
const SIZES: [usize; 4] = [56, 72, 88, 104];
/// The most blocks of one size that a thread keeps.
const MAX_SPARES: usize = 16;
/// A limit that keeps no block, and is told apart from a thread's initial 0.
const KEEP_NONE: usize = 1;

/// The start of a spare block.
struct Link {
    next: usize,
    /// Counts this block and those after it.
    length: usize,
}

static AT_EXIT: ThreadExit = ThreadExit::new(|| {
    let [lists @ .., limit] = spare_blocks();
    limit.set(KEEP_NONE);
    for list in lists {
        while let Some(block) = pop(list) {
            // SAFETY: the block came from `malloc`, and has left its list.
            unsafe { heap::free(block.as_ptr().cast()) };
        }
    }
});

const fn size_class<T>() -> Option<usize> {
    assert!(align_of::<T>() <= 8);
    let class = size_of::<T>().saturating_sub(SIZES[0]).div_ceil(16);
    if class < SIZES.len() { Some(class) } else { None }
}

#[inline(always)]
fn pop(list: &Cell<usize>) -> Option<NonNull<Link>> {
    let block = NonNull::new(list.get() as *mut Link)?;
    // SAFETY: a list holds only blocks that `give` linked.
    list.set(unsafe { block.as_ref() }.next);
    Some(block)
}

/// Uninitialised memory for a `T`, to be passed to `give` on any thread.
#[inline(always)]
pub(crate) fn take<T>() -> NonNull<T> {
    let class = const { size_class::<T>() };
    if let Some(block) = class.and_then(|class| pop(&spare_blocks()[class])) {
        return block.cast();
    }
    let block = heap::allocate_with_reserve(class.map_or(size_of::<T>(), |class| SIZES[class]));
    NonNull::new(block.cast()).unwrap_or_else(|| handle_alloc_error(Layout::new::<T>()))
}

/// # Safety
/// `block` came from `take::<T>`, and is not used again.
#[inline(always)]
pub(crate) unsafe fn give<T>(block: NonNull<T>) {
    if let Some(class) = const { size_class::<T>() } {
        let [lists @ .., limit] = spare_blocks();
        let next = lists[class].get();
        // SAFETY: a list holds only blocks that were linked here.
        let length = 1 + unsafe { (next as *const Link).as_ref() }.map_or(0, |next| next.length);
        if length < limit.get() {
            // SAFETY: by the caller's promise; every size has room for a link.
            unsafe { block.cast().write(Link { next, length }) };
            return lists[class].set(block.as_ptr() as usize);
        }
        if limit.get() == 0 {
            limit.set(first_limit());
        }
    }
    // SAFETY: by the caller's promise.
    unsafe { heap::free(block.as_ptr().cast()) };
}

/// Under Valgrind or AddressSanitizer nothing is kept, so that they still see a use after release.
/// Unlike any real allocator, they give exactly the size that was asked for.
#[cold]
fn first_limit() -> usize {
    // SAFETY: the block is measured and freed, and NULL is allowed for both.
    let is_checked = unsafe {
        let probe = std::hint::black_box(libc::malloc(1));
        let size = libc::malloc_usable_size(probe);
        libc::free(probe);
        size <= 1
    };
    if is_checked {
        return KEEP_NONE;
    }
    AT_EXIT.arm();
    MAX_SPARES + 1
}
