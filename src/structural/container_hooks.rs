//! The visit and mutate hooks of the built-in types, which callers' walkers run as Tenon's do.
//!
//! A map shows a walk its values, never its keys.

use super::descent::enter;
use super::dispatch::{Handler, MUTATE, MUTATE_IN_PLACE, VISIT, WalkFn};
use super::mutate::{Edits, Mode, Replacement, answer};
use super::{MutatorObj, MutatorTable, VisitorObj, VisitorTable};
use crate::abi::index;
use crate::container::{Container, Items};
use crate::error::{Error, Result};
use crate::value::{Any, Value};

pub(crate) fn register_hooks() -> Result<()> {
    for container in [index::ARRAY, index::LIST, index::MAP, index::DICT] {
        VISIT.set(container, WalkFn::of::<VisitItems>())?;
        MUTATE.set(container, WalkFn::of::<MutateItems<false>>())?;
        MUTATE_IN_PLACE.set(container, WalkFn::of::<MutateItems<true>>())?;
    }
    for leaf in [index::STR, index::BYTES, index::BIG_INT] {
        MUTATE.set(leaf, WalkFn::unchanged())?;
        MUTATE_IN_PLACE.set(leaf, WalkFn::unchanged())?;
    }
    Ok(())
}

struct VisitItems;

impl Handler<VisitorTable> for VisitItems {
    #[inline]
    fn handle(visitor: &VisitorObj, [container]: [&Value; 1]) -> Result<Any> {
        let ids = [container.payload(), visitor.handle() as u64];
        enter(ids, || visitor.visit_items(&items_of(container)?)).map(Any::from)
    }
}

struct MutateItems<const IN_PLACE: bool>;

impl<const IN_PLACE: bool> Handler<MutatorTable> for MutateItems<IN_PLACE> {
    #[inline]
    fn handle(mutator: &MutatorObj, [container]: [&Value; 1]) -> Result<Any> {
        let mode = if IN_PLACE { Mode::InPlace } else { Mode::Copy };
        let ids = [container.payload(), mutator.handle() as u64];
        enter(ids, || mutate_container(mutator, container, mode)).map(answer)
    }
}

#[inline]
fn items_of(container: &Value) -> Result<Items<'_>> {
    Items::of(container)?.ok_or_else(|| {
        Error::wrong_type(format!("a container's hook was given a `{}`", container.type_key()))
    })
}

fn mutate_container(mutator: &MutatorObj, container: &Value, mode: Mode) -> Result<Replacement> {
    let items = items_of(container)?;
    let mut edits = Edits::new();
    let walked = mutator.mutate_items(&items, mode, &mut edits);
    if edits.is_empty() {
        walked?;
        return Ok(None);
    }
    if mode == Mode::Copy {
        walked?;
        let copy = items.as_container().copy_as(container.type_index())?;
        if let Some(target) = Container::of(&copy) {
            // SAFETY: nobody has seen the copy.
            unsafe { target.exchange(&mut edits) };
        }
        return Ok(Some(copy.into()));
    }
    // The items of a List or a Dict are a snapshot, so a callback may have changed the container.
    if items.references() > 1 && !are_same(&items, &items_of(container)?) {
        walked?;
        let key = container.type_key();
        return Err(Error::runtime(format!(
            "a `{key}` was changed while it was being mutated in place"
        )));
    }
    drop(items);
    // The edits apply even after a failure: a hook that replaced an item may have taken it apart.
    if let Some(target) = container.as_object().and_then(Container::of) {
        // SAFETY: `Mode::InPlace` means that the caller is the container's only holder. The old
        // values stay in `edits` until the container is in order.
        unsafe { target.exchange(&mut edits) };
    }
    walked?;
    Ok(None)
}

fn are_same(before: &Items<'_>, after: &Items<'_>) -> bool {
    let bits = |value: &Any| (value.type_index(), value.payload());
    let item = |(key, value): (Option<&Any>, &Any)| (key.map(bits), bits(value));
    before.iter().map(item).eq(after.iter().map(item))
}
