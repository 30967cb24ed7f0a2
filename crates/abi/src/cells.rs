//! What follows the header in each built-in object.

use super::{TVMFFIAny, TVMFFIByteArray, TVMFFIObjectHandle};
use std::ffi::{c_int, c_void};

/// The body of a Shape.
#[repr(C)]
pub struct TVMFFIShapeCell {
    /// The extents.
    pub data: *const i64,
    /// The number of extents.
    pub size: usize,
}

/// The body of an Array or a List.
#[repr(C)]
pub struct TVMFFISeqCell {
    /// `size` values of type `TVMFFIAny`, with room for `capacity`.
    pub data: *mut c_void,
    /// The number of items.
    pub size: i64,
    /// How many items `data` has room for.
    pub capacity: i64,
    /// Frees `data`. NULL when the items are inside the object.
    pub data_deleter: Option<unsafe extern "C" fn(data: *mut c_void)>,
}

/// What `update_backtrace` does with the text that an error already has.
#[repr(i32)]
pub enum TVMFFIBacktraceUpdateMode {
    /// Discards it.
    kTVMFFIBacktraceUpdateModeReplace = 0,
    /// Keeps it, and adds the new text after it.
    kTVMFFIBacktraceUpdateModeAppend = 1,
}

/// The body of an Error. In errors that Tenon made, each text also has a NUL after it.
#[repr(C)]
pub struct TVMFFIErrorCell {
    /// Named as Python's exceptions are, such as `TypeError`.
    pub kind: TVMFFIByteArray,
    /// What went wrong.
    pub message: TVMFFIByteArray,
    /// One frame a line, the innermost first.
    pub backtrace: TVMFFIByteArray,
    /// Changes `backtrace`, by a `TVMFFIBacktraceUpdateMode`.
    pub update_backtrace: Option<
        unsafe extern "C" fn(
            error: TVMFFIObjectHandle,
            backtrace: *const TVMFFIByteArray,
            update_mode: i32,
        ),
    >,
    /// The error that led to this one, or NULL. Absent from errors made by code that was built
    /// against TVM FFI 0.1.7 or earlier, as is the next field.
    pub cause_chain: TVMFFIObjectHandle,
    /// Any object that says more, or NULL.
    pub extra_context: TVMFFIObjectHandle,
}

/// The signature of every packed function. It borrows `args`, and finds `*result` holding no
/// object. It returns 0 with an owned value in `*result`, or -1 with an error raised.
pub type TVMFFISafeCallType = Option<
    unsafe extern "C" fn(
        handle: *mut c_void,
        args: *const TVMFFIAny,
        num_args: i32,
        result: *mut TVMFFIAny,
    ) -> c_int,
>;

/// The body of a Function.
#[repr(C)]
pub struct TVMFFIFunctionCell {
    /// Takes the function object as its `handle`.
    pub safe_call: TVMFFISafeCallType,
    /// A form that throws C++ exceptions, or NULL, as it is in Tenon's own functions.
    pub cpp_call: *mut c_void,
}

/// The body of an object that stands for one of another language's.
#[repr(C)]
pub struct TVMFFIOpaqueObjectCell {
    /// That language's own reference to the object.
    pub handle: *mut c_void,
}

/// A driver's own stream, such as a `cudaStream_t`. NULL is the device's default stream.
pub type TVMFFIStreamHandle = *mut c_void;

const _: () = assert!(size_of::<TVMFFIErrorCell>() == 72 && size_of::<TVMFFISeqCell>() == 32);
