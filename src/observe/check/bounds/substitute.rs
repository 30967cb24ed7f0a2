//! Replaces tensors inside values, and rebuilds each container that holds one.
#![forbid(unsafe_code)]

use crate::abi::index;
use crate::container::{Array, Dict, DictObj, Items, List, ListObj};
use crate::error::{Result, descend};
use crate::tensor::{Tensor, TensorObj};
use crate::value::{Any, Value};
use foldhash::HashMap;

/// Gives the replacement, if any, of a tensor that has none yet.
type Replace<'a> = &'a dyn Fn(&TensorObj) -> Result<Option<Tensor>>;

/// A map from objects to their replacements.
#[derive(Default)]
pub(super) struct Substitution {
    /// By the object's address.
    visited: HashMap<u64, Visited>,
    mutable_copies: Vec<MutableCopy>,
}

struct Visited {
    object: Any,
    /// `None` if nothing in the object is replaced, and while its items are being visited.
    replacement: Option<Any>,
}

/// A List or a Dict that was replaced. The call may change the copy.
struct MutableCopy {
    original: Any,
    copy: Any,
    original_items: Vec<ContainerItem>,
}

struct ContainerItem {
    /// None in a sequence.
    key: Any,
    value: Any,
}

impl Substitution {
    pub(super) fn insert(&mut self, object: Any, replacement: Any) {
        self.visited.insert(object.payload(), Visited { object, replacement: Some(replacement) });
    }

    /// The value's replacement, or `None` if it stays as it is.
    pub(super) fn apply(&mut self, value: &Value, replace: Replace<'_>) -> Result<Option<Any>> {
        let Some(value) = value.normalized().filter(|it| it.as_object().is_some()) else {
            return Ok(None);
        };
        if let Some(visited) = self.visited.get(&value.payload()) {
            return Ok(visited.replacement.clone());
        }
        let object = value.to_any()?;
        self.visited.try_reserve(1)?;
        self.visited
            .insert(object.payload(), Visited { object: object.clone(), replacement: None });
        let replacement = match object.downcast() {
            Some(tensor) => replace(tensor)?.map(Any::from),
            None => descend(|| self.apply_inside(&object, replace))?,
        };
        if let Some(replacement) = &replacement {
            self.insert(object, replacement.clone());
        }
        Ok(replacement)
    }

    fn apply_inside(&mut self, container: &Any, replace: Replace<'_>) -> Result<Option<Any>> {
        let original_items = items_of(container)?;
        let items = self.apply_to_items(&original_items, replace)?;
        if are_identical(&original_items, &items) {
            return Ok(None);
        }
        let values = || items.iter().map(|item| Ok(item.value.clone()));
        let copy: Any = match container.type_index() {
            index::ARRAY => Array::collect(values())?.into(),
            index::LIST => List::collect(values())?.into(),
            index::MAP => new_dict(items)?.to_map()?.into(),
            _ => new_dict(items)?.into(),
        };
        if matches!(container.type_index(), index::LIST | index::DICT) {
            let original = container.clone();
            self.mutable_copies.push(MutableCopy { original, copy: copy.clone(), original_items });
        }
        Ok(Some(copy))
    }

    fn apply_to_items(
        &mut self,
        items: &[ContainerItem],
        replace: Replace<'_>,
    ) -> Result<Vec<ContainerItem>> {
        let mut replaced = Vec::new();
        replaced.try_reserve_exact(items.len())?;
        for ContainerItem { key, value } in items {
            let value = self.apply(value, replace)?.unwrap_or_else(|| value.clone());
            replaced.push(ContainerItem { key: key.clone(), value });
        }
        Ok(replaced)
    }

    /// After the call, puts the originals in `result`, and gives each List or Dict the changes that
    /// were made to its copy.
    pub(super) fn undo(self, result: Option<&mut Any>, replace: Replace<'_>) -> Result<()> {
        let mut inverse = Self::default();
        for Visited { object, replacement } in self.visited.into_values() {
            if let Some(replacement) = replacement {
                inverse.insert(replacement, object);
            }
        }
        for MutableCopy { original, copy, original_items } in self.mutable_copies {
            let items = inverse.apply_to_items(&items_of(&copy)?, replace)?;
            if !are_identical(&original_items, &items) {
                set_items(&original, items)?;
            }
        }
        if let Some(result) = result
            && let Some(original) = inverse.apply(result, replace)?
        {
            *result = original;
        }
        Ok(())
    }
}

/// Empty for a value that is not a container.
fn items_of(value: &Value) -> Result<Vec<ContainerItem>> {
    let mut copies = Vec::new();
    if let Some(items) = Items::of(value)? {
        copies.try_reserve_exact(items.as_container().len())?;
        for (key, value) in items.iter() {
            let key = key.cloned().unwrap_or_default();
            copies.push(ContainerItem { key, value: value.clone() });
        }
    }
    Ok(copies)
}

fn are_identical(ours: &[ContainerItem], theirs: &[ContainerItem]) -> bool {
    let words = |item: &ContainerItem| (item.key.words(), item.value.words());
    ours.iter().map(words).eq(theirs.iter().map(words))
}

fn set_items(list_or_dict: &Any, items: Vec<ContainerItem>) -> Result<()> {
    let list: Option<&ListObj> = list_or_dict.downcast();
    if let Some(list) = list {
        let values: Vec<Any> = items.into_iter().map(|item| item.value).collect();
        list.replace(0, list.len() as i64, &values)?;
    } else if let Some(dict) = list_or_dict.downcast() {
        fill_dict(dict, items)?;
    }
    Ok(())
}

fn new_dict(items: Vec<ContainerItem>) -> Result<Dict> {
    let dict = Dict::empty()?;
    fill_dict(&dict, items)?;
    Ok(dict)
}

fn fill_dict(dict: &DictObj, items: Vec<ContainerItem>) -> Result<()> {
    dict.clear()?;
    items.into_iter().try_for_each(|item| dict.insert(item.key, item.value))
}
