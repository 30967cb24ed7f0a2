//! The 16-byte value that every call passes.

use super::{DLDataType, DLDevice, TVMFFIObject};
use std::ffi::{c_char, c_void};

/// What a `TVMFFIAny` holds. From `kTVMFFIStaticObjectBegin` up, it is a counted object.
#[repr(i32)]
pub enum TVMFFITypeIndex {
    /// In reflection only: a field that may hold anything.
    kTVMFFIAny = -1,
    /// No value.
    kTVMFFINone = 0,
    /// A 64-bit integer, in `v_int64`.
    kTVMFFIInt = 1,
    /// 0 or 1, in `v_int64`.
    kTVMFFIBool = 2,
    /// A double, in `v_float64`.
    kTVMFFIFloat = 3,
    /// An address that Tenon never follows, in `v_ptr`.
    kTVMFFIOpaquePtr = 4,
    /// An element type, in `v_dtype`.
    kTVMFFIDataType = 5,
    /// A device, in `v_device`.
    kTVMFFIDevice = 6,
    /// A borrowed `DLTensor*`.
    kTVMFFIDLTensorPtr = 7,
    /// In arguments only: a borrowed string that ends in NUL.
    kTVMFFIRawStr = 8,
    /// In arguments only: a borrowed `TVMFFIByteArray*`.
    kTVMFFIByteArrayPtr = 9,
    /// In arguments only: the address of a handle, which the callee may take and set to NULL.
    kTVMFFIObjectRValueRef = 10,
    /// A string of up to 7 bytes, inside the value.
    kTVMFFISmallStr = 11,
    /// Up to 7 bytes, inside the value.
    kTVMFFISmallBytes = 12,
    /// A structural mutator's answer that it left its input alone.
    kTVMFFIUnchanged = 13,
    /// The first object index, which is that of a bare header: the root type of all objects.
    kTVMFFIObject = 64,
    /// A string, whose body is a `TVMFFIByteArray`.
    kTVMFFIStr = 65,
    /// Bytes, whose body is a `TVMFFIByteArray`.
    kTVMFFIBytes = 66,
    /// An error, whose body is a `TVMFFIErrorCell`.
    kTVMFFIError = 67,
    /// A packed function, whose body is a `TVMFFIFunctionCell`.
    kTVMFFIFunction = 68,
    /// A fixed run of integers, whose body is a `TVMFFIShapeCell`.
    kTVMFFIShape = 69,
    /// A tensor that keeps its memory, whose body is a `DLTensor`.
    kTVMFFITensor = 70,
    /// An immutable sequence, whose body is a `TVMFFISeqCell`.
    kTVMFFIArray = 71,
    /// An immutable table of keys and values.
    kTVMFFIMap = 72,
    /// A set of functions by name, such as a kernel library.
    kTVMFFIModule = 73,
    /// A Python object, whose body is a `TVMFFIOpaqueObjectCell`.
    kTVMFFIOpaquePyObject = 74,
    /// A mutable sequence, whose body is a `TVMFFISeqCell`.
    kTVMFFIList = 75,
    /// A mutable table of keys and values.
    kTVMFFIDict = 76,
    /// What a structural visitor returns to end its walk.
    kTVMFFIVisitInterrupt = 77,
    /// An integer that does not fit in 64 bits.
    kTVMFFIBigInt = 78,
    /// One more than the last index that the ABI fixes.
    kTVMFFIStaticObjectEnd = 79,
    /// The first index that is given out at run time.
    kTVMFFIDynObjectBegin = 128,
}

/// The first object index. In C it belongs to `TVMFFITypeIndex`; a Rust enum cannot repeat a value.
#[allow(non_upper_case_globals)]
pub const kTVMFFIStaticObjectBegin: i32 = 64;

/// The second word of a `TVMFFIAny`; an anonymous union in C.
#[repr(C)]
#[derive(Clone, Copy)]
pub union TVMFFIAnyLength {
    /// 0, for every type but the two small ones.
    pub zero_padding: u32,
    /// The length of a `kTVMFFISmallStr` or `kTVMFFISmallBytes`.
    pub small_str_len: u32,
}

