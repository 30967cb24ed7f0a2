//! Structural equality, and the paths to the first difference.
#![forbid(unsafe_code)]

use super::Options;
use super::cache::ResultCache;
use super::descent::Descent;
use super::node::{NodeKind, Region, as_item, fields};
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
    Comparer::new(options).arguments(values, Descent::root(options))
}

/// The path into each value at which they first differ, if they do.
pub(crate) fn first_mismatch(
    values: [&Value; 2],
    options: Options,
) -> Result<Option<[AccessPath; 2]>> {
    let mut comparer = Comparer { wants_trail: true, ..Comparer::new(options) };
    if comparer.arguments(values, Descent::root(options))? {
        return Ok(None);
    }
    let path =
        |side: usize| AccessPath::of(comparer.trail.iter().rev().map(|steps| steps[side].clone()));
    Ok(Some([path(LEFT)?, path(RIGHT)?]))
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
    cache: ResultCache<(), 2>,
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
    fn new(options: Options) -> Self {
        Self {
            options,
            wants_trail: false,
            trail: Trail::new(),
            partners: None,
            cache: ResultCache::new(),
        }
    }

    /// Two values from a caller, which may be in any borrowed form.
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

    /// Reports a difference: adds a step on each side to its trail, and gives false.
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
        let (Some(left_node), Some(right_node)) = (left.as_object(), right.as_object()) else {
            return Err(left.unusable());
        };
        let nodes = [left_node, right_node];
        let is_shared = descent.is_shared(nodes[LEFT]) || descent.is_shared(nodes[RIGHT]);
        if is_shared && self.cache.get(nodes).is_some() {
            return Ok(true);
        }
        let start = self.cache.start();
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
            self.cache.offer(start, nodes, ())?;
        }
        Ok(is_equal)
    }

    #[inline]
    fn sequences(&mut self, arrays: [&ArrayObj; 2], descent: Descent) -> Result<bool> {
        let [left, right] = arrays.map(|array| array.items());
        if left.len() != right.len() && !self.wants_trail {
            return Ok(false);
        }
        self.cache.charge(left.len());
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
        self.cache.charge(left.len());
        // Equal maps were mostly filled in the same order, which saves searching for a key.
        let mut right_pairs = right.iter();
        for pair in left.iter() {
            let is_equal = match right_pairs.next() {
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
        if left.len() == right.len() { Ok(true) } else { self.differ_by_extra_key(left, right) }
    }

    /// Compares one pair of the left map with whatever the right one has for its key.
    #[inline(never)]
    fn search(&mut self, key: &Any, value: &Any, right: &MapObj, descent: Descent) -> Result<bool> {
        let other_key = self.key_on_other_side(LEFT, key)?;
        let Some(other) = right.find_value(&other_key)? else {
            return self.differ([MapItem, MapItemMissing], [key, &other_key]);
        };
        Ok(self.values(value, other, descent)? || self.differ([MapItem; 2], [key, &other_key])?)
    }

    #[cold]
    fn differ_by_extra_key(&mut self, left: &MapObj, right: &MapObj) -> Result<bool> {
        for pair in right.iter() {
            let key = self.key_on_other_side(RIGHT, &pair.key)?;
            if !left.contains(&key)? {
                return self.differ([MapItemMissing, MapItem], [&key, &pair.key]);
            }
        }
        Ok(false)
    }

    /// The key to look for in the other side's map: a paired node's partner, or else the key
    /// itself.
    fn key_on_other_side(&mut self, side: usize, key: &Any) -> Result<Any> {
        let Some(object) = key.as_object() else { return Ok(key.clone()) };
        if let Some(partner) = self.partner(side, object) {
            return Ok(partner.clone().into());
        }
        if types::get(key.type_index()).and_then(NodeKind::of).is_some_and(NodeKind::has_identity) {
            self.cache.note_unknown_key(key.payload())?;
        }
        Ok(key.clone())
    }

    #[inline]
    fn partner(&self, side: usize, object: &Object) -> Option<&ObjectRef> {
        self.partners.as_ref()?[side].get(&(object.handle() as u64))
    }

    /// Two built-in objects of one type, other than Arrays and Maps.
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
        self.cache.charge(content.len() / 16);
        Ok(content == right.host_bytes("compare")?)
    }

    #[inline(never)]
    fn objects(&mut self, [left, right]: [&Object; 2], descent: Descent) -> Result<bool> {
        let kind = NodeKind::require(left.record()?)?;
        let is_same = left.handle() == right.handle();
        if kind == NodeKind::Singleton || kind == NodeKind::ConstTree && is_same {
            return Ok(is_same);
        }
        if kind.has_identity() {
            match self.partner(LEFT, left) {
                Some(partner) => return Ok(partner.handle() == right.handle()),
                None if self.partner(RIGHT, right).is_some() => return Ok(false),
                None => {}
            }
        }
        let start = self.cache.start();
        let inside = descent.region.inside(Some(kind));
        if let Some(hook) = HOOK.get(left.type_index()) {
            if !self.call_hook(hook, [left, right], descent.child(inside, Descent::UNKNOWN))? {
                return Ok(false);
            }
        } else {
            for (field, region) in fields(left, inside)? {
                self.cache.charge(1);
                let left_value = field.get()?;
                let right_value = field.of(right).get()?;
                if !self.values(&left_value, &right_value, descent.child(region, Descent::FIELD))? {
                    return self.differ([Attr; 2], [&*Any::str(field.name())?; 2]);
                }
            }
        }
        if kind == NodeKind::Variable && descent.region == Region::Use && !is_same {
            return Ok(false);
        }
        if kind.has_identity() {
            let partners = self.partners.get_or_insert_default();
            partners[LEFT].try_put(left.handle() as u64, right.to_owned())?;
            partners[RIGHT].try_put(right.handle() as u64, left.to_owned())?;
            self.cache.reset_cost(start);
            self.cache.note_node(left.handle() as u64);
        }
        Ok(true)
    }

    #[inline(never)]
    fn call_hook(&mut self, hook: &Value, objects: [&Object; 2], descent: Descent) -> Result<bool> {
        let hook = hook.cast::<&FunctionObj>()?;
        let [left, right] = objects.map(AnyView::from);
        let mut call = HookCall { comparer: self, descent, first_difference: Trail::new() };
        let answer = Function::lend(&mut call, HookCall::compare_children, |callback| {
            descend(|| hook.call(&[left, right, callback.into()]))
        })?;
        let is_equal = answer.cast::<bool>()?;
        if !is_equal {
            self.trail = call.first_difference;
        }
        Ok(is_equal)
    }
}

/// A call of `__s_equal__` that is in progress.
struct HookCall<'a> {
    comparer: &'a mut Comparer,
    descent: Descent,
    /// Kept apart until the hook has answered, since the hook may overlook a difference.
    first_difference: Trail,
}

impl HookCall<'_> {
    /// The callback that the hook is given.
    fn compare_children(&mut self, args: &[AnyView<'_>]) -> Result<Any> {
        let [left, right, region, name] = args else {
            return Err(Error::wrong_type(
                "the callback of `__s_equal__` takes two values, a region and a field's name",
            ));
        };
        let comparer = &mut *self.comparer;
        let mut descent = self.descent;
        descent.region = descent.region.opening(Region::from_number(region.cast::<i64>()?));
        comparer.cache.charge(1);
        let is_equal = descend(|| comparer.arguments([left, right], descent));
        let mut trail = std::mem::take(&mut comparer.trail);
        let is_equal = is_equal?;
        if !is_equal && comparer.wants_trail && self.first_difference.is_empty() {
            let step = Attr.step(name.cast::<Text>()?.to_any()?);
            trail.try_push([step.clone(), step])?;
            self.first_difference = trail;
        }
        Ok(is_equal.into())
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
