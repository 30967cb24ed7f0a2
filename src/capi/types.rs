//! The type table and its reflection records.

use super::arg::{In, Out};
use crate::abi::*;
use crate::container;
use crate::error::{Error, Lossy, Result, guard};
use crate::function::Function;
use crate::types::{self, Column, NewType};
use crate::value::{Value, bytes_of};
use std::ffi::c_int;
use std::ptr::null;

/// As a parent's index, says that the type is a root.
const NO_PARENT: i32 = -1;
/// As a parent's index, only asks whether the key is known. As the answer, says that it is not.
const PROBE: i32 = -2;

/// Gives the index of the type with this key, registering it if it is new. Returns -1, with an
/// error raised, if it cannot be registered.
///
/// `static_type_index` is -1 unless the type must have a certain index below 128. The type reserves
/// `num_child_slots` further indices for its descendants, who may take others too only if
/// `child_slots_can_overflow`. `parent_type_index` is -1 for a root; -2 registers nothing, and gives
/// -2 for an unknown key.
///
/// # Safety
/// `type_key` is a readable byte array.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFITypeGetOrAllocIndex(
    type_key: In<'_, TVMFFIByteArray>,
    static_type_index: i32,
    type_depth: i32,
    num_child_slots: i32,
    child_slots_can_overflow: i32,
    parent_type_index: i32,
) -> i32 {
    let find_or_register = |key: &[u8]| -> Result<i32> {
        if let Some(record) = types::find(key) {
            return Ok(record.index());
        }
        let parent = match parent_type_index {
            PROBE => return Ok(PROBE),
            NO_PARENT => None,
            parent => Some(types::require(parent)?),
        };
        let depth = parent.map_or(0, |parent| parent.ancestors().len() as i32 + 1);
        if type_depth != depth {
            let key = Lossy(key);
            return Err(Error::value(format!("type `{key}` has depth {depth}, not {type_depth}")));
        }
        let record = types::register(NewType {
            key,
            parent,
            static_index: (static_type_index >= 0).then_some(static_type_index),
            child_slots: num_child_slots,
            can_overflow: child_slots_can_overflow != 0,
        })?;
        Ok(record.index())
    };
    let mut index = -1;
    guard(|| {
        index = find_or_register(type_key.name("type_key")?)?;
        Ok(())
    });
    index
}

/// Gives the index of the type with this key. An unknown key is an `InternalError`.
///
/// # Safety
/// `type_key` is a readable byte array, and `out_tindex` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFITypeKeyToIndex(
    type_key: In<'_, TVMFFIByteArray>,
    out_tindex: Out<'_, i32>,
) -> c_int {
    #[cold]
    fn unknown(key: &[u8]) -> Error {
        Error::internal(format!("Cannot find type `{}`", Lossy(key)))
    }
    out_tindex.fill("out_tindex", || {
        let key = type_key.bytes("type_key")?;
        Ok(types::find(key).ok_or_else(|| unknown(key))?.index())
    })
}

/// Gives a type's record, or NULL if no type has this index. Nothing is raised.
#[unsafe(no_mangle)]
pub extern "C" fn TVMFFIGetTypeInfo(type_index: i32) -> *const TVMFFITypeInfo {
    types::get(type_index).map_or(null(), |record| record.as_info())
}

/// Adds a field to a type, copying its texts and keeping its default.
///
/// # Safety
/// `info` and what it points at are readable, and its accessors suit the type's objects.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFITypeRegisterField(
    type_index: i32,
    info: In<'_, TVMFFIFieldInfo>,
) -> c_int {
    // SAFETY: what `info` points at is readable, and its accessors suit the type's objects.
    guard(|| unsafe { types::require(type_index)?.add_field(info.get("info")?) })
}

/// Adds a method to a type, copying its texts and keeping its function.
///
/// # Safety
/// `info` and what it points at are readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFITypeRegisterMethod(
    type_index: i32,
    info: In<'_, TVMFFIMethodInfo>,
) -> c_int {
    // SAFETY: what `info` points at is readable, as this function requires.
    guard(|| unsafe {
        let record = types::require(type_index)?;
        let info = info.get("info")?;
        let method = Value::from_raw(&info.method);
        let watched = Function::watched_method(record, bytes_of(&info.name), method);
        let method = watched.as_deref().unwrap_or(method).raw();
        record.add_method(&TVMFFIMethodInfo { method, ..*info })
    })
}

/// Sets a type's metadata. A second time is a `RuntimeError`.
///
/// # Safety
/// `metadata` and its doc are readable, and its creator makes objects of this type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFITypeRegisterMetadata(
    type_index: i32,
    metadata: In<'_, TVMFFITypeMetadata>,
) -> c_int {
    // SAFETY: the doc is readable, and the creator makes objects of this type.
    guard(|| unsafe { types::require(type_index)?.set_metadata(metadata.get("metadata")?) })
}

/// Gives a type its value for an attribute. A second value is a `RuntimeError`. With `kTVMFFINone`
/// as the type, this only makes the attribute's column, and `attr_value` may be NULL.
///
/// # Safety
/// `attr_name` is a readable byte array, and `attr_value` is a valid value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFITypeRegisterAttr(
    type_index: i32,
    attr_name: In<'_, TVMFFIByteArray>,
    attr_value: In<'_, TVMFFIAny>,
) -> c_int {
    guard(|| {
        let name = attr_name.name("attr_name")?;
        if type_index == index::NONE {
            Column::find_or_create(name)?;
            return Ok(());
        }
        let value = attr_value.value("attr_value")?;
        let record = types::require(type_index)?;
        // SAFETY: by the ABI, an attribute's value suits its readers, who may be on any thread.
        unsafe { container::register_attribute(name, record, value) }
    })
}

/// Gives an attribute's column, which lasts until the process ends, or NULL if there is none.
///
/// # Safety
/// `attr_name` is a readable byte array, or NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIGetTypeAttrColumn(
    attr_name: In<'_, TVMFFIByteArray>,
) -> *const TVMFFITypeAttrColumn {
    attr_name.bytes("attr_name").ok().and_then(Column::find).map_or(null(), Column::as_raw)
}
