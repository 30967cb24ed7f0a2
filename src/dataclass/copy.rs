//! Copies everything that a value reaches, keeping what is shared shared and cycles closed.
//!
//! Each object is first copied shallowly, and its children are then replaced one by one. So a
//! cycle can close on a copy that is unfinished, yet a whole object.

use crate::abi::index;
use crate::container::{Container, is_container};
use crate::error::{Error, Result, descend};
use crate::object::{Body, Object, ObjectRef};
use crate::reflect::EnumBody;
use crate::types;
use crate::value::{Any, Value};
use foldhash::HashMap;

pub(crate) fn deep_copy(value: Any) -> Result<Any> {
    let Some(object) = copyable(&value) else { return Ok(value) };
    let mut copier = Copier::default();
    let copy = copier.object(object, true).and_then(|copy| copier.set_postponed().map(|()| copy));
    copy.inspect_err(|_| copier.break_cycles()).map(Any::from)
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
    /// Kept alive, so that its address is not used again.
    original: ObjectRef,
    copy: ObjectRef,
    is_unfinished_container: bool,
}

#[derive(Default)]
struct Copier {
    /// By address, each original that there may be a second way to reach.
    copied: HashMap<usize, Copied>,
    /// Whether a cycle has closed on a container. A setter may rebuild the container that it is
    /// given, and would keep the originals in an unfinished one, so from then on it has to wait.
    must_postpone: bool,
    /// A copy, the position of one of its fields, and the container to store there.
    postponed: Vec<(ObjectRef, usize, Any)>,
}

impl Copier {
    fn object(&mut self, original: &Object, is_shared: bool) -> Result<ObjectRef> {
        let address = original.handle().addr();
        if let Some(copied) = is_shared.then(|| self.copied.get(&address)).flatten() {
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
            self.copied.try_reserve(1)?;
            self.copied.insert(address, Copied { original, copy, is_unfinished_container });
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

    /// `is_exposed` if a caller's code could reach the item's container, and remove it.
    #[inline(always)]
    fn item(&mut self, item: &Value, is_exposed: bool) -> Result<Option<Any>> {
        copyable(item).map(|object| self.object_item(object, is_exposed)).transpose()
    }

    fn object_item(&mut self, object: &Object, is_exposed: bool) -> Result<Any> {
        // The container and its shallow copy hold one reference each.
        let is_shared = !object.has_at_most(2);
        let _held = is_exposed.then(|| object.to_owned());
        self.object(object, is_shared).map(Any::from)
    }

    fn replace_fields(&mut self, original: &Object, copy: &Object) -> Result<()> {
        let is_plain = |static_type| (index::INT..=index::DEVICE).contains(&static_type);
        let fields = original.fields()?.enumerate();
        for (at, field) in fields.filter(|(_, field)| !is_plain(field.static_type())) {
            let value = field.get()?;
            let Some(object) = copyable(&value) else { continue };
            // Two fields can be one place, so a count says nothing here about sharing.
            let value = Any::from(self.object(object, true)?);
            if self.must_postpone && is_container(object.type_index()) {
                self.postponed.try_reserve(1)?;
                self.postponed.push((copy.to_owned(), at, value));
            } else {
                field.of(copy).set(&value)?;
            }
        }
        Ok(())
    }

    fn set_postponed(&self) -> Result<()> {
        self.postponed.iter().try_for_each(|(copy, at, value)| {
            copy.fields()?.nth(*at).map_or(Ok(()), |field| field.set(value))
        })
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

/// Does what it can: there is already an error to report.
fn restore_fields(original: &Object, copy: &Object) {
    for field in original.fields().into_iter().flatten() {
        if let Some(value) = field.get().ok().filter(|value| copyable(value).is_some()) {
            let _ = field.of(copy).set(&value);
        }
    }
}
