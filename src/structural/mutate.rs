//! Mutators: the operations on any mutator, and Tenon's own, which runs a caller's callbacks.

use super::context::{at_node, enrich};
use super::descent::enter;
use super::dispatch::{
    Handler, MUTATE, MUTATE_IN_PLACE, PairWalkFn, WalkFn, downcast_walker, unless_error,
};
use super::node::{NodeKind, Region, fields};
use super::{Callbacks, Timing, Walker};
use crate::abi::index;
use crate::container::Items;
use crate::error::{Error, Result, TryPush, TryPut, catch_foreign};
use crate::object::{Extends, Obj, Object, ObjectRef};
use crate::reflect::SHALLOW_COPY;
use crate::types::dynamic_type;
use crate::value::{Any, AnyView, Value};
use foldhash::HashMap;
use smallvec::SmallVec;
use std::cell::RefCell;

/// What a mutation may do to the value that it is given. Callbacks see these numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Copy = 0,
    /// Nobody else holds the value, nor any of those on the way to it from the root.
    InPlace = 1,
}

impl Mode {
    /// This mode if the value has only the `references` that the walk accounts for, or else `Copy`.
    #[inline]
    fn for_value(self, value: &Value, references: u32) -> Self {
        let is_sole = value.as_object().is_some_and(|object| object.has_at_most(references));
        if is_sole { self } else { Self::Copy }
    }
}

/// What takes a value's place. `None` leaves it there, though it may have been changed in place.
pub(super) type Replacement = Option<Any>;

/// New items for a container, each with the position of the one that it replaces, in order.
pub(super) type Edits = SmallVec<[(usize, Any); 4]>;

#[inline]
fn replacement(answer: Any) -> Replacement {
    (answer.type_index() != index::UNCHANGED).then_some(answer)
}

#[inline]
pub(super) fn answer(replacement: Replacement) -> Any {
    replacement.unwrap_or(Any::UNCHANGED)
}

#[repr(C)]
pub(crate) struct MutatorTable {
    copy: Option<WalkFn<Self>>,
    in_place: Option<WalkFn<Self>>,
    get_remap: Option<WalkFn<Self>>,
    set_remap: Option<PairWalkFn<Self>>,
}

pub(crate) type MutatorBody = Walker<MutatorTable>;
pub(crate) type MutatorObj = Obj<MutatorBody>;

dynamic_type!(unsafe MutatorBody = "ffi.StructuralMutator");

impl MutatorObj {
    /// Mutates a value in this mutator's own way, and changes nothing in place.
    pub(crate) fn mutate_copy(&self, value: Any) -> Result<Any> {
        Ok(self.mutate(&value, Mode::Copy)?.unwrap_or(value))
    }

    /// As `mutate_copy`, for the value's children alone.
    pub(crate) fn mutate_children_of_copy(&self, value: Any) -> Result<Any> {
        Ok(self.mutate_children(&value, Mode::Copy)?.unwrap_or(value))
    }

    #[inline]
    fn mutate(&self, value: &Value, mode: Mode) -> Result<Replacement> {
        let function = self.function(|table| match mode {
            Mode::Copy => &table.copy,
            Mode::InPlace => &table.in_place,
        })?;
        function.call(self, value).map(replacement)
    }

    /// `mutate` for each item, with one guard against exceptions for them all. What was done before
    /// a failure stays in `edits`.
    #[inline]
    pub(super) fn mutate_items(
        &self,
        items: &Items<'_>,
        mode: Mode,
        edits: &mut Edits,
    ) -> Result<()> {
        let copy = self.function(|table| &table.copy)?;
        let in_place = self.function(|table| &table.in_place)?;
        let references = items.references();
        catch_foreign(|| {
            for (at, (_, old)) in items.iter().enumerate() {
                let function = match mode.for_value(old, references) {
                    Mode::Copy => copy,
                    Mode::InPlace => in_place,
                };
                let new = function.call_uncaught(self, old)?;
                if new.type_index() != index::UNCHANGED && !new.is_identical(old) {
                    edits.try_push((at, unless_error(new)?))?;
                }
            }
            Ok(())
        })?
    }

