//! Structural equality, and the paths to the first difference.
#![forbid(unsafe_code)]

use super::Options;
use super::descent::Descent;
use super::node::{Kind, Region, as_item, fields};
use super::repeats::Repeats;
use crate::abi::index;
use crate::container::{ArrayObj, Items, MapObj, ShapeObj};
use crate::convert::Text;
use crate::error::{Error, Result, TryPush, TryPut, check_memory, descend};
use crate::function::{Function, FunctionObj};
use crate::object::{Object, ObjectRef};
use crate::reflect::AccessKind::{ArrayItem, ArrayItemMissing, Attr, MapItem, MapItemMissing};
use crate::reflect::{AccessKind, AccessPath, AccessStep};
use crate::tensor::TensorObj;
use crate::types::{self, Attribute};
use crate::value::{Any, AnyView, Value};
use foldhash::HashMap;

static HOOK: Attribute = Attribute::new("__s_equal__");

pub(crate) fn equal(values: [&Value; 2], options: Options) -> Result<bool> {
    Comparer::new(options, false).arguments(values, Descent::root(options))
}

/// The path into each value at which they first differ, if they do.
pub(crate) fn first_mismatch(
    values: [&Value; 2],
    options: Options,
) -> Result<Option<[AccessPath; 2]>> {
    let mut comparer = Comparer::new(options, true);
    let is_equal = comparer.arguments(values, Descent::root(options))?;
    let path = |side: usize| AccessPath::of(comparer.trail.iter().rev().map(|at| at[side].clone()));
    (!is_equal).then(|| Ok([path(LEFT)?, path(RIGHT)?])).transpose()
}

const LEFT: usize = 0;
const RIGHT: usize = 1;

/// The steps on both sides from a difference back towards the roots.
type Trail = Vec<[AccessStep; 2]>;

struct Comparer {
    options: Options,
    wants_trail: bool,
    trail: Trail,
    /// For each side, the variables and DAG nodes that have been paired, by address. Each entry
    /// holds the partner, and so keeps alive the key of an entry on the other side.
    partners: Option<[HashMap<u64, ObjectRef>; 2]>,
    repeats: Repeats<(), 2>,
}

#[inline(always)]
fn is_leaf(type_index: i32) -> bool {
    type_index < index::OBJECT || matches!(type_index, index::STR | index::BYTES | index::BIG_INT)
}

/// Equality of two values, of which at least one has no children.
#[inline(never)]
fn leaves_equal(left: &Value, right: &Value) -> bool {
    if let Some(kind) = left.text_kind() {
        return left.as_text(kind) == right.as_text(kind);
    }
    match left.type_index() {
        type_index if type_index != right.type_index() => false,
        index::BIG_INT => left.as_int_words() == right.as_int_words(),
        index::FLOAT if left.as_float().is_some_and(f64::is_nan) => {
            right.as_float().is_some_and(f64::is_nan)
        }
        _ => left.payload() == right.payload(),
    }
}

impl Comparer {
    fn new(options: Options, wants_trail: bool) -> Self {
        Self { options, wants_trail, trail: Trail::new(), partners: None, repeats: Repeats::new() }
    }

    fn arguments(&mut self, [left, right]: [&Value; 2], descent: Descent) -> Result<bool> {
        as_item(left, |left| as_item(right, |right| self.values(left, right, descent)))
    }

    #[inline(always)]
    fn values(&mut self, left: &Value, right: &Value, descent: Descent) -> Result<bool> {
        match left.type_index() {
            type_index if is_leaf(type_index) => {
                Ok(left.is_identical(right) || leaves_equal(left, right))
            }
            type_index if type_index != right.type_index() => Ok(false),
            _ if descent.is_checked() => self.checked_nodes(left, right, descent),
            _ => self.nodes(left, right, descent),
        }
    }

    /// Adds a step to the trail of a difference.
    #[cold]
    fn differ(&mut self, kinds: [AccessKind; 2], keys: [&Value; 2]) -> Result<bool> {
        if self.wants_trail {
            let step = |side: usize| keys[side].to_any().map(|key| kinds[side].step(key));
            check_memory()?;
            self.trail.try_push([step(LEFT)?, step(RIGHT)?])?;
        }
        Ok(false)
    }

    #[inline(never)]
    fn checked_nodes(&mut self, left: &Value, right: &Value, descent: Descent) -> Result<bool> {
        Descent::enter([left.payload(), right.payload()], || self.nodes(left, right, descent))
    }

