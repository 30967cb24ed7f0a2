//! Making and reading containers from C.

use super::arg::{self, Handle, In, Out, return_handle, return_plain, return_value};
use crate::abi::*;
use crate::container::{Array, ArrayBuilder, Container, Map, Table, position};
use crate::error::Result;
use crate::function::arguments;
use crate::object::Object;
use std::ffi::c_int;

fn as_shape(object: &Object) -> Option<&[i64]> {
    Some(object.downcast::<TVMFFIShapeCell>()?.extents())
}

fn table(map: &Object) -> Result<&Table> {
    match Container::of(map) {
        Some(Container::Table(table)) => Ok(table),
        _ => Err(arg::wrong_object("map", "a Map or a Dict", map)),
    }
}

/// Makes an Array of owned copies of `items`. A `DLTensor*` stays a bare pointer.
///
/// # Safety
/// `items` holds `count` valid values, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonArrayCreate(
    items: *const TVMFFIAny,
    count: i64,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    // SAFETY: `items` holds `count` valid values, as this function requires.
    return_handle(out, || Array::from_views(unsafe { arguments(items, count) }?))
}

/// Makes a Map of owned copies of the keys and values. Where a key repeats, its last value stands.
///
/// # Safety
/// `keys` and `values` each hold `count` valid values, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonMapCreate(
    keys: *const TVMFFIAny,
    values: *const TVMFFIAny,
    count: i64,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || {
        // SAFETY: `keys` holds `count` valid values, as this function requires.
        let keys = unsafe { arguments(keys, count) }?;
        // SAFETY: `values` holds `count` valid values, as this function requires.
        let values = unsafe { arguments(values, count) }?;
        Map::from_views(keys.iter().zip(values).map(|(key, value)| (&**key, &**value)))
    })
}

/// Gives the number of items in an Array, List or Shape, or of pairs in a Map or Dict.
///
/// # Safety
/// `container` is an object, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonContainerSize(container: Handle<'_>, out: Out<'_, i64>) -> c_int {
    return_plain(out, || {
        let container = container.object("container")?;
        match (Container::of(container), as_shape(container)) {
            (Some(items), _) => Ok(items.len() as i64),
            (_, Some(extents)) => Ok(extents.len() as i64),
            _ => Err(arg::wrong_object("container", "a container", container)),
        }
    })
}

/// Gives an owned copy of one item of an Array, List or Shape. A bad index is an `IndexError`.
///
/// # Safety
/// `sequence` is an object, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonArrayGet(
    sequence: Handle<'_>,
    index: i64,
    out: Out<'_, TVMFFIAny>,
) -> c_int {
    let get = |sequence: &Object| match (Container::of(sequence), as_shape(sequence)) {
        (Some(Container::Sequence(items)), _) => items.get(index),
        (_, Some(extents)) => Ok(extents[position(index, extents.len())?].into()),
        _ => Err(arg::wrong_object("sequence", "an Array, a List or a Shape", sequence)),
    };
    return_value(out, || get(sequence.object("sequence")?))
}

/// Gives an owned copy of a key's value in a Map or Dict. A missing key is a `KeyError`.
///
/// # Safety
/// `map` is an object, `key` is a valid value, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonMapGet(
    map: Handle<'_>,
    key: In<'_, TVMFFIAny>,
    out: Out<'_, TVMFFIAny>,
) -> c_int {
    return_value(out, || table(map.object("map")?)?.require(key.value("key")?))
}

/// Gives the keys of a Map or Dict as an Array, in the order that they are iterated.
///
/// # Safety
/// `map` is an object, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonMapKeys(map: Handle<'_>, out: Out<'_, TVMFFIObjectHandle>) -> c_int {
    return_handle(out, || {
        let table = table(map.object("map")?)?;
        let mut keys = ArrayBuilder::with_capacity(table.len())?;
        // SAFETY: cloning keys runs no caller's code, so the table does not change.
        for pair in unsafe { table.pairs() } {
            keys.push(pair.key.clone());
        }
        Ok(keys.finish())
    })
}
