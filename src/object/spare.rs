//! Each thread's spare blocks, for the small things that every call makes and drops: imported
//! tensors, DLPack exports and callbacks. Taking one costs a third of `malloc` and `free`.

use super::heap;
use super::thread_words::spare_words;
use crate::os::ThreadExit;
use std::alloc::{Layout, handle_alloc_error};
use std::cell::Cell;
use std::ptr::NonNull;

/// Block sizes, which are also what glibc's `malloc` rounds up to.
const SIZES: [usize; 4] = [56, 72, 88, 104];
/// The most blocks of one size that a thread keeps.
const MAX_SPARES: usize = 16;

/// This thread's spare blocks of one size. Each starts with the address of the next.
struct FreeList {
    first: &'static Cell<usize>,
    /// How many more it may take: 0 until the thread's first `free`, and again once it is ending.
    room: &'static Cell<usize>,
}

impl FreeList {
    #[inline(always)]
    fn of(class: usize) -> Self {
        let [_has_started, lists @ ..] = spare_words();
        Self { first: &lists[2 * class], room: &lists[2 * class + 1] }
    }

    #[inline(always)]
    fn pop(&self) -> Option<NonNull<u8>> {
        let block = NonNull::new(self.first.get() as *mut usize)?;
        // SAFETY: a list holds only blocks that `give` linked.
        self.first.set(unsafe { block.read() });
        self.room.update(|room| room + 1);
        Some(block.cast())
    }
}

static AT_EXIT: ThreadExit = ThreadExit::new(|| {
    for list in (0..SIZES.len()).map(FreeList::of) {
        while let Some(block) = list.pop() {
            // SAFETY: the block came from `heap`, and has left its list.
            unsafe { heap::free(block.as_ptr()) };
        }
        list.room.set(0);
    }
});

const fn size_class<T>() -> Option<usize> {
    assert!(align_of::<T>() <= 8);
    let class = size_of::<T>().saturating_sub(SIZES[0]).div_ceil(16);
    if class < SIZES.len() { Some(class) } else { None }
}

/// Moves `value` to a block of its own, to be passed to `give` on any thread.
#[inline(always)]
pub(crate) fn place<T>(value: T) -> NonNull<T> {
    let class = const { size_class::<T>() };
    let block = class.and_then(|class| FreeList::of(class).pop()).unwrap_or_else(|| {
        std::hint::cold_path();
        let block = heap::allocate_with_reserve(class.map_or(size_of::<T>(), |class| SIZES[class]));
        NonNull::new(block).unwrap_or_else(|| handle_alloc_error(Layout::new::<T>()))
    });
    // SAFETY: the block is unused, and has room for a `T`.
    unsafe { block.cast().write(value) };
    block.cast()
}

/// Takes a block back, without dropping its value.
///
/// # Safety
/// `block` came from `place::<T>`, and is not used again.
#[inline(always)]
pub(crate) unsafe fn give<T>(block: NonNull<T>) {
    let list = const { size_class::<T>() }.map(FreeList::of);
    let Some(list) = list.filter(|list| list.room.get() > 0) else {
        // SAFETY: the block came from `place` and is not used again, as this function requires.
        return unsafe { free(block.cast()) };
    };
    list.room.update(|room| room - 1);
    // SAFETY: by the caller's promise; every size has room for an address.
    unsafe { block.cast().write(list.first.replace(block.as_ptr() as usize)) };
}

/// `extern "C"`, so that a deleter can end with a jump to it.
///
/// # Safety
/// As for `give`.
#[cold]
#[inline(never)]
unsafe extern "C" fn free(block: NonNull<u8>) {
    // SAFETY: the block came from the heap and is not used again, as this function requires.
    unsafe { heap::free(block.as_ptr()) };
    let [has_started, ..] = spare_words();
    // Valgrind and AddressSanitizer see a use after release only if the block is really freed.
    if has_started.replace(1) == 0 && !heap::is_instrumented() {
        AT_EXIT.arm();
        (0..SIZES.len()).for_each(|class| FreeList::of(class).room.set(MAX_SPARES));
    }
}
