//! C's allocator, for blocks that a caller's code may free, and for `object::heap` to build on.

use std::ffi::c_void;

pub(crate) use libc::free;

/// NULL if there is no memory.
#[inline]
pub(crate) fn allocate(size: usize) -> *mut c_void {
    // SAFETY: any size may be asked for.
    unsafe { libc::malloc(size) }
}

/// `alignment` is a power of two, and at least a pointer's size. NULL if there is no memory.
pub(crate) fn allocate_aligned(size: usize, alignment: usize) -> *mut c_void {
    let mut block = std::ptr::null_mut();
    // SAFETY: `block` is writable, and a failure leaves it as it is.
    unsafe { libc::posix_memalign(&mut block, alignment, size) };
    block
}

/// The size of the block that `allocate` would give at the moment; 0 for none.
#[cold]
pub(crate) fn probe(size: usize) -> usize {
    let block = std::hint::black_box(allocate(size));
    // SAFETY: the block is new or NULL, and both functions allow NULL.
    unsafe {
        let usable = libc::malloc_usable_size(block);
        free(block);
        usable
    }
}
