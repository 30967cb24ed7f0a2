//! The visit and mutate hooks of the built-in types, which callers' walkers run as Tenon's do.
//!
//! A map shows a walk its values, never its keys.

use super::descent::enter;
use super::entry::{Entry, Handler, MUTATE, MUTATE_IN_PLACE, VISIT};
use super::mutate::{Access, Edits, Replacement, answer};
use super::{MutatorObj, MutatorTable, VisitorObj, VisitorTable};
use crate::abi::index;
use crate::container::{Container, Items};
use crate::error::{Error, Result};
use crate::value::{Any, Value};

pub(crate) fn register_hooks() -> Result<()> {
    for container in [index::ARRAY, index::LIST, index::MAP, index::DICT] {
        VISIT.set(container, Entry::of::<VisitItems>())?;
        MUTATE.set(container, Entry::of::<MutateItems<false>>())?;
        MUTATE_IN_PLACE.set(container, Entry::of::<MutateItems<true>>())?;
    }
    for leaf in [index::STR, index::BYTES, index::BIG_INT] {
        MUTATE.set(leaf, Entry::unchanged())?;
        MUTATE_IN_PLACE.set(leaf, Entry::unchanged())?;
    }
    Ok(())
}

struct VisitItems;

impl Handler<VisitorTable> for VisitItems {
    #[inline]
    fn handle(visitor: &VisitorObj, [container]: [&Value; 1]) -> Result<Any> {
        let place = [container.payload(), visitor.handle() as u64];
        enter(place, || visitor.visit_items(&items_of(container)?)).map(Any::from)
    }
}

struct MutateItems<const IN_PLACE: bool>;

impl<const IN_PLACE: bool> Handler<MutatorTable> for MutateItems<IN_PLACE> {
    #[inline]
    fn handle(mutator: &MutatorObj, [container]: [&Value; 1]) -> Result<Any> {
        let access = if IN_PLACE { Access::InPlace } else { Access::Copy };
        let place = [container.payload(), mutator.handle() as u64];
        enter(place, || mutate_container(mutator, container, access)).map(answer)
    }
}

#[inline]
fn items_of(container: &Value) -> Result<Items<'_>> {
    Items::of(container)?.ok_or_else(|| {
        Error::wrong_type(format!("a container's hook was given a `{}`", container.type_key()))
    })
}

fn mutate_container(
    mutator: &MutatorObj,
    container: &Value,
    access: Access,
) -> Result<Replacement> {
    let items = items_of(container)?;
    let mut edits = Edits::new();
    let walked = mutator.mutate_items(&items, access, &mut edits);
    if edits.is_empty() {
        return walked.map(|()| None);
    }
    let copy = match access {
        Access::Copy if walked.is_err() => return walked.map(|()| None),
        Access::Copy => Some(Any::from(items.as_container().copy_as(container.type_index())?)),
        Access::InPlace if items.references() > 1 && !are_same(&items, &items_of(container)?) => {
            let key = container.type_key();
            let changed = format!("a `{key}` was changed while it was being mutated in place");
            return walked.and(Err(Error::runtime(changed)));
        }
        // Even after a failure: a hook that replaced an item may have taken the old one apart.
        Access::InPlace => None,
    };
    drop(items);
    if let Some(target) = copy.as_deref().unwrap_or(container).as_object().and_then(Container::of) {
        // SAFETY: nobody has seen a copy, and `Access::InPlace` means that the caller is the
        // container's only holder. The old values stay in `edits` until it is in order.
        unsafe { target.exchange(&mut edits) };
    }
    walked.map(|()| copy)
}

fn are_same(before: &Items<'_>, after: &Items<'_>) -> bool {
    let bits = |value: &Any| (value.type_index(), value.payload());
    let item = |(key, value): (Option<&Any>, &Any)| (key.map(bits), bits(value));
    before.iter().map(item).eq(after.iter().map(item))
}