    /// What became of a variable or a DAG node that this mutator has met before.
    pub(crate) fn remapped(&self, node: &Value) -> Result<Option<Replacement>> {
        let found = self.function(|table| &table.get_remap)?.call(self, node)?;
        Ok(if found.is_none() { None } else { Some(replacement(found)) })
    }

    pub(crate) fn remap(&self, node: &Value, to: &Value) -> Result<()> {
        self.function(|table| &table.set_remap)?.call(self, [node, to])?;
        Ok(())
    }

    /// Mutates a value's children: as its hook chooses, or else its fields, in a copy.
    fn mutate_children(&self, value: &Value, mode: Mode) -> Result<Replacement> {
        let in_place = if mode == Mode::InPlace { MUTATE_IN_PLACE.call(self, value) } else { None };
        let result = match (in_place.or_else(|| MUTATE.call(self, value)), value.as_object()) {
            (Some(answer), _) => answer.map(replacement),
            (None, Some(object)) => self.mutate_object(object),
            (None, None) => Ok(None),
        };
        at_node(value, result)
    }

    /// A node with an identity is rebuilt once, and its other occurrences follow.
    fn mutate_object(&self, object: &Object) -> Result<Replacement> {
        let node = AnyView::from(object);
        let kind = NodeKind::of(object.record()?);
        let region = self.region();
        let has_identity = kind.is_some_and(NodeKind::has_identity);
        if has_identity && let Some(known) = self.remapped(&node)? {
            return Ok(known);
        }
        let is_variable = kind == Some(NodeKind::Variable);
        if is_variable && region == Region::Use {
            return Ok(None);
        }
        let ids = [node.payload(), self.handle() as u64];
        let rebuilt = enter(ids, || self.mutate_fields(object, region.inside(kind)))?;
        // A simple definition occurs once, so its uses need an entry only if it changed.
        if has_identity && (rebuilt.is_some() || !is_variable || region == Region::Pattern) {
            self.remap(&node, rebuilt.as_ref().unwrap_or(&Any::UNCHANGED))?;
        }
        Ok(rebuilt)
    }

    /// Makes the copy only once a field has changed.
    fn mutate_fields(&self, object: &Object, inside: Region) -> Result<Replacement> {
        let no_copy = |why: &str| {
            let key = AnyView::from(object).type_key();
            Error::wrong_type(format!("cannot mutate a `{key}`: its __ffi_shallow_copy__ {why}"))
        };
        if SHALLOW_COPY.get(object.type_index()).is_none() {
            return Err(no_copy("must be an ffi.Function"));
        }
        let make_copy = || match object.shallow_copy()? {
            Some(copy) if copy.handle() != object.handle() => Ok(copy),
            _ => Err(no_copy("must return a distinct object")),
        };
        let mut copy: Option<ObjectRef> = None;
        for (field, region) in fields(object, inside)? {
            let old = field.get()?;
            let new = self.in_region(region, || self.mutate(&old, Mode::Copy))?;
            let Some(new) = new.filter(|new| !new.is_identical(&old)) else { continue };
            let target = match &copy {
                Some(copy) => copy,
                None => &*copy.insert(make_copy()?),
            };
            field.of(target).set(&new)?;
        }
        Ok(copy.map(Any::from))
    }
}

#[repr(C)]
struct CallbackMutator {
    public: MutatorBody,
    callbacks: Callbacks,
    timing: Timing,
    /// Replacements by their node's address. Each holds its node, so that no address is reused.
    remaps: RefCell<HashMap<u64, (Any, ObjectRef)>>,
}

// SAFETY: it is `repr(C)`, and Tenon's only mutator.
unsafe impl Extends for CallbackMutator {
    type Public = MutatorBody;
}

