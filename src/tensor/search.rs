//! Finds the tensors inside containers.
#![forbid(unsafe_code)]

use crate::abi::index;
use crate::error::{Result, TryPush};
use crate::value::{Any, Value};
use foldhash::HashSet;
use smallvec::SmallVec;

/// Shows `inspect` each tensor in `root`, at any depth and in order, until it gives an answer. A
/// map's values are searched, not its keys; a container that recurs is searched once.
pub(crate) fn find_in<T>(
    root: &Value,
    mut inspect: impl FnMut(&Value) -> Option<T>,
) -> Result<Option<T>> {
    let is_relevant = |value: &&Any| {
        use index::*;
        matches!(value.type_index(), TENSOR | DLTENSOR_PTR | ARRAY | LIST | MAP | DICT)
    };
    let mut waiting = SmallVec::<[Any; 8]>::new();
    let mut seen = HashSet::default();
    let mut expand = |value: &Value, waiting: &mut SmallVec<[Any; 8]>| {
        let start = waiting.len();
        if let Some(array) = value.to_array()? {
            waiting.try_extend(array.items().iter().filter(is_relevant).cloned())?;
        } else if let Some(map) = value.to_map()? {
            waiting.try_extend(map.iter().map(|pair| &pair.value).filter(is_relevant).cloned())?;
        } else if value.is_tensor() {
            return Ok(inspect(value));
        }
        waiting[start..].reverse();
        Ok(None)
    };
    let mut found: Result<_> = expand(root, &mut waiting);
    while let Ok(None) = found
        && let Some(value) = waiting.pop()
    {
        seen.try_reserve(1)?;
        if value.is_tensor() || seen.insert(value.payload()) {
            found = expand(&value, &mut waiting);
        }
    }
    found
}
