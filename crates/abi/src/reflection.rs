//! The records that describe types at run time.

use super::{TVMFFIAny, TVMFFIByteArray, TVMFFIObjectHandle};
use std::ffi::{c_int, c_void};
use std::mem::offset_of;

/// Reads the field at `field` into an owned value.
pub type TVMFFIFieldGetter =
    Option<unsafe extern "C" fn(field: *mut c_void, result: *mut TVMFFIAny) -> c_int>;

/// Converts a borrowed value and stores it in the field at `field`.
pub type TVMFFIFieldSetter =
    Option<unsafe extern "C" fn(field: *mut c_void, value: *const TVMFFIAny) -> c_int>;

/// Makes a blank object, whose fields are then set one by one.
pub type TVMFFIObjectCreator =
    Option<unsafe extern "C" fn(result: *mut TVMFFIObjectHandle) -> c_int>;

/// The bits of a field's or a method's `flags`.
#[repr(i32)]
pub enum TVMFFIFieldFlagBitMask {
    /// The field may be set after its object is made.
    kTVMFFIFieldFlagBitMaskWritable = 1,
    /// `default_value_or_factory` is set.
    kTVMFFIFieldFlagBitMaskHasDefault = 2,
    /// The method does not take an object.
    kTVMFFIFieldFlagBitMaskIsStaticMethod = 4,
    /// Structural equality and hashing skip the field.
    kTVMFFIFieldFlagBitMaskSEqHashIgnore = 8,
    /// The field opens a `kTVMFFIDefRegionKindPattern` region.
    kTVMFFIFieldFlagBitMaskSEqHashDefPattern = 16,
    /// The default is a function, called anew for each object.
    kTVMFFIFieldFlagBitMaskDefaultFromFactory = 32,
    /// `ffi.ReprPrint` skips the field.
    kTVMFFIFieldFlagBitMaskReprOff = 64,
    /// Recursive comparison skips the field.
    kTVMFFIFieldFlagBitMaskCompareOff = 128,
    /// `ffi.RecursiveHash` skips the field.
    kTVMFFIFieldFlagBitMaskHashOff = 256,
    /// The generated initialiser takes no argument for the field.
    kTVMFFIFieldFlagBitMaskInitOff = 512,
    /// The generated initialiser takes the field by name only.
    kTVMFFIFieldFlagBitMaskKwOnly = 1024,
    /// `setter` is a Function, called with the field's address and the value.
    kTVMFFIFieldFlagBitSetterIsFunctionObj = 2048,
    /// The field opens a `kTVMFFIDefRegionKindSimple` region.
    kTVMFFIFieldFlagBitMaskSEqHashDefSimple = 4096,
}

/// How structural equality and hashing treat a type's objects.
#[repr(i32)]
pub enum TVMFFISEqHashKind {
    /// They are refused.
    kTVMFFISEqHashKindUnsupported = 0,
    /// By their fields.
    kTVMFFISEqHashKindTreeNode = 1,
    /// As variables, which may be paired where they are defined.
    kTVMFFISEqHashKindFreeVar = 2,
    /// By their fields and by how they are shared.
    kTVMFFISEqHashKindDAGNode = 3,
    /// By their fields, unless they are one object.
    kTVMFFISEqHashKindConstTreeNode = 4,
    /// By address.
    kTVMFFISEqHashKindUniqueInstance = 5,
}

/// A `TVMFFISEqHashKind` as callers give it: any number, so no Rust enum.
pub type RawTVMFFISEqHashKind = i32;

/// Whether the variables that a structural walk meets are being defined.
#[repr(i32)]
pub enum TVMFFIDefRegionKind {
    /// They are only used.
    kTVMFFIDefRegionKindNone = 0,
    /// They are, and so are any inside their own fields.
    kTVMFFIDefRegionKindPattern = 1,
    /// They are, but their own fields only use variables.
    kTVMFFIDefRegionKindSimple = 2,
}

/// One field of a type.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct TVMFFIFieldInfo {
    /// Its name.
    pub name: TVMFFIByteArray,
    /// Its documentation, which may be empty.
    pub doc: TVMFFIByteArray,
    /// JSON text.
    pub metadata: TVMFFIByteArray,
    /// `TVMFFIFieldFlagBitMask` bits.
    pub flags: i64,
    /// The field's size in bytes.
    pub size: i64,
    /// The field's alignment in bytes.
    pub alignment: i64,
    /// In bytes, from the object's handle.
    pub offset: i64,
    /// Reads the field.
    pub getter: TVMFFIFieldGetter,
    /// A `TVMFFIFieldSetter`, or a Function's handle if `flags` says so.
    pub setter: *mut c_void,
    /// The default, or a Function that makes one, as `flags` says.
    pub default_value_or_factory: TVMFFIAny,
    /// The field's declared type, or `kTVMFFIAny`.
    pub field_static_type_index: i32,
}