/// The payload of a `TVMFFIAny`; an anonymous union in C.
#[repr(C)]
#[derive(Clone, Copy)]
pub union TVMFFIAnyPayload {
    /// An int, or a bool as 0 or 1.
    pub v_int64: i64,
    /// A float.
    pub v_float64: f64,
    /// Any pointer that is no object and no string.
    pub v_ptr: *mut c_void,
    /// A `kTVMFFIRawStr`.
    pub v_c_str: *const c_char,
    /// An object of any type.
    pub v_obj: *mut TVMFFIObject,
    /// An element type.
    pub v_dtype: DLDataType,
    /// A device.
    pub v_device: DLDevice,
    /// The text of a `kTVMFFISmallStr` or `kTVMFFISmallBytes`, and a NUL.
    pub v_bytes: [c_char; 8],
    /// The payload's bits, whatever they mean.
    pub v_uint64: u64,
}

/// A value of any type. Arguments are borrowed; a result owns a reference if it holds an object.
/// Every byte that the type leaves unused must be zero, since keys are compared by their bytes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct TVMFFIAny {
    /// A `TVMFFITypeIndex`, or an index that was given out at run time.
    pub type_index: i32,
    pub length: TVMFFIAnyLength,
    pub payload: TVMFFIAnyPayload,
}

/// Borrowed bytes, which end at `size` and need no NUL.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct TVMFFIByteArray {
    /// The first byte. May be NULL if there are none.
    pub data: *const c_char,
    /// The number of bytes.
    pub size: usize,
}

/// `TVMFFITypeIndex`'s numbers, for matching on.
///
/// cbindgen:ignore
pub mod index {
    use super::TVMFFITypeIndex::*;

    pub const ANY: i32 = kTVMFFIAny as i32;
    pub const NONE: i32 = kTVMFFINone as i32;
    pub const INT: i32 = kTVMFFIInt as i32;
    pub const BOOL: i32 = kTVMFFIBool as i32;
    pub const FLOAT: i32 = kTVMFFIFloat as i32;
    pub const OPAQUE_PTR: i32 = kTVMFFIOpaquePtr as i32;
    pub const DTYPE: i32 = kTVMFFIDataType as i32;
    pub const DEVICE: i32 = kTVMFFIDevice as i32;
    pub const DLTENSOR_PTR: i32 = kTVMFFIDLTensorPtr as i32;
    pub const RAW_STR: i32 = kTVMFFIRawStr as i32;
    pub const BYTE_ARRAY_PTR: i32 = kTVMFFIByteArrayPtr as i32;
    pub const RVALUE_REF: i32 = kTVMFFIObjectRValueRef as i32;
    pub const SMALL_STR: i32 = kTVMFFISmallStr as i32;
    pub const SMALL_BYTES: i32 = kTVMFFISmallBytes as i32;
    pub const UNCHANGED: i32 = kTVMFFIUnchanged as i32;
    pub const OBJECT: i32 = kTVMFFIObject as i32;
    pub const STR: i32 = kTVMFFIStr as i32;
    pub const BYTES: i32 = kTVMFFIBytes as i32;
    pub const ERROR: i32 = kTVMFFIError as i32;
    pub const FUNCTION: i32 = kTVMFFIFunction as i32;
    pub const SHAPE: i32 = kTVMFFIShape as i32;
    pub const TENSOR: i32 = kTVMFFITensor as i32;
    pub const ARRAY: i32 = kTVMFFIArray as i32;
    pub const MAP: i32 = kTVMFFIMap as i32;
    pub const MODULE: i32 = kTVMFFIModule as i32;
    pub const OPAQUE_PY_OBJECT: i32 = kTVMFFIOpaquePyObject as i32;
    pub const LIST: i32 = kTVMFFIList as i32;
    pub const DICT: i32 = kTVMFFIDict as i32;
    pub const VISIT_INTERRUPT: i32 = kTVMFFIVisitInterrupt as i32;
    pub const BIG_INT: i32 = kTVMFFIBigInt as i32;
    pub const DYNAMIC_BEGIN: i32 = kTVMFFIDynObjectBegin as i32;
}

const _: () = assert!(size_of::<TVMFFIAny>() == 16 && align_of::<TVMFFIAny>() == 8);