    /// Two objects of one type.
    fn nodes(&mut self, left: &Value, right: &Value, descent: Descent) -> Result<bool> {
        let nodes: [&Object; 2] =
            left.as_object().zip(right.as_object()).ok_or_else(|| left.unusable())?.into();
        let is_shared = descent.is_shared(nodes[LEFT]) || descent.is_shared(nodes[RIGHT]);
        if is_shared && self.repeats.get(nodes).is_some() {
            return Ok(true);
        }
        let start = self.repeats.start();
        let item = descent.child(descent.region, 1);
        let is_equal = match left.type_index() {
            index::DYNAMIC_BEGIN.. => self.objects(nodes, descent),
            _ if let (Some(left), Some(right)) = (left.downcast(), right.downcast()) => {
                self.sequences([left, right], item)
            }
            _ if let (Some(left), Some(right)) = (left.downcast(), right.downcast()) => {
                self.tables([left, right], item)
            }
            _ => self.other_builtins(nodes, descent),
        }?;
        if is_shared && is_equal {
            self.repeats.offer(start, nodes, ())?;
        }
        Ok(is_equal)
    }

    #[inline]
    fn sequences(&mut self, arrays: [&ArrayObj; 2], descent: Descent) -> Result<bool> {
        let [left, right] = arrays.map(|array| array.items());
        if left.len() != right.len() && !self.wants_trail {
            return Ok(false);
        }
        self.repeats.charge(left.len());
        for (at, (left, right)) in left.iter().zip(right).enumerate() {
            if !self.values(left, right, descent)? {
                return self.differ([ArrayItem; 2], [&AnyView::from(at as i64); 2]);
            }
        }
        let kinds = match left.len().cmp(&right.len()) {
            std::cmp::Ordering::Equal => return Ok(true),
            std::cmp::Ordering::Less => [ArrayItemMissing, ArrayItem],
            std::cmp::Ordering::Greater => [ArrayItem, ArrayItemMissing],
        };
        self.differ(kinds, [&AnyView::from(left.len().min(right.len()) as i64); 2])
    }

    #[inline]
    fn tables(&mut self, [left, right]: [&MapObj; 2], descent: Descent) -> Result<bool> {
        if left.len() != right.len() && !self.wants_trail {
            return Ok(false);
        }
        self.repeats.charge(left.len());
        // Equal maps were mostly filled in the same order, which saves searching for a key.
        let mut beside = right.iter();
        for pair in left.iter() {
            let is_equal = match beside.next() {
                Some(other) if is_same_plain_key(&pair.key, &other.key) => {
                    self.values(&pair.value, &other.value, descent)?
                        || self.differ([MapItem; 2], [&pair.key, &other.key])?
                }
                _ => self.search(&pair.key, &pair.value, right, descent)?,
            };
            if !is_equal {
                return Ok(false);
            }
        }
        if left.len() == right.len() { Ok(true) } else { self.name_extra_key(left, right) }
    }

    /// Compares one pair of the left map with whatever the right one has for its key.
    #[inline(never)]
    fn search(&mut self, key: &Any, value: &Any, right: &MapObj, descent: Descent) -> Result<bool> {
        let other_key = self.translate(LEFT, key)?;
        let Some(other) = right.find_value(&other_key)? else {
            return self.differ([MapItem, MapItemMissing], [key, &other_key]);
        };
        Ok(self.values(value, other, descent)? || self.differ([MapItem; 2], [key, &other_key])?)
    }

    #[cold]
    fn name_extra_key(&mut self, left: &MapObj, right: &MapObj) -> Result<bool> {
        for pair in right.iter() {
            let key = self.translate(RIGHT, &pair.key)?;
            if !left.contains(&key)? {
                return self.differ([MapItemMissing, MapItem], [&key, &pair.key]);
            }
        }
        Ok(false)
    }

    /// What a key on one side is called on the other.
    fn translate(&mut self, side: usize, key: &Any) -> Result<Any> {
        let Some(object) = key.as_object() else { return Ok(key.clone()) };
        if let Some(partner) = self.partner(side, object) {
            return Ok(partner.clone().into());
        }
        if types::get(key.type_index()).and_then(Kind::of).is_some_and(Kind::has_identity) {
            self.repeats.meet_unknown_key(key.payload())?;
        }
        Ok(key.clone())
    }

    #[inline]
    fn partner(&self, side: usize, object: &Object) -> Option<&ObjectRef> {
        self.partners.as_ref()?[side].get(&(object.handle() as u64))
    }

    #[inline(never)]
    fn other_builtins(&mut self, nodes: [&Object; 2], descent: Descent) -> Result<bool> {
        let [left, right] = nodes.map(AnyView::from);
        if let (Some(left), Some(right)) = (Items::of(&left)?, Items::of(&right)?) {
            let descent = descent.child(descent.region, left.references());
            return match (&left, &right) {
                (Items::Sequence(left), Items::Sequence(right)) => {
                    self.sequences([left, right], descent)
                }
                (Items::Table(left), Items::Table(right)) => self.tables([left, right], descent),
                _ => Ok(false),
            };
        }
        if let (Some(left), Some(right)) = (left.downcast(), right.downcast()) {
            return Ok(ShapeObj::extents(left) == ShapeObj::extents(right));
        }
        match left.downcast().zip(right.downcast()) {
            Some((left, right)) => self.tensors(left, right),
            None => self.objects(nodes, descent),
        }
    }

