//! Finds the tensors inside containers.
#![forbid(unsafe_code)]

use crate::container::{Items, is_container};
use crate::error::{Result, TryPush};
use crate::value::{Any, Value};
use foldhash::HashSet;
use smallvec::SmallVec;

/// The values that a depth-first search has yet to visit, the next one last.
type Stack = SmallVec<[Any; 8]>;

/// Shows `inspect` each tensor in `root`, at any depth and in order, until it gives an answer. A
/// map's values are searched, not its keys; a container that recurs is searched once.
pub(crate) fn find_in<T>(
    root: &Value,
    mut inspect: impl FnMut(&Value) -> Option<T>,
) -> Result<Option<T>> {
    if root.is_tensor() {
        return Ok(inspect(root));
    }
    let mut stack = Stack::new();
    let mut seen = HashSet::default();
    push_children(root, &mut stack)?;
    while let Some(value) = stack.pop() {
        if !value.is_tensor() {
            seen.try_reserve(1)?;
            if seen.insert(value.payload()) {
                push_children(&value, &mut stack)?;
            }
        } else if let Some(answer) = inspect(&value) {
            return Ok(Some(answer));
        }
    }
    Ok(None)
}

/// Pushes the tensors and containers that `value` holds, so that the first is on top.
fn push_children(value: &Value, stack: &mut Stack) -> Result<()> {
    let Some(items) = Items::of(value)? else { return Ok(()) };
    let start = stack.len();
    for (_, item) in items.iter() {
        if item.is_tensor() || is_container(item.type_index()) {
            stack.try_push(item.clone())?;
        }
    }
    stack[start..].reverse();
    Ok(())
}
