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
    Ok(match type_index {
        index::STR => value.as_str().is_some().then_some(value),
        index::BYTES => value.as_bytes().is_some().then_some(value),
        index::ARRAY | index::LIST | index::MAP | index::DICT => {
            let wants_table = matches!(type_index, index::MAP | index::DICT);
            let given = value.as_object().and_then(Container::of);
            let given = given.filter(|given| matches!(given, Container::Table(_)) == wants_table);
            given.map(|given| given.copy_as(type_index)).transpose()?.map(Any::from)
        }
        index::SHAPE => {
            let extents = value.to_array()?.map_or(Ok(None), |array| as_ints(array.items()))?;
            extents.map(|extents| Shape::of(&extents)).transpose()?.map(Any::from)
        }
        _ => None,
    })
}
