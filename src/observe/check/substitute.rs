//! Replaces tensors inside values, making each container that holds one again.
#![forbid(unsafe_code)]

use crate::abi::index;
use crate::container::{Array, Dict, DictObj, Items, List, ListObj};
use crate::error::{Result, descend};
use crate::tensor::{Tensor, TensorObj};
use crate::value::{Any, Value};
use foldhash::HashMap;

/// Gives the replacement, if any, of a tensor that has none yet.
type Replace<'a> = &'a dyn Fn(&TensorObj) -> Result<Option<Tensor>>;
/// A container's items, each with its key if it has one.
type Entries = Vec<(Option<Any>, Any)>;

#[derive(Default)]
pub(super) struct Substitution {
    /// Each object that has been seen and its replacement, by address. It has none if nothing in
    /// it is replaced, or while its items are being visited.
    seen: HashMap<u64, (Any, Option<Any>)>,
    /// Each List or Dict that was replaced, with its replacement and the entries that both had.
    mutable: Vec<(Any, Any, Entries)>,
}

impl Substitution {
    pub(super) fn insert(&mut self, object: Any, replacement: Any) {
        self.seen.insert(object.payload(), (object, Some(replacement)));
    }

    /// `None` if the value stays as it is.
    pub(super) fn apply(&mut self, value: &Value, replace: Replace<'_>) -> Result<Option<Any>> {
        let Some(value) = value.normalized().filter(|it| it.as_object().is_some()) else {
            return Ok(None);
        };
        if let Some((_, replacement)) = self.seen.get(&value.payload()) {
            return Ok(replacement.clone());
        }
        let object = value.to_any()?;
        self.seen.try_reserve(1)?;
        self.seen.insert(object.payload(), (object.clone(), None));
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
        let before = entries_of(container)?;
        let after = self.apply_to_all(&before, replace)?;
        if are_identical(&before, &after) {
            return Ok(None);
        }
        let items = || after.iter().map(|(_, item)| Ok(item.clone()));
        let copy: Any = match container.type_index() {
            index::ARRAY => Array::collect(items())?.into(),
            index::LIST => List::collect(items())?.into(),
            kind => {
                let dict = Dict::empty()?;
                fill_dict(&dict, after)?;
                if kind == index::MAP { dict.to_map()?.into() } else { dict.into() }
            }
        };
        if matches!(container.type_index(), index::LIST | index::DICT) {
            self.mutable.push((container.clone(), copy.clone(), before));
        }
        Ok(Some(copy))
    }

    fn apply_to_all(&mut self, entries: &Entries, replace: Replace<'_>) -> Result<Entries> {
        let mut replaced = Vec::new();
        replaced.try_reserve_exact(entries.len())?;
        for (key, item) in entries {
            let item = self.apply(item, replace)?.unwrap_or_else(|| item.clone());
            replaced.push((key.clone(), item));
        }
        Ok(replaced)
    }
}

/// Undoes a substitution after a call: `result` gets the originals, and each List or Dict gets the
/// changes that the call made to its replacement.
pub(super) fn copy_back(
    substitution: Substitution,
    result: Option<&mut Any>,
    replace: Replace<'_>,
) -> Result<()> {
    let mut inverse = Substitution::default();
    for (original, replacement) in substitution.seen.into_values() {
        if let Some(replacement) = replacement {
            inverse.insert(replacement, original);
        }
    }
    for (original, copy, before) in substitution.mutable {
        let after = inverse.apply_to_all(&entries_of(&copy)?, replace)?;
        if are_identical(&before, &after) {
            continue;
        }
        let list: Option<&ListObj> = original.downcast();
        if let Some(list) = list {
            let items: Vec<Any> = after.into_iter().map(|(_, item)| item).collect();
            list.replace(0, list.len() as i64, &items)?;
        } else if let Some(dict) = original.downcast() {
            fill_dict(dict, after)?;
        }
    }
    if let Some(result) = result
        && let Some(original) = inverse.apply(result, replace)?
    {
        *result = original;
    }
    Ok(())
}

/// Empty for what is no container.
fn entries_of(value: &Value) -> Result<Entries> {
    let mut entries = Vec::new();
    if let Some(items) = Items::of(value)? {
        entries.try_reserve_exact(items.as_container().len())?;
        entries.extend(items.iter().map(|(key, item)| (key.cloned(), item.clone())));
    }
    Ok(entries)
}

fn are_identical(ours: &Entries, theirs: &Entries) -> bool {
    let words =
        |(key, item): &(Option<Any>, Any)| (key.as_ref().map(|it| it.words()), item.words());
    ours.iter().map(words).eq(theirs.iter().map(words))
}

fn fill_dict(dict: &DictObj, entries: Entries) -> Result<()> {
    dict.clear()?;
    entries.into_iter().try_for_each(|(key, item)| dict.insert(key.unwrap_or_default(), item))
}
