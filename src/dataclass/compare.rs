//! Equality and order of values, item by item and field by field.
#![forbid(unsafe_code)]

use super::walk::{Child, Memo, Seen, Walk};
use crate::abi::{TVMFFIShapeCell, flag, index};
use crate::container::{Items, MapObj};
use crate::error::{Error, Result};
use crate::object::Object;
use crate::types::Attribute;
use crate::value::{Any, Value};
use std::cmp::Ordering::{self, Equal, Greater};

pub(crate) static EQUAL: Attribute = Attribute::new("__ffi_eq__");
pub(crate) static COMPARE: Attribute = Attribute::new("__ffi_compare__");

pub(crate) fn equal(left: &Any, right: &Any) -> Result<bool> {
    let mut comparer = Comparer { needs_order: false, ..Comparer::default() };
    Ok(comparer.values([Child::given(left), Child::given(right)])?.is_eq())
}

pub(crate) fn compare(left: &Any, right: &Any) -> Result<Ordering> {
    let mut comparer = Comparer { needs_order: true, ..Comparer::default() };
    comparer.values([Child::given(left), Child::given(right)])
}

/// The order of two ints or BigInts, each in its fewest words.
pub(crate) fn compare_integers(left: &Value, right: &Value) -> Ordering {
    let [left, right] = [left, right].map(|int| int.as_int_words().unwrap_or_default());
    let signed_length = |words: &[[u8; 8]]| match words.last() {
        Some(&top) if i64::from_le_bytes(top) < 0 => -(words.len() as isize),
        _ => words.len() as isize,
    };
    let unsigned = |word: &[u8; 8]| u64::from_le_bytes(*word);
    let by_words = || left.iter().rev().map(unsigned).cmp(right.iter().rev().map(unsigned));
    signed_length(left).cmp(&signed_length(right)).then_with(by_words)
}

#[derive(Default)]
struct Comparer {
    memo: Memo<Ordering, 2>,
    /// False when testing equality, where any result but `Equal` only means that the two differ.
    needs_order: bool,
    /// Whether a memoised answer assumes that a pair still being compared (a cycle) is equal.
    has_assumed_equal: bool,
}

impl Walk<2> for Comparer {
    type Answer = Ordering;

    fn memo(&mut self) -> &mut Memo<Ordering, 2> {
        &mut self.memo
    }

    fn revisit(&mut self, _: [&Object; 2], seen: Seen<Ordering>) -> Result<Ordering> {
        match seen {
            Seen::Done(order) => Ok(order),
            Seen::Open if self.needs_order => {
                Err(Error::value("Cannot order values that have a cyclic reference"))
            }
            // Any difference will be found by the walk that is already inside these two.
            Seen::Open => {
                self.has_assumed_equal = true;
                Ok(Equal)
            }
        }
    }
}

impl Comparer {
    /// The answer for two values that differ and have no order.
    fn unordered(&self, why: impl FnOnce() -> String) -> Result<Ordering> {
        if self.needs_order { Err(Error::wrong_type(why())) } else { Ok(Greater) }
    }

