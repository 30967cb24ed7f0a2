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
    Comparer::new(false).values([left, right].map(|root| Child::given(root))).map(Ordering::is_eq)
}

pub(crate) fn compare(left: &Any, right: &Any) -> Result<Ordering> {
    Comparer::new(true).values([left, right].map(|root| Child::given(root)))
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

struct Comparer {
    memo: Memo<Ordering, 2>,
    /// If not, any answer but `Equal` only means that the two differ.
    needs_order: bool,
    /// Whether a memoised answer assumes that a pair still being compared (a cycle) is equal.
    has_guessed: bool,
}

impl Walk<2> for Comparer {
    type Answer = Ordering;

    fn memo(&mut self) -> &mut Memo<Ordering, 2> {
        &mut self.memo
    }

    fn again(&mut self, _: [&Object; 2], seen: Seen<Ordering>) -> Result<Ordering> {
        match seen {
            Seen::Done(order) => Ok(order),
            Seen::Open if self.needs_order => {
                Err(Error::value("Cannot order values that have a cyclic reference"))
            }
            // Any difference will be found by the walk that is already inside these two.
            Seen::Open => {
                self.has_guessed = true;
                Ok(Equal)
            }
        }
    }
}

impl Comparer {
    fn new(needs_order: bool) -> Self {
        Self { memo: Memo::default(), needs_order, has_guessed: false }
    }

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
            return Ok(match left == right {
                true => Equal,
                false => left.iter().map(signed).cmp(right.iter().map(signed)),
            });
        }
        if left.type_index() != right.type_index() {
            return self.unordered(|| {
                let left = left.type_key();
                let right = right.type_key();
                format!("Cannot compare values of different types: {left} vs {right}")
            });
        }
        match left.as_object().zip(right.as_object()) {
            None => self.plain(&left, &right),
            Some(_) if left.payload() == right.payload() => Ok(Equal),
            Some(objects) => self.enter(objects.into(), left.is_shared || right.is_shared, |it| {
                it.objects([&left, &right], objects.into())
            }),
        }
    }

    fn plain(&self, left: &Value, right: &Value) -> Result<Ordering> {
        if let Some((left, right)) = left.as_float().zip(right.as_float()) {
            return match left.partial_cmp(&right) {
                Some(order) => Ok(order),
                None if !self.needs_order && left.is_nan() && right.is_nan() => Ok(Equal),
                None => self.unordered(|| "Cannot order NaN values".into()),
            };
        }
        let parts = |value: &Value| {
            let dtype =
                value.as_dtype().map(|it| [it.code.into(), it.bits.into(), it.lanes.into()]);
            let device = || value.as_device().map(|it| [it.device_type, it.device_id, 0]);
            dtype.or_else(device).or(value.as_int().map(|flag| [(flag != 0).into(), 0, 0]))
        };
        match parts(left).zip(parts(right)) {
            Some((left, right)) => Ok(left.cmp(&right)),
            None if left.payload() == right.payload() => Ok(Equal),
            None => self.unordered(|| format!("Cannot order values of type {}", left.type_key())),
        }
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
                let pairs = left.items().iter().zip(right.items());
                let orders = pairs.map(|(left, right)| self.items([left, right], holders));
                Ok(first_difference(orders)?.then(by_length))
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
        let fields = left.fields()?.filter(|field| !field.has(flag::COMPARE_OFF));
        first_difference(fields.map(|field| {
            let left = field.get()?;
            let right = field.of(right).get()?;
            self.values([Child::of_field(&left), Child::of_field(&right)])
        }))
    }

    /// A difference ends the whole walk unless a hook goes on from it, and it may have shown a
    /// guess to be wrong.
    fn for_hook(&mut self, pair: [Child<'_>; 2]) -> Result<Ordering> {
        let order = self.values(pair);
        if !matches!(order, Ok(Equal)) && std::mem::take(&mut self.has_guessed) {
            self.memo.forget_done();
        }
        order
    }
}

fn first_difference(mut orders: impl Iterator<Item = Result<Ordering>>) -> Result<Ordering> {
    orders.find(|order| !matches!(order, Ok(Equal))).unwrap_or(Ok(Equal))
}
