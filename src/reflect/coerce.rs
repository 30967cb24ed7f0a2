//! The conversions to a built-in object type that upstream's callers expect to be implicit.
#![forbid(unsafe_code)]

use crate::abi::index;
use crate::container::{Container, Shape, as_ints};
use crate::error::Result;
use crate::types::{self, Attribute};
use crate::value::{Any, Value};

pub(crate) static CONVERT: Attribute = Attribute::new("__ffi_convert__");

/// The value if it has that type, a converted copy if it has a convertible one, or else `None`.
pub(crate) fn coerce(value: &Value, type_index: i32) -> Result<Option<Any>> {
    let value = value.to_any()?;
    if types::is_instance(value.type_index(), type_index) {
        return Ok(Some(value));
    }
    match type_index {
        index::STR if value.as_str().is_some() => Ok(Some(value)),
        index::BYTES if value.as_bytes().is_some() => Ok(Some(value)),
        index::SHAPE => to_shape(&value),
        _ => to_container(&value, type_index),
    }
}

/// Converts an Array or a List of ints.
fn to_shape(value: &Value) -> Result<Option<Any>> {
    let Some(array) = value.to_array()? else { return Ok(None) };
    let Some(extents) = as_ints(array.items())? else { return Ok(None) };
    Ok(Some(Shape::of(&extents)?.into()))
}

/// Converts between Array and List, and between Map and Dict.
fn to_container(value: &Value, type_index: i32) -> Result<Option<Any>> {
    let Some(container) = value.as_object().and_then(Container::of) else { return Ok(None) };
    match (container, type_index) {
        (Container::Sequence(_), index::ARRAY | index::LIST)
        | (Container::Table(_), index::MAP | index::DICT) => {
            Ok(Some(container.copy_as(type_index)?.into()))
        }
        _ => Ok(None),
    }
}
