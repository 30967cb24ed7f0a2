//! Arrays, lists, maps and dicts, and Rust's collections as those.

use crate::args::by_value;
use crate::convert::{generic, object_conversions};
use crate::function::builtin;
use crate::handle::Handle;
use crate::sys::{TVMFFISeqCell, TVMFFIShapeCell, index};
use crate::text::slice;
use crate::{Error, FromValue, Function, IntoValue, Result, Value, ValueView};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::hash::{BuildHasher, Hash};

/// An immutable sequence of values. A `Vec` or a tuple converts to one at each call; this is made
/// once.
///
/// ```
/// let array = tenon::Array::new(["a", "b"])?;
/// assert_eq!((array.len(), array.get::<String>(1)?.as_str()), (2, "b"));
/// # Ok::<(), tenon::Error>(())
/// ```
#[derive(Clone)]
pub struct Array(Handle);

/// A mutable sequence of values. Clones and callees share it.
///
/// ```
/// let list = tenon::List::new([1])?;
/// tenon::Function::new(|list: tenon::List| list.push(2))?.call::<()>((&list,))?;
/// assert_eq!(list.to_vec::<i32>()?, [1, 2]);
/// # Ok::<(), tenon::Error>(())
/// ```
///
/// ```compile_fail,E0277
/// let list = tenon::List::new([1]).unwrap();
/// std::thread::scope(|scope| drop(scope.spawn(|| list.len())));
/// ```
#[derive(Clone)]
pub struct List(Handle);

/// An immutable table. A `HashMap` or a `BTreeMap` converts to one at each call; this is made once.
///
/// ```
/// let map = tenon::Map::new([("a", 1)])?;
/// assert_eq!((map.get::<i32>("a")?, map.get::<i32>("b")?), (Some(1), None));
/// # Ok::<(), tenon::Error>(())
/// ```
#[derive(Clone)]
pub struct Map(Handle);

/// A mutable table. Clones and callees share it.
///
/// It stays on its thread, so a function, which any thread may call, cannot keep one:
///
/// ```compile_fail,E0277
/// let dict = tenon::Dict::new([("calls", 0)]).unwrap();
/// tenon::Function::new(move || dict.insert("calls", 1));
/// ```
#[derive(Clone)]
pub struct Dict(Handle);

fn collect<T>(items: impl Iterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut all = Vec::new();
    for item in items {
        all.try_reserve(1)?;
        all.push(item?);
    }
    Ok(all)
}

/// # Safety
/// The value is an Array or a List. A List must not change while its items are borrowed.
unsafe fn items(sequence: &ValueView) -> &[ValueView] {
    // SAFETY: the value is a sequence that does not change meanwhile, as this function requires.
    unsafe {
        let cell = &*sequence.body::<TVMFFISeqCell>();
        slice(cell.data.cast(), cell.size as usize)
    }
}

/// Copies of the items of an Array, a List or a Shape.
fn values(sequence: &ValueView) -> Result<Vec<Value>> {
    // SAFETY: the type says what the body is, and copying runs nobody else's code.
    unsafe {
        match sequence.type_index() {
            index::ARRAY | index::LIST => collect(items(sequence).iter().map(ValueView::to_value)),
            index::SHAPE => {
                let cell = &*sequence.body::<TVMFFIShapeCell>();
                collect(slice(cell.data, cell.size).iter().copied().map(Value::new))
            }
            _ => Err(sequence.mismatch("an array")),
        }
    }
}

fn item<T: FromValue>(at: usize, value: &ValueView) -> Result<T> {
    value.get().map_err(|error| error.about(format_args!("item {at}")))
}

fn pairs<K: FromValue, V: FromValue>(table: &ValueView) -> Result<Vec<(K, V)>> {
    let (size, iterate) = match table.type_index() {
        index::MAP => ("ffi.MapSize", "ffi.MapForwardIterFunctor"),
        index::DICT => ("ffi.DictSize", "ffi.DictForwardIterFunctor"),
        _ => return Err(table.mismatch("a map")),
    };
    // The cursor gives its key for 0 and its value for 1, and moves on for 2.
    let cursor: Function = builtin(iterate, (table,))?;
    let copies = collect((0..builtin::<usize>(size, (table,))?).map(|_| {
        let pair: (Value, Value) = (cursor.call((0,))?, cursor.call((1,))?);
        cursor.call::<()>((2,)).map(|()| pair)
    }))?;
    collect(copies.iter().map(|(key, value)| {
        let pair = key.get().and_then(|key| Ok((key, value.get()?)));
        pair.map_err(|error| error.about(format_args!("key {key:?}")))
    }))
}

