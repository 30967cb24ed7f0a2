//! Makes and reads containers, through global functions that every TVM FFI library has.

use crate::any::{Any, View};
use crate::globals::*;
use crate::interpreter::Result;
use pyo3::prelude::*;
use std::collections::HashSet;
use tenon_sys::*;

/// What a map's cursor can be asked.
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

pub fn is_container(value: View<'_>) -> bool {
    matches!(value.type_index(), index::ARRAY | index::LIST | index::MAP | index::DICT)
}

/// A sequence's items, or a map's keys and items in turn. Any other value has none.
pub fn contents(py: Python<'_>, container: View<'_>) -> Result<Vec<Any>> {
    let size = |global: &Global| global.call(py, &[container]).map(|size| size.view().bits());
    let items = |count: &Global, item: &Global| {
        (0..size(count)?).map(|at| item.call(py, &[container, View::int(at)])).collect()
    };
    let pairs = |count: &Global, cursor: &Global| {
        let cursor = cursor.call(py, &[container])?;
        let mut contents = Vec::new();
        for _ in 0..size(count)? {
            contents.push(call(py, &cursor, &[View::int(KEY)])?);
            contents.push(call(py, &cursor, &[View::int(ITEM)])?);
            call(py, &cursor, &[View::int(ADVANCE)])?;
        }
        Ok(contents)
    };
    match container.type_index() {
        index::ARRAY => items(&ARRAY_SIZE, &ARRAY_ITEM),
        index::LIST => items(&LIST_SIZE, &LIST_ITEM),
        index::MAP => pairs(&MAP_SIZE, &MAP_CURSOR),
        index::DICT => pairs(&DICT_SIZE, &DICT_CURSOR),
        _ => Ok(Vec::new()),
    }
}

/// The tensors in a container, at any depth.
pub fn tensors_in(py: Python<'_>, container: View<'_>) -> Result<Vec<Any>> {
    let mut tensors = Vec::new();
    let mut waiting = vec![Any::retain(container)];
    let mut seen = HashSet::new();
    while let Some(next) = waiting.pop() {
        if next.view().type_index() == index::TENSOR {
            tensors.push(next);
        } else if is_container(next.view()) && seen.insert(next.view().handle()) {
            waiting.extend(contents(py, next.view())?);
        }
    }
    Ok(tensors)
}

/// The device of a container's first tensor that is not the CPU's, or else the CPU.
pub fn first_gpu(py: Python<'_>, container: View<'_>) -> Result<Option<DLDevice>> {
    Ok(FIRST_GPU.call(py, &[container])?.view().as_device())
}
