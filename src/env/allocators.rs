//! The allocators that a host may install: one for tensors, one for callers' own objects.

use crate::abi::{DLPackManagedTensorAllocator, TVMFFICustomAllocator, TVMFFIObjectAllocHeader};
use crate::error::Error;
use crate::os::malloc;
use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

thread_local! {
    static THREAD_TENSORS: Cell<DLPackManagedTensorAllocator> = const { Cell::new(None) };
}
static GLOBAL_TENSORS: AtomicPtr<()> = AtomicPtr::new(null_mut());
static OBJECTS: AtomicPtr<TVMFFICustomAllocator> = AtomicPtr::new(&raw mut DEFAULT_OBJECTS);
/// Mutable only because the ABI hands it out that way.
static mut DEFAULT_OBJECTS: TVMFFICustomAllocator =
    TVMFFICustomAllocator { allocate: Some(allocate), context: null_mut() };

/// This thread's tensor allocator, or else the process's.
pub(crate) fn for_tensors() -> DLPackManagedTensorAllocator {
    let global = GLOBAL_TENSORS.load(Ordering::Acquire);
    // SAFETY: `set_for_tensors` stored a function of this type, or NULL.
    let global = unsafe { std::mem::transmute::<*mut (), DLPackManagedTensorAllocator>(global) };
    THREAD_TENSORS.get().or(global)
}

/// Sets this thread's tensor allocator, and gives the one that the thread had before.
///
/// # Safety
/// `allocator` keeps to DLPack's contract for it while it is set.
pub(crate) unsafe fn set_for_tensors(
    allocator: DLPackManagedTensorAllocator,
    also_global: bool,
) -> DLPackManagedTensorAllocator {
    if also_global {
        let address = allocator.map_or(null_mut(), |allocator| allocator as *mut ());
        GLOBAL_TENSORS.store(address, Ordering::Release);
    }
    THREAD_TENSORS.replace(allocator)
}

/// Never NULL: code built against 0.1.13 makes its objects with it.
pub(crate) fn for_objects() -> *mut TVMFFICustomAllocator {
    OBJECTS.load(Ordering::Acquire)
}

/// NULL restores the default.
///
/// # Safety
/// `allocator` stays valid until the process ends.
pub(crate) unsafe fn set_for_objects(allocator: *mut TVMFFICustomAllocator) {
    let default = &raw mut DEFAULT_OBJECTS;
    OBJECTS.store(if allocator.is_null() { default } else { allocator }, Ordering::Release);
}

/// What comes just before each block of the default allocator.
#[repr(C)]
struct Prefix {
    allocation: *mut c_void,
    header: TVMFFIObjectAllocHeader,
}

extern "C" fn allocate(size: usize, alignment: usize, _: i32, _: *mut c_void) -> *mut c_void {
    if alignment != 0 && !alignment.is_power_of_two() {
        Error::value(format!("alignment {alignment} is no power of two")).raise();
        return null_mut();
    }
    // The bytes before the block, which hold the prefix and keep the block aligned.
    let lead = alignment.max(size_of::<Prefix>());
    let total = size.checked_add(lead).filter(|&total| total <= isize::MAX as usize);
    let allocation = total.map_or(null_mut(), |total| malloc::allocate_aligned(total, lead));
    if allocation.is_null() {
        Error::no_memory(format_args!("an object of {size} bytes")).raise();
        return null_mut();
    }
    // SAFETY: the allocation has room for the prefix before the aligned block.
    unsafe {
        let block = allocation.byte_add(lead);
        let header = TVMFFIObjectAllocHeader { delete_space: Some(delete_space) };
        block.cast::<Prefix>().sub(1).write(Prefix { allocation, header });
        block
    }
}

unsafe extern "C" fn delete_space(block: *mut c_void) {
    // SAFETY: callers find this function in a block's prefix, and pass that block to it once.
    unsafe { malloc::free((*block.cast::<Prefix>().sub(1)).allocation) }
}
