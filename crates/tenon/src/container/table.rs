//! Maps and dicts.

use super::try_collect;
use crate::convert::object_conversions;
use crate::handle::Handle;
use crate::sys::index;
use crate::{FromValue, Function, IntoValue, Result, Value, ValueView, builtin};
use std::fmt;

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

macro_rules! table {
    ($type:ident, $key:literal, $index:pat, $builtins:expr) => {
        object_conversions!($type, $key, $index, wrap: Self, handle: 0);

        impl $type {
            /// Makes one with these pairs. Where a key repeats, its last value stands.
            pub fn new<K: IntoValue, V: IntoValue>(
                pairs: impl IntoIterator<Item = (K, V)>,
            ) -> Result<Self> {
                let flat = pairs.into_iter().flat_map(|(k, v)| [k.into_value(), v.into_value()]);
                $builtins.new.call(&try_collect(flat)?[..])
            }

            /// The number of pairs.
            pub fn len(&self) -> usize {
                // SAFETY: the body of a Map or a Dict starts with a pointer, and then its size.
                unsafe { *self.0.body::<usize>().add(1) }
            }

            /// Whether it has no pairs.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// Converts a key's value, if it has one.
            pub fn get<V: FromValue>(&self, key: impl IntoValue) -> Result<Option<V>> {
                let key = key.into_value()?;
                let has_key: bool = $builtins.count.call((self, &key))?;
                if !has_key {
                    return Ok(None);
                }
                $builtins.get_item.call((self, &key)).map(Some)
            }

            /// Converts every pair.
            pub fn to_vec<K: FromValue, V: FromValue>(&self) -> Result<Vec<(K, V)>> {
                convert_pairs(&*Value::new(self)?)
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                Value::from_handle(self.0.clone()).fmt(out)
            }
        }
    };
}

table!(Map, "ffi.Map", index::MAP, builtin::MAP);
table!(Dict, "ffi.Dict", index::DICT, builtin::DICT);

impl Dict {
    /// Sets a key's value.
    pub fn insert(&self, key: impl IntoValue, value: impl IntoValue) -> Result<()> {
        builtin::DICT_SET_ITEM.call((self, key.into_value()?, value.into_value()?))
    }

    /// Removes a key, if it is there.
    pub fn remove(&self, key: impl IntoValue) -> Result<()> {
        builtin::DICT_ERASE.call((self, key.into_value()?))
    }
}

/// Copies the pairs of a Map or a Dict, since converting one may change a Dict.
pub(super) fn copy_pairs(table: &ValueView) -> Result<Vec<(Value, Value)>> {
    // The commands of a cursor.
    const KEY: i32 = 0;
    const VALUE: i32 = 1;
    const ADVANCE: i32 = 2;

    let builtins = match table.type_index() {
        index::MAP => builtin::MAP,
        index::DICT => builtin::DICT,
        _ => return Err(table.mismatch("a map")),
    };
    let table = table.to_value()?;
    let size: usize = builtins.size.call((&table,))?;
    let cursor: Function = builtins.cursor.call((&table,))?;
    let mut pairs = Vec::new();
    pairs.try_reserve_exact(size)?;
    for _ in 0..size {
        pairs.push((cursor.call((KEY,))?, cursor.call((VALUE,))?));
        cursor.call::<()>((ADVANCE,))?;
    }
    Ok(pairs)
}

pub(super) fn convert_pairs<K: FromValue, V: FromValue>(table: &ValueView) -> Result<Vec<(K, V)>> {
    try_collect(copy_pairs(table)?.iter().map(|(key, value)| {
        let name_key = |error: crate::Error| error.about(format_args!("key {key:?}"));
        Ok((key.get().map_err(name_key)?, value.get().map_err(name_key)?))
    }))
}
