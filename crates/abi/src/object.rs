//! The header that starts every counted object.

use std::ffi::{c_int, c_void};
use std::mem::offset_of;

/// Points at a `TVMFFIObject`.
pub type TVMFFIObjectHandle = *mut c_void;

/// What an object's deleter is asked to do.
#[repr(i32)]
pub enum TVMFFIObjectDeleterFlagBitMask {
    /// The last strong reference is gone: destroy the contents, and leave the header readable.
    kTVMFFIObjectDeleterFlagBitMaskStrong = 1,
    /// The last weak reference is gone: free the memory.
    kTVMFFIObjectDeleterFlagBitMaskWeak = 2,
    /// No reference of either kind is left: do both.
    kTVMFFIObjectDeleterFlagBitMaskBoth = 3,
}

/// The first 24 bytes of every object. What follows depends on `type_index`.
#[repr(C)]
pub struct TVMFFIObject {
    /// Atomic. The low half counts strong references; the high half counts weak ones, plus one
    /// for all the strong ones together. A new object has `0x100000001`.
    pub combined_ref_count: u64,
    /// A `TVMFFITypeIndex`, or an index that was given out at run time.
    pub type_index: i32,
    /// Unused.
    pub __padding: u32,
    /// Takes a `TVMFFIObjectDeleterFlagBitMask`. NULL for an object that is never freed.
    pub deleter: Option<unsafe extern "C" fn(object: *mut c_void, flags: c_int)>,
}

/// The word just before a block that a `TVMFFICustomAllocator` returned.
#[repr(C)]
pub struct TVMFFIObjectAllocHeader {
    /// Frees that block, given the address that `allocate` returned.
    pub delete_space: Option<unsafe extern "C" fn(ptr: *mut c_void)>,
}

/// A source of memory for objects that callers make themselves. Tenon's own do not use it.
#[repr(C)]
pub struct TVMFFICustomAllocator {
    /// Returns a block with a `TVMFFIObjectAllocHeader` before it, or NULL with an error raised.
    pub allocate: Option<
        unsafe extern "C" fn(
            size: usize,
            alignment: usize,
            type_index: i32,
            context: *mut c_void,
        ) -> *mut c_void,
    >,
    /// Passed to `allocate`.
    pub context: *mut c_void,
}

const _: () = assert!(size_of::<TVMFFIObject>() == 24 && offset_of!(TVMFFIObject, deleter) == 16);
