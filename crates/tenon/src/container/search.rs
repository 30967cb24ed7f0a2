//! Finds the tensors inside containers.

use super::sequence::items;
use super::table::copy_pairs;
use super::try_collect;
use crate::sys::index;
use crate::{Result, Value, ValueView};
use std::collections::HashSet;

/// Whether the value is a tensor or a container.
#[inline]
pub(crate) fn may_hold_tensors(value: &ValueView) -> bool {
    use index::*;
    value.is_tensor() || matches!(value.type_index(), ARRAY | LIST | MAP | DICT)
}

/// Whether `test` holds for a tensor, or for any in a container at any depth.
pub(crate) fn any_tensor(value: &ValueView, test: impl Fn(&ValueView) -> bool) -> Result<bool> {
    if value.is_tensor() {
        return Ok(test(value));
    }
    // Depth-first search. `seen` is needed because a List or a Dict can contain itself.
    let mut pending = vec![value.to_value()?];
    let mut seen = HashSet::new();
    while let Some(next) = pending.pop() {
        seen.try_reserve(1)?;
        if !seen.insert(next.object()) {
            continue;
        }
        if next.is_tensor() && test(&next) {
            return Ok(true);
        }
        let children = children_to_search(&next)?;
        pending.try_reserve(children.len())?;
        pending.extend(children);
    }
    Ok(false)
}

/// The tensors and containers that a value holds directly.
fn children_to_search(value: &ValueView) -> Result<Vec<Value>> {
    match value.type_index() {
        index::ARRAY | index::LIST => {
            // SAFETY: copying the items runs no caller's code.
            let items = unsafe { items(value) }?.iter();
            try_collect(items.filter(|item| may_hold_tensors(item)).map(ValueView::to_value))
        }
        index::MAP | index::DICT => {
            let items = copy_pairs(value)?.into_iter().flat_map(|(key, value)| [key, value]);
            try_collect(items.filter(|item| may_hold_tensors(item)).map(Ok))
        }
        _ => Ok(Vec::new()),
    }
}