    fn values(&mut self, [left, right]: [Child<'_>; 2]) -> Result<Ordering> {
        let is_integer = |value: &Value| matches!(value.type_index(), index::INT | index::BIG_INT);
        if left.is_none() || right.is_none() {
            return Ok(right.is_none().cmp(&left.is_none()));
        }
        if is_integer(&left) && is_integer(&right) {
            return Ok(compare_integers(&left, &right));
        }
        if let Some(kind) = left.text_kind().filter(|&kind| right.text_kind() == Some(kind)) {
            let [left, right] = [&left, &right].map(|text| text.as_text(kind).unwrap_or_default());
            // For compatibility: upstream orders by signed `char`, so "é" comes before "z".
            let signed = |byte: &u8| *byte as i8;
            if left == right {
                return Ok(Equal);
            }
            return Ok(left.iter().map(signed).cmp(right.iter().map(signed)));
        }
        if left.type_index() != right.type_index() {
            return self.unordered(|| {
                let left = left.type_key();
                let right = right.type_key();
                format!("Cannot compare values of different types: {left} vs {right}")
            });
        }
        let (Some(left_object), Some(right_object)) = (left.as_object(), right.as_object()) else {
            return self.plain(&left, &right);
        };
        if left_object.handle() == right_object.handle() {
            return Ok(Equal);
        }
        let objects = [left_object, right_object];
        let is_shared = left.is_shared || right.is_shared;
        self.enter(objects, is_shared, |comparer| comparer.objects([&left, &right], objects))
    }

    /// Two values of one type that are not objects.
    fn plain(&self, left: &Value, right: &Value) -> Result<Ordering> {
        if let Some((left, right)) = left.as_float().zip(right.as_float()) {
            return match left.partial_cmp(&right) {
                Some(order) => Ok(order),
                None if !self.needs_order && left.is_nan() && right.is_nan() => Ok(Equal),
                None => self.unordered(|| "Cannot order NaN values".into()),
            };
        }
        if let Some((left, right)) = left.as_dtype().zip(right.as_dtype()) {
            return Ok((left.code, left.bits, left.lanes).cmp(&(
                right.code,
                right.bits,
                right.lanes,
            )));
        }
        if let Some((left, right)) = left.as_device().zip(right.as_device()) {
            return Ok(
                (left.device_type, left.device_id).cmp(&(right.device_type, right.device_id))
            );
        }
        // Ints were compared earlier, so these are bools.
        if let Some((left, right)) = left.as_int().zip(right.as_int()) {
            return Ok((left != 0).cmp(&(right != 0)));
        }
        if left.payload() == right.payload() {
            return Ok(Equal);
        }
        self.unordered(|| format!("Cannot order values of type {}", left.type_key()))
    }

    /// Two distinct objects of one type.
    fn objects(&mut self, values: [&Value; 2], objects: [&Object; 2]) -> Result<Ordering> {
        if let [Some(left), Some(right)] = objects.map(Object::downcast::<TVMFFIShapeCell>) {
            return Ok(left.extents().cmp(right.extents()));
        }
        let (Some(left), Some(right)) = (Items::of(values[0])?, Items::of(values[1])?) else {
            return self.records(objects);
        };
        let holders = left.references();
        match (&left, &right) {
            (Items::Sequence(left), Items::Sequence(right)) => {
                let by_length = left.len().cmp(&right.len());
                if !self.needs_order && by_length.is_ne() {
                    return Ok(by_length);
                }
                for (left, right) in left.items().iter().zip(right.items()) {
                    let order = self.items([left, right], holders)?;
                    if order.is_ne() {
                        return Ok(order);
                    }
                }
                Ok(by_length)
            }
            (Items::Table(left), Items::Table(right))
                if self.tables_match(left, right, holders)? =>
            {
                Ok(Equal)
            }
            _ => self.unordered(|| "Cannot order Map/Dict values".into()),
        }
    }

    #[inline]
    fn items(&mut self, items: [&Value; 2], holders: u32) -> Result<Ordering> {
        self.values(items.map(|item| Child::held_by(holders, item)))
    }

    fn tables_match(&mut self, left: &MapObj, right: &MapObj, holders: u32) -> Result<bool> {
        if left.len() != right.len() {
            return Ok(false);
        }
        for pair in left.iter() {
            let Some(other) = right.find_value(&pair.key)? else { return Ok(false) };
            if self.items([&pair.value, other], holders)?.is_ne() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn records(&mut self, objects @ [left, right]: [&Object; 2]) -> Result<Ordering> {
        if let Some(hook) = EQUAL.get(left.type_index()).filter(|_| !self.needs_order) {
            let resume = |it: &mut Self, pair: [Child; 2]| Ok(it.for_hook(pair)?.is_eq().into());
            let is_equal = self.call_hook(hook, objects, resume)?.cast::<bool>()?;
            return Ok(if is_equal { Equal } else { Greater });
        }
        if let Some(hook) = COMPARE.get(left.type_index()) {
            let resume = |it: &mut Self, pair: [Child; 2]| Ok((it.for_hook(pair)? as i32).into());
            return Ok(self.call_hook(hook, objects, resume)?.cast::<i64>()?.cmp(&0));
        }
        for field in left.fields()?.filter(|field| !field.has(flag::COMPARE_OFF)) {
            let left = field.get()?;
            let right = field.of(right).get()?;
            let order = self.values([Child::of_field(&left), Child::of_field(&right)])?;
            if order.is_ne() {
                return Ok(order);
            }
        }
        Ok(Equal)
    }

    /// The callback that a hook is given. A hook may carry on after a difference, which may
    /// disprove the assumption that a cycle is equal, so the results that could rest on it are
    /// forgotten.
    fn for_hook(&mut self, pair: [Child<'_>; 2]) -> Result<Ordering> {
        let order = self.values(pair);
        if self.has_assumed_equal && !matches!(order, Ok(Equal)) {
            self.has_assumed_equal = false;
            self.memo.forget_done();
        }
        order
    }
}