/// One method of a type, or a global function with its description.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct TVMFFIMethodInfo {
    /// Its name.
    pub name: TVMFFIByteArray,
    /// Its documentation, which may be empty.
    pub doc: TVMFFIByteArray,
    /// JSON text.
    pub metadata: TVMFFIByteArray,
    /// `TVMFFIFieldFlagBitMask` bits.
    pub flags: i64,
    /// A Function. Unless it is static, the object is its first argument.
    pub method: TVMFFIAny,
}

/// What a type may declare once about itself.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct TVMFFITypeMetadata {
    /// Its documentation, which may be empty.
    pub doc: TVMFFIByteArray,
    /// May be NULL.
    pub creator: TVMFFIObjectCreator,
    /// An object's size with its header, or 0 if that is unknown.
    pub total_size: i32,
    /// A `TVMFFISEqHashKind`.
    pub structural_eq_hash_kind: RawTVMFFISEqHashKind,
}

/// One attribute's values, by type: `data[type_index - begin_index]`, None where it is not set.
#[repr(C)]
pub struct TVMFFITypeAttrColumn {
    /// The values.
    pub data: *const TVMFFIAny,
    /// The number of values.
    pub size: i32,
    /// Always 0 in Tenon.
    pub begin_index: i32,
}

/// A type's record. It and everything that it points at stay valid until the process ends.
#[repr(C)]
pub struct TVMFFITypeInfo {
    /// The index that its objects have in their headers.
    pub type_index: i32,
    /// The number of its ancestors.
    pub type_depth: i32,
    /// Its unique name, such as `ffi.Array`.
    pub type_key: TVMFFIByteArray,
    /// The root first, the parent last.
    pub type_ancestors: *mut *const TVMFFITypeInfo,
    /// A hash of `type_key`, which seeds its objects' structural hashes.
    pub type_key_hash: u64,
    /// The length of `fields`.
    pub num_fields: i32,
    /// The length of `methods`.
    pub num_methods: i32,
    /// Its own fields, without its ancestors'.
    pub fields: *const TVMFFIFieldInfo,
    /// Its own methods, without its ancestors'.
    pub methods: *const TVMFFIMethodInfo,
    /// May be NULL.
    pub metadata: *const TVMFFITypeMetadata,
}

/// `TVMFFIFieldFlagBitMask`'s bits, in the width of `flags`.
///
/// cbindgen:ignore
pub mod flag {
    use super::TVMFFIFieldFlagBitMask::*;

    pub const WRITABLE: i64 = kTVMFFIFieldFlagBitMaskWritable as i64;
    pub const HAS_DEFAULT: i64 = kTVMFFIFieldFlagBitMaskHasDefault as i64;
    pub const STATIC_METHOD: i64 = kTVMFFIFieldFlagBitMaskIsStaticMethod as i64;
    pub const STRUCTURAL_IGNORE: i64 = kTVMFFIFieldFlagBitMaskSEqHashIgnore as i64;
    pub const DEF_PATTERN: i64 = kTVMFFIFieldFlagBitMaskSEqHashDefPattern as i64;
    pub const DEFAULT_FROM_FACTORY: i64 = kTVMFFIFieldFlagBitMaskDefaultFromFactory as i64;
    pub const REPR_OFF: i64 = kTVMFFIFieldFlagBitMaskReprOff as i64;
    pub const COMPARE_OFF: i64 = kTVMFFIFieldFlagBitMaskCompareOff as i64;
    pub const HASH_OFF: i64 = kTVMFFIFieldFlagBitMaskHashOff as i64;
    pub const INIT_OFF: i64 = kTVMFFIFieldFlagBitMaskInitOff as i64;
    pub const KEYWORD_ONLY: i64 = kTVMFFIFieldFlagBitMaskKwOnly as i64;
    pub const SETTER_IS_FUNCTION: i64 = kTVMFFIFieldFlagBitSetterIsFunctionObj as i64;
    pub const DEF_SIMPLE: i64 = kTVMFFIFieldFlagBitMaskSEqHashDefSimple as i64;
}

const _: () = {
    assert!(size_of::<TVMFFIFieldInfo>() == 120 && offset_of!(TVMFFIFieldInfo, getter) == 80);
    assert!(size_of::<TVMFFIMethodInfo>() == 72 && size_of::<TVMFFITypeMetadata>() == 32);
    assert!(size_of::<TVMFFITypeInfo>() == 72 && offset_of!(TVMFFITypeInfo, fields) == 48);
};