/// Whether it is a tensor or a container.
#[inline]
pub(crate) fn may_hold_tensors(value: &ValueView) -> bool {
    use index::*;
    value.is_tensor() || matches!(value.type_index(), ARRAY | LIST | MAP | DICT)
}

/// Whether `test` holds for a tensor, or for any in a container at any depth.
pub(crate) fn any_tensor(value: &ValueView, test: impl Fn(&ValueView) -> bool) -> Result<bool> {
    if value.is_tensor() {
        return Ok(test(value));
    }
    // Depth-first search. `seen` is needed because a List or a Dict can contain itself.
    let mut pending = vec![value.to_value()?];
    let mut seen = HashSet::new();
    while let Some(next) = pending.pop() {
        seen.try_reserve(1)?;
        if !seen.insert(next.object()) {
            continue;
        }
        let children = match next.type_index() {
            index::ARRAY | index::LIST => {
                // SAFETY: the type says what the body is, and copying runs nobody else's code.
                let items = unsafe { items(&next) }.iter();
                collect(items.filter(|item| may_hold_tensors(item)).map(ValueView::to_value))?
            }
            index::MAP | index::DICT => {
                let flat = pairs::<Value, Value>(&next)?.into_iter().flat_map(<[Value; 2]>::from);
                collect(flat.filter(|item| may_hold_tensors(item)).map(Ok))?
            }
            _ if test(&next) => return Ok(true),
            _ => continue,
        };
        pending.try_reserve(children.len())?;
        pending.extend(children);
    }
    Ok(false)
}

macro_rules! sequence {
    ($type:ident, $key:literal, $index:ident) => {
        object_conversions!($type, $key, if |value| value.type_index() == index::$index, Self,
            |this| this.0);

        impl $type {
            /// Makes one of these items.
            pub fn new(items: impl IntoIterator<Item: IntoValue>) -> Result<Self> {
                builtin($key, &collect(items.into_iter().map(Value::new))?[..])
            }

            /// The number of items.
            pub fn len(&self) -> usize {
                // SAFETY: the object has this cell.
                unsafe { (*self.0.body::<TVMFFISeqCell>()).size as usize }
            }

            /// Whether it has no items.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// Converts one item. A bad index is an `IndexError`.
            pub fn get<T: FromValue>(&self, index: usize) -> Result<T> {
                let this = Value::new(self)?;
                let len = self.len();
                // SAFETY: the item is copied before anything can change the object.
                let found = unsafe { items(&this) }.get(index).map(ValueView::to_value);
                let missing = || Error::new("IndexError", format!("no item {index} among {len}"));
                item(index, &*found.ok_or_else(missing)??)
            }

            /// Converts every item.
            pub fn to_vec<T: FromValue>(&self) -> Result<Vec<T>> {
                Value::new(self)?.get()
            }
        }
    };
}

sequence!(Array, "ffi.Array", ARRAY);
sequence!(List, "ffi.List", LIST);

impl List {
    /// Adds an item at the end.
    pub fn push(&self, item: impl IntoValue) -> Result<()> {
        builtin("ffi.ListAppend", (self, item.into_value()?))
    }

    /// Replaces an item. A bad index is an `IndexError`.
    pub fn set(&self, index: usize, item: impl IntoValue) -> Result<()> {
        builtin("ffi.ListSetItem", (self, index, item.into_value()?))
    }

    /// Takes an item out, and moves the later ones up. A bad index is an `IndexError`.
    pub fn remove(&self, index: usize) -> Result<Value> {
        builtin("ffi.ListPop", (self, index))
    }
}

