//! Makes and reads containers, through global functions that every TVM FFI library has.
#![forbid(unsafe_code)]

use crate::any::{Any, View};
use crate::globals::*;
use crate::interpreter::Result;
use pyo3::prelude::*;
use std::collections::HashSet;
use tenon_sys::*;

// The commands that a map's cursor takes.
const KEY: i64 = 0;
const ITEM: i64 = 1;
const ADVANCE: i64 = 2;

pub fn new_array(py: Python<'_>, items: &[View<'_>]) -> Result<Any> {
    ARRAY.call(py, items)
}

/// Keys and items alternate.
pub fn new_map(py: Python<'_>, pairs: &[View<'_>]) -> Result<Any> {
    MAP.call(py, pairs)
}

#[inline]
pub fn is_container(value: View<'_>) -> bool {
    matches!(value.type_index(), index::ARRAY | index::LIST | index::MAP | index::DICT)
}

/// A sequence's items, or a map's keys and items in turn. Any other value has none.
pub fn contents(py: Python<'_>, container: View<'_>) -> Result<Vec<Any>> {
    match container.type_index() {
        index::ARRAY => sequence_items(py, container, &ARRAY_SIZE, &ARRAY_ITEM),
        index::LIST => sequence_items(py, container, &LIST_SIZE, &LIST_ITEM),
        index::MAP => keys_and_items(py, container, &MAP_SIZE, &MAP_CURSOR),
        index::DICT => keys_and_items(py, container, &DICT_SIZE, &DICT_CURSOR),
        _ => Ok(Vec::new()),
    }
}

fn sequence_items(
    py: Python<'_>,
    sequence: View<'_>,
    get_size: &Global,
    get_item: &Global,
) -> Result<Vec<Any>> {
    let size = get_size.call(py, &[sequence])?.view().bits();
    (0..size).map(|index| get_item.call(py, &[sequence, View::int(index)])).collect()
}

fn keys_and_items(
    py: Python<'_>,
    map: View<'_>,
    get_size: &Global,
    get_cursor: &Global,
) -> Result<Vec<Any>> {
    let size = get_size.call(py, &[map])?.view().bits();
    let cursor = get_cursor.call(py, &[map])?;
    let mut contents = Vec::new();
    for _ in 0..size {
        contents.push(call(py, &cursor, &[View::int(KEY)])?);
        contents.push(call(py, &cursor, &[View::int(ITEM)])?);
        call(py, &cursor, &[View::int(ADVANCE)])?;
    }
    Ok(contents)
}

/// Visits a tensor, or each tensor in a container at any depth.
pub fn for_each_tensor(
    py: Python<'_>,
    value: View<'_>,
    mut visit: impl FnMut(View<'_>) -> Result<()>,
) -> Result<()> {
    if value.type_index() == index::TENSOR {
        return visit(value);
    }
    let mut waiting = contents(py, value)?;
    // A List or a Dict may hold itself.
    let mut seen = HashSet::from([value.handle()]);
    while let Some(next) = waiting.pop() {
        let next = next.view();
        if next.type_index() == index::TENSOR {
            visit(next)?;
        } else if is_container(next) && seen.insert(next.handle()) {
            waiting.extend(contents(py, next)?);
        }
    }
    Ok(())
}

/// The device of a container's first tensor that is not the CPU's, or else the CPU.
pub fn first_gpu(py: Python<'_>, container: View<'_>) -> Result<Option<DLDevice>> {
    Ok(FIRST_GPU.call(py, &[container])?.view().as_device())
}
