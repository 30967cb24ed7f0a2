//! Copies everything that a value reaches, keeping what is shared shared and cycles closed.
//!
//! Each object is first copied shallowly, and its children are then replaced one by one. So a
//! setter or a key's hook that meets an unfinished copy through a cycle still sees a whole object.

use crate::abi::index;
use crate::container::{Array, ArrayBody, DictBody, List, ListBody, MapBody, Sequence, Table};
use crate::error::{Error, Result, descend};
use crate::object::{Body, Object, ObjectRef};
use crate::reflect::EnumBody;
use crate::types;
use crate::value::{Any, Value};
use foldhash::HashMap;

pub(crate) fn deep_copy(value: Any) -> Result<Any> {
    let Some(object) = copyable(&value) else { return Ok(value) };
    let mut copier = Copier::default();
    let copy = copier.object(object, true).inspect_err(|_| copier.open_cycles());
    copy.map(Any::from)
}

/// The object, unless the value is one that a copy shares with its original.
#[inline]
fn copyable(value: &Value) -> Option<&Object> {
    match value.type_index() {
        index::STR | index::BYTES | index::SHAPE | index::BIG_INT => None,
        dynamic @ index::DYNAMIC_BEGIN.. if EnumBody::covers(dynamic) => None,
        _ => value.as_object(),
    }
}

fn sequence(object: &Object) -> Option<&Sequence> {
    let array = object.downcast::<ArrayBody>().map(|array| &***array);
    array.or(object.downcast::<ListBody>().map(|list| &***list))
}

fn table(object: &Object) -> Option<&Table> {
    let map = object.downcast::<MapBody>().map(|map| &***map);
    map.or(object.downcast::<DictBody>().map(|dict| &***dict))
}

#[inline]
fn shallow_copy(object: &Object) -> Result<ObjectRef> {
    if let Some(array) = object.downcast::<ArrayBody>() {
        Ok(Array::of(array.items().iter().cloned())?.into_object())
    } else if let Some(map) = object.downcast::<MapBody>() {
        Ok(map.to_map()?.into_object())
    } else if let Some(list) = object.downcast::<ListBody>() {
        Ok(List::collect((0..list.len()).map(|at| list.get(at as i64)))?.into_object())
    } else if let Some(dict) = object.downcast::<DictBody>() {
        Ok(dict.to_dict()?.into_object())
    } else {
        object.shallow_copy()?.ok_or_else(|| {
            let key = types::key_of(object.type_index());
            Error::internal(format!("Cannot deep copy a `{key}`: it is not copy-constructible"))
        })
    }
}

/// By its address, each original that there may be a second way to reach, and its copy. The
/// original is kept alive so that the address is not used again.
#[derive(Default)]
struct Copier(HashMap<usize, [ObjectRef; 2]>);

impl Copier {
    fn object(&mut self, original: &Object, is_shared: bool) -> Result<ObjectRef> {
        let address = original.handle().addr();
        if let Some([_, copy]) = is_shared.then(|| self.0.get(&address)).flatten() {
            return Ok(copy.clone());
        }
        let copy = shallow_copy(original)?;
        if copy.handle() == original.handle() {
            return Ok(copy);
        }
        if is_shared {
            self.0.try_reserve(1)?;
            self.0.insert(address, [original.to_owned(), copy.clone()]);
        }
        if let Some(items) = sequence(&copy) {
            self.replace_items(items)?;
        } else if let Some(pairs) = table(&copy) {
            self.replace_pairs(pairs)?;
        } else {
            descend(|| self.replace_fields(original, &copy))?;
        }
        Ok(copy)
    }

    /// Copies an item of a container. Only its original and its shallow copy hold an unshared one.
    #[inline]
    fn item(&mut self, item: &Value) -> Result<Option<Any>> {
        let Some(object) = copyable(item) else { return Ok(None) };
        let is_shared = !object.has_at_most(2);
        // Owned, since a setter that reaches the container through a cycle may remove the item.
        let object = object.to_owned();
        descend(|| self.object(&object, is_shared)).map(|copy| Some(copy.into()))
    }

    fn replace_items(&mut self, items: &Sequence) -> Result<()> {
        // SAFETY: the sequence is the copier's own, so no walk has borrowed its items.
        unsafe { items.replace_each(|item| self.item(item)) }
    }

    fn replace_pairs(&mut self, pairs: &Table) -> Result<()> {
        // SAFETY: the table is the copier's own, so it can grow and no walk has borrowed its pairs.
        unsafe { pairs.replace_each(|item| self.item(item)) }
    }

    fn replace_fields(&mut self, original: &Object, copy: &Object) -> Result<()> {
        let is_plain = |static_type| (index::INT..=index::DEVICE).contains(&static_type);
        for field in original.fields()?.filter(|field| !is_plain(field.static_type())) {
            // Two fields can be one place, so a count says nothing here about sharing.
            if let Some(object) = copyable(&*field.get()?) {
                field.of(copy).set(&Any::from(self.object(object, true)?))?;
            }
        }
        Ok(())
    }

    /// After a failure, lets go of the unfinished copies' children. Every cycle among them passes
    /// through one that is remembered, and would otherwise never be freed.
    fn open_cycles(&self) {
        let clear = |_: &Value| Ok(Some(Any::NONE));
        for [original, copy] in self.0.values() {
            // This is the best that can be done, so a further error changes nothing.
            // SAFETY: as in `replace_items` and `replace_pairs`.
            let _ = unsafe {
                match (sequence(copy), table(copy)) {
                    (Some(items), _) => items.replace_each(clear),
                    (_, Some(pairs)) => pairs.replace_each(clear),
                    _ => restore_fields(original, copy),
                }
            };
        }
    }
}

fn restore_fields(original: &Object, copy: &Object) -> Result<()> {
    for field in original.fields()? {
        if let Some(value) = field.get().ok().filter(|value| copyable(value).is_some()) {
            let _ = field.of(copy).set(&value);
        }
    }
    Ok(())
}