macro_rules! table {
    ($type:ident, $key:literal, $index:ident) => {
        object_conversions!($type, $key, if |value| value.type_index() == index::$index, Self,
            |this| this.0);

        impl $type {
            /// Makes one of these pairs. Where a key repeats, its last value stands.
            pub fn new<K: IntoValue, V: IntoValue>(
                pairs: impl IntoIterator<Item = (K, V)>,
            ) -> Result<Self> {
                let flat = pairs.into_iter().flat_map(|(k, v)| [k.into_value(), v.into_value()]);
                builtin($key, &collect(flat)?[..])
            }

            /// The number of pairs.
            pub fn len(&self) -> usize {
                // SAFETY: a table starts as a sequence does, with a pointer and then its size.
                unsafe { *self.0.body::<usize>().add(1) }
            }

            /// Whether it has no pairs.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// Converts a key's value, if it has one.
            pub fn get<V: FromValue>(&self, key: impl IntoValue) -> Result<Option<V>> {
                let key = key.into_value()?;
                let has_key: bool = builtin(concat!($key, "Count"), (self, &key))?;
                has_key.then(|| builtin(concat!($key, "GetItem"), (self, &key))).transpose()
            }

            /// Converts every pair.
            pub fn to_vec<K: FromValue, V: FromValue>(&self) -> Result<Vec<(K, V)>> {
                pairs(&*Value::new(self)?)
            }
        }
    };
}

table!(Map, "ffi.Map", MAP);
table!(Dict, "ffi.Dict", DICT);

impl Dict {
    /// Sets a key's value.
    pub fn insert(&self, key: impl IntoValue, value: impl IntoValue) -> Result<()> {
        builtin("ffi.DictSetItem", (self, key.into_value()?, value.into_value()?))
    }

    /// Removes a key, if it is there.
    pub fn remove(&self, key: impl IntoValue) -> Result<()> {
        builtin("ffi.DictErase", (self, key.into_value()?))
    }
}

macro_rules! debug_as_value {
    ($($type:ty),*) => {$(
        impl fmt::Debug for $type {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                Value::from_handle(self.0.clone()).fmt(out)
            }
        }
    )*};
}

debug_as_value!(Array, List, Map, Dict);

impl<T: FromValue> FromValue for Vec<T> {
    fn from_value(value: &ValueView) -> Result<Self> {
        collect(values(value)?.iter().enumerate().map(|(at, value)| item(at, value)))
    }

    fn schema() -> String {
        generic("ffi.Array", &[T::schema()])
    }
}

impl<T: IntoValue> IntoValue for Vec<T> {
    fn into_value(self) -> Result<Value> {
        Array::new(self)?.into_value()
    }

    fn schema() -> String {
        generic("ffi.Array", &[T::schema()])
    }
}

by_value!([T: IntoValue] Vec<T>);

macro_rules! std_map {
    ($type:ty, [$($extra:tt)*], $($key_bounds:tt)*) => {
        impl<K: FromValue + $($key_bounds)*, V: FromValue, $($extra)*> FromValue for $type {
            fn from_value(value: &ValueView) -> Result<Self> {
                pairs(value).map(Self::from_iter)
            }

            fn schema() -> String {
                generic("ffi.Map", &[K::schema(), V::schema()])
            }
        }

        impl<K: IntoValue, V: IntoValue, $($extra)*> IntoValue for $type {
            fn into_value(self) -> Result<Value> {
                Map::new(self)?.into_value()
            }

            fn schema() -> String {
                generic("ffi.Map", &[K::schema(), V::schema()])
            }
        }

        by_value!([K: IntoValue, V: IntoValue, $($extra)*] $type);
    };
}

std_map!(BTreeMap<K, V>, [], Ord);
std_map!(HashMap<K, V, S>, [S: BuildHasher + Default], Eq + Hash);

macro_rules! tuples {
    ($($len:literal: ($($at:tt $type:ident),*))*) => {$(
        impl<$($type: FromValue),*> FromValue for ($($type,)*) {
            fn from_value(value: &ValueView) -> Result<Self> {
                let values = values(value)?;
                if values.len() != $len {
                    let message = format!("expected {} items, not {}", $len, values.len());
                    return Err(Error::wrong_type(message));
                }
                Ok(($(item($at, &values[$at])?,)*))
            }

            fn schema() -> String {
                generic("Tuple", &[$($type::schema()),*])
            }
        }

        impl<$($type: IntoValue),*> IntoValue for ($($type,)*) {
            fn into_value(self) -> Result<Value> {
                builtin("ffi.Array", ($(self.$at.into_value()?,)*))
            }

            fn schema() -> String {
                generic("Tuple", &[$($type::schema()),*])
            }
        }

        by_value!([$($type: IntoValue),*] ($($type,)*));
    )*};
}

tuples!(2: (0 A, 1 B) 3: (0 A, 1 B, 2 C) 4: (0 A, 1 B, 2 C, 3 D));