    fn tensors(&mut self, left: &TensorObj, right: &TensorObj) -> Result<bool> {
        if left.handle() == right.handle() {
            return Ok(true);
        }
        let is_alike = left.dtype == right.dtype && left.layout()?.shape == right.layout()?.shape;
        if !is_alike || self.options.skip_tensor_content {
            return Ok(is_alike);
        }
        let content = left.host_bytes("compare")?;
        self.repeats.charge(content.len() / 16);
        Ok(content == right.host_bytes("compare")?)
    }

    #[inline(never)]
    fn objects(&mut self, [left, right]: [&Object; 2], descent: Descent) -> Result<bool> {
        let kind = Kind::require(left.record()?)?;
        let is_same = left.handle() == right.handle();
        if kind == Kind::Singleton || kind == Kind::ConstTree && is_same {
            return Ok(is_same);
        }
        if kind.has_identity() {
            match self.partner(LEFT, left) {
                Some(partner) => return Ok(partner.handle() == right.handle()),
                None if self.partner(RIGHT, right).is_some() => return Ok(false),
                None => {}
            }
        }
        let start = self.repeats.start();
        let inside = descent.region.inside(Some(kind));
        if let Some(hook) = HOOK.get(left.type_index()) {
            if !self.call_hook(hook, [left, right], descent.child(inside, Descent::UNKNOWN))? {
                return Ok(false);
            }
        } else {
            for (field, region) in fields(left, inside)? {
                self.repeats.charge(1);
                let values = (field.get()?, field.of(right).get()?);
                if !self.values(&values.0, &values.1, descent.child(region, Descent::FIELD))? {
                    return self.differ([Attr; 2], [&*Any::str(field.name())?; 2]);
                }
            }
        }
        if kind == Kind::Variable && descent.region == Region::Use && !is_same {
            return Ok(false);
        }
        if kind.has_identity() {
            let partners = self.partners.get_or_insert_default();
            partners[LEFT].try_put(left.handle() as u64, right.to_owned())?;
            partners[RIGHT].try_put(right.handle() as u64, left.to_owned())?;
            self.repeats.reset_cost(start);
            self.repeats.learn_node(left.handle() as u64);
        }
        Ok(true)
    }

    #[inline(never)]
    fn call_hook(&mut self, hook: &Value, objects: [&Object; 2], descent: Descent) -> Result<bool> {
        let (hook, [left, right]) = (hook.cast::<&FunctionObj>()?, objects.map(AnyView::from));
        let mut state = (self, Trail::new());
        let callback = move |(comparer, first): &mut (&mut Self, Trail), args: &[AnyView<'_>]| {
            comparer.child(args, descent, first)
        };
        let answer = Function::lend(&mut state, callback, |callback| {
            descend(|| hook.call(&[left, right, callback.into()]))
        });
        let ((comparer, first), is_equal) = (state, answer?.cast::<bool>()?);
        if !is_equal {
            comparer.trail = first;
        }
        Ok(is_equal)
    }

    /// The callback that a hook is given. The hook may overlook a difference, so the trail of the
    /// first one is put aside until it has answered.
    fn child(
        &mut self,
        args: &[AnyView<'_>],
        mut descent: Descent,
        first: &mut Trail,
    ) -> Result<Any> {
        let [left, right, region, name] = args else {
            return Err(Error::wrong_type(
                "the callback of `__s_equal__` takes two values, a region and a field's name",
            ));
        };
        descent.region = descent.region.opening(Region::from_number(region.cast::<i64>()?));
        self.repeats.charge(1);
        let is_equal = descend(|| self.arguments([left, right], descent));
        let mut trail = std::mem::take(&mut self.trail);
        if matches!(is_equal, Ok(false)) && self.wants_trail && first.is_empty() {
            let step = Attr.step(name.cast::<Text>()?.to_any()?);
            trail.try_push([step.clone(), step])?;
            *first = trail;
        }
        is_equal.map(Any::from)
    }
}

/// Whether two keys are the same, as far as that can be told without hooks or pairings.
#[inline(always)]
fn is_same_plain_key(left: &Value, right: &Value) -> bool {
    match left.type_index() {
        index::STR => leaves_equal(left, right),
        type_index => type_index < index::OBJECT && left.is_identical(right),
    }
}
