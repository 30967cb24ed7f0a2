//! Copies everything that a value reaches, keeping what is shared shared and cycles closed.
//!
//! Each object is first copied shallowly, and its children are then replaced one by one. So a
//! cycle can close on a copy that is unfinished, yet a whole object.

use crate::abi::index;
use crate::container::{Container, is_container};
use crate::error::{Error, Result, TryPush, TryPut, descend};
use crate::object::{Body, Object, ObjectRef};
use crate::reflect::EnumBody;
use crate::types;
use crate::value::{Any, Value};
use foldhash::HashMap;

pub(crate) fn deep_copy(value: Any) -> Result<Any> {
    let Some(object) = copyable(&value) else { return Ok(value) };
    let mut copier = Copier::default();
    let copy = copier.root(object);
    if copy.is_err() {
        copier.break_cycles();
    }
    copy.map(Any::from)
}

/// The object, unless the value is one that a copy shares with its original.
#[inline(always)]
fn copyable(value: &Value) -> Option<&Object> {
    match value.type_index() {
        plain if plain < index::OBJECT => None,
        index::STR | index::BYTES | index::SHAPE | index::BIG_INT => None,
        dynamic @ index::DYNAMIC_BEGIN.. if EnumBody::covers(dynamic) => None,
        _ => value.as_object(),
    }
}

#[inline]
fn shallow_copy(object: &Object) -> Result<ObjectRef> {
    if let Some(container) = Container::of(object) {
        return container.copy_as(object.type_index());
    }
    object.shallow_copy()?.ok_or_else(|| {
        let key = types::key_of(object.type_index());
        Error::internal(format!("Cannot deep copy a `{key}`: it is not copy-constructible"))
    })
}

struct Copied {
    /// Kept alive, so that its address is not reused.
    original: ObjectRef,
    copy: ObjectRef,
    is_unfinished_container: bool,
}

/// A container to store in a field of a copy, once every container is finished.
struct PostponedField {
    owner: ObjectRef,
    position: usize,
    value: Any,
}

#[derive(Default)]
struct Copier {
    /// The originals that may be reached a second time, by address.
    copied: HashMap<usize, Copied>,
    /// Whether a cycle has closed on an unfinished container. A setter may rebuild the container
    /// that it is given, and would then keep the original items, so from then on setters must wait.
    must_postpone: bool,
    postponed: Vec<PostponedField>,
}

impl Copier {
    fn root(&mut self, original: &Object) -> Result<ObjectRef> {
        let copy = self.object(original, true)?;
        for PostponedField { owner, position, value } in &self.postponed {
            if let Some(field) = owner.fields()?.nth(*position) {
                field.set(value)?;
            }
        }
        Ok(copy)
    }

    fn object(&mut self, original: &Object, is_shared: bool) -> Result<ObjectRef> {
        let address = original.handle().addr();
        if is_shared && let Some(copied) = self.copied.get(&address) {
            self.must_postpone |= copied.is_unfinished_container;
            return Ok(copied.copy.clone());
        }
        let copy = shallow_copy(original)?;
        if copy.handle() == original.handle() {
            return Ok(copy);
        }
        let is_unfinished_container = is_shared && is_container(original.type_index());
        if is_shared {
            let original = original.to_owned();
            let copy = copy.clone();
            self.copied.try_put(address, Copied { original, copy, is_unfinished_container })?;
        }
        descend(|| match Container::of(&copy) {
            // SAFETY: the copy is the copier's own. Nobody else can reach one that is not
            // remembered, and `item` holds on to the items of one that is.
            Some(items) => unsafe { items.replace_each(|item| self.item(item, is_shared)) },
            None => self.replace_fields(original, &copy),
        })?;
        if is_unfinished_container && let Some(copied) = self.copied.get_mut(&address) {
            copied.is_unfinished_container = false;
        }
        Ok(copy)
    }

    /// The copy of a container's item, or `None` to keep the item. `is_exposed` says that a
    /// caller's code could reach the container, and remove the item while it is being copied.
    #[inline(always)]
    fn item(&mut self, item: &Value, is_exposed: bool) -> Result<Option<Any>> {
        copyable(item).map(|object| self.object_item(object, is_exposed)).transpose()
    }

    fn object_item(&mut self, object: &Object, is_exposed: bool) -> Result<Any> {
        // The container and its shallow copy hold one reference each.
        let is_shared = !object.has_at_most(2);
        let _held = if is_exposed { Some(object.to_owned()) } else { None };
        self.object(object, is_shared).map(Any::from)
    }

    fn replace_fields(&mut self, original: &Object, copy: &Object) -> Result<()> {
        let is_plain = |static_type| (index::INT..=index::DEVICE).contains(&static_type);
        let fields = original.fields()?.enumerate();
        for (at, field) in fields.filter(|(_, field)| !is_plain(field.static_type())) {
            let value = field.get()?;
            let Some(object) = copyable(&value) else { continue };
            // Two fields can have the same offset, so even a sole reference may be met again.
            let value = Any::from(self.object(object, true)?);
            if self.must_postpone && is_container(object.type_index()) {
                let owner = copy.to_owned();
                self.postponed.try_push(PostponedField { owner, position: at, value })?;
            } else {
                field.of(copy).set(&value)?;
            }
        }
        Ok(())
    }

    /// After a failure, lets go of the unfinished copies' children. Every cycle among them passes
    /// through one that is remembered, and would otherwise never be freed.
    fn break_cycles(&self) {
        for Copied { original, copy, .. } in self.copied.values() {
            match Container::of(copy) {
                // SAFETY: the copy is the copier's own, and the closure does nothing.
                Some(items) => drop(unsafe { items.replace_each(|_| Ok(Some(Any::NONE))) }),
                None => restore_fields(original, copy),
            }
        }
    }
}

/// Points a copy's fields back at the original's values. Failures are ignored, since there is
/// already an error to report.
fn restore_fields(original: &Object, copy: &Object) {
    for field in original.fields().into_iter().flatten() {
        if let Some(value) = field.get().ok().filter(|value| copyable(value).is_some()) {
            let _ = field.of(copy).set(&value);
        }
    }
}
