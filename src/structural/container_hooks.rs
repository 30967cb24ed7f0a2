//! The visit and mutate hooks of the built-in types, which callers' walkers run as Tenon's do.
//!
//! A map shows a walk its values, never its keys.

use super::descent::enter;
use super::mutate::{Edits, MUTATE, MUTATE_IN_PLACE, Replacement, answer};
use super::visit::VISIT;
use super::walker::{Entry, serve};
use super::{Access, MutatorObj, VisitorObj};
use crate::abi::{TVMFFIAny, TVMFFIObjectHandle, index};
use crate::container::{Container, Items};
use crate::error::{Error, Result};
use crate::types::Attribute;
use crate::value::{Any, Value};
use std::ffi::c_void;

pub(crate) fn register_hooks() -> Result<()> {
    let set = |column: &Attribute, type_index, hook: Entry| {
        // SAFETY: these columns hold entries, and each of ours checks the kind of its walker.
        unsafe { column.set_raw(type_index, hook as *mut c_void) }
    };
    for container in [index::ARRAY, index::LIST, index::MAP, index::DICT] {
        set(&VISIT, container, visit_hook)?;
        set(&MUTATE, container, mutate_hook::<false>)?;
        set(&MUTATE_IN_PLACE, container, mutate_hook::<true>)?;
    }
    for leaf in [index::STR, index::BYTES, index::BIG_INT] {
        set(&MUTATE, leaf, leave_unchanged)?;
        set(&MUTATE_IN_PLACE, leaf, leave_unchanged)?;
    }
    Ok(())
}

extern "C-unwind" fn leave_unchanged(_: TVMFFIObjectHandle, _: TVMFFIAny) -> TVMFFIAny {
    Any::UNCHANGED.into_raw()
}

unsafe extern "C-unwind" fn visit_hook(
    visitor: TVMFFIObjectHandle,
    container: TVMFFIAny,
) -> TVMFFIAny {
    // SAFETY: a hook's caller passes a visitor and a valid value.
    unsafe {
        serve(visitor, [container], |walker: &VisitorObj, [container]| {
            let place = [container.payload(), visitor as u64];
            enter(place, || walker.visit_items(&items_of(container)?)).map(Any::from)
        })
    }
}

unsafe extern "C-unwind" fn mutate_hook<const IN_PLACE: bool>(
    mutator: TVMFFIObjectHandle,
    container: TVMFFIAny,
) -> TVMFFIAny {
    let access = if IN_PLACE { Access::InPlace } else { Access::Copy };
    // SAFETY: a hook's caller passes a mutator and a valid value, and calls the in-place hook only
    // for a container that nobody else holds.
    unsafe {
        serve(mutator, [container], |walker, [container]| {
            let place = [container.payload(), mutator as u64];
            enter(place, || mutate_container(walker, container, access)).map(answer)
        })
    }
}

#[inline]
fn items_of(container: &Value) -> Result<Items<'_>> {
    Items::of(container)?.ok_or_else(|| {
        Error::wrong_type(format!("a container's hook was given a `{}`", container.type_key()))
    })
}

/// # Safety
/// With `Access::InPlace`, the caller is the container's only holder.
unsafe fn mutate_container(
    mutator: &MutatorObj,
    container: &Value,
    access: Access,
) -> Result<Replacement> {
    let (items, mut edits) = (items_of(container)?, Edits::new());
    let walked = mutator.mutate_items(&items, access, &mut edits);
    if edits.is_empty() {
        return walked.map(|()| None);
    }
    if access == Access::Copy {
        let copy =
            Any::from(walked.and_then(|()| items.as_container().copy_as(container.type_index()))?);
        // SAFETY: nobody else has seen the copy.
        unsafe { apply(&copy, &mut edits) };
        return Ok(Some(copy));
    }
    if items.references() > 1 && !are_same(&items, &items_of(container)?) {
        let key = container.type_key();
        let changed = format!("a `{key}` was changed while it was being mutated in place");
        return walked.and(Err(Error::runtime(changed)));
    }
    drop(items);
    // Even after a failure: a hook that replaced an item may have taken the old one apart.
    // SAFETY: by the caller's promise; and the items are no longer borrowed.
    unsafe { apply(container, &mut edits) };
    walked.map(|()| None)
}

fn are_same(before: &Items<'_>, after: &Items<'_>) -> bool {
    let bits = |value: &Any| (value.type_index(), value.payload());
    let item = |(key, value): (Option<&Any>, &Any)| (key.map(bits), bits(value));
    before.iter().map(item).eq(after.iter().map(item))
}

/// Leaves the old values in `edits`, to be dropped once the container is in order.
///
/// # Safety
/// Nobody is borrowing the container's items, or counts on their staying as they are.
unsafe fn apply(container: &Value, edits: &mut Edits) {
    if let Some(container) = container.as_object().and_then(Container::of) {
        // SAFETY: by the caller's promise.
        unsafe { container.exchange(edits) };
    }
}