/// Mutates everything in `root`, in place as far as the caller was its only holder.
pub(crate) fn mutate(root: Any, callbacks: Callbacks, timing: Timing) -> Result<Any> {
    static TABLE: MutatorTable = MutatorTable {
        copy: Some(WalkFn::of::<Mutate<false>>()),
        in_place: Some(WalkFn::of::<Mutate<true>>()),
        get_remap: Some(WalkFn::of::<Remap>()),
        set_remap: Some(PairWalkFn::of::<Remap>()),
    };
    let remaps = RefCell::default();
    let mutator =
        CallbackMutator { public: Walker::new(&TABLE), callbacks, timing, remaps }.into_ref();
    let mutated = mutator.mutate(&root, Mode::InPlace.for_value(&root, 1));
    let replacement = mutated.map_err(|error| enrich(&root, error))?;
    Ok(replacement.unwrap_or(root))
}

impl CallbackMutator {
    fn run(&self, mutator: &MutatorObj, value: &Value, mode: Mode) -> Result<Replacement> {
        if self.timing == Timing::After {
            let rebuilt = mutator.mutate_children(value, mode)?;
            let value = rebuilt.as_deref().unwrap_or(value);
            let Some(callback) = self.callbacks.find(value) else { return Ok(rebuilt) };
            let answer = at_node(value, callback.call([value], mutator.region_number()))?;
            return Ok(replacement(answer).or(rebuilt));
        }
        let Some(callback) = self.callbacks.find(value) else {
            return mutator.mutate_children(value, mode);
        };
        if self.timing == Timing::Instead {
            let answer = callback.call([value, &AnyView::from(mutator)], mode as i32);
            return at_node(value, answer).map(replacement);
        }
        let answer = at_node(value, callback.call([value], mutator.region_number()))?;
        let Some(new) = replacement(answer).filter(|new| !new.is_identical(value)) else {
            return mutator.mutate_children(value, mode);
        };
        // The walk goes on into whatever the callback put in the value's place.
        let rebuilt = mutator.mutate_children(&new, mode.for_value(&new, 1))?;
        Ok(Some(rebuilt.unwrap_or(new)))
    }
}

struct Mutate<const IN_PLACE: bool>;

impl<const IN_PLACE: bool> Handler<MutatorTable> for Mutate<IN_PLACE> {
    #[inline]
    fn handle(mutator: &MutatorObj, [value]: [&Value; 1]) -> Result<Any> {
        let mode = if IN_PLACE { Mode::InPlace } else { Mode::Copy };
        downcast_walker::<CallbackMutator>(mutator)?.run(mutator, value, mode).map(answer)
    }
}

/// Gets a node's replacement when given one value, and sets it when given two.
struct Remap;

fn remap_key(node: &Value) -> Result<&Object> {
    node.as_object()
        .ok_or_else(|| Error::wrong_type("Variable-remap key must be an object-backed value"))
}

impl Handler<MutatorTable> for Remap {
    fn handle(mutator: &MutatorObj, [node]: [&Value; 1]) -> Result<Any> {
        let remaps = downcast_walker::<CallbackMutator>(mutator)?.remaps.borrow();
        let found = remaps.get(&(remap_key(node)?.handle() as u64));
        Ok(found.map_or(Any::NONE, |(to, _)| to.clone()))
    }
}

impl Handler<MutatorTable, 2> for Remap {
    fn handle(mutator: &MutatorObj, [node, to]: [&Value; 2]) -> Result<Any> {
        let entry = (to.to_any()?, remap_key(node)?.to_owned());
        // Dropped after the borrow has ended, since its deleter may use this mutator.
        let _old = downcast_walker::<CallbackMutator>(mutator)?
            .remaps
            .borrow_mut()
            .try_put(node.payload(), entry)?;
        Ok(Any::NONE)
    }
}
