//! The globals of Map and Dict.

use super::{def, def_packed};
use crate::container::{Dict, DictBody, DictObj, Map, MapBody, Table};
use crate::convert::Of;
use crate::error::{Error, Result};
use crate::function::Function;
use crate::object::{Body, Obj, Shared, invalid_object};
use crate::value::{Any, AnyView, Value};
use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The parameter of a global that changes a Dict. Upstream's schema for those names the item types.
type Changed<'a> = Of<&'a DictObj, (Any, Any)>;

pub(super) fn register() {
    def_packed("ffi.Map", |args| Map::from_views(pairs(args)?).map(Any::from));
    readers::<MapBody>([
        "ffi.MapSize",
        "ffi.MapGetItem",
        "ffi.MapCount",
        "ffi.MapGetItemOrMissing",
        "ffi.MapForwardIterFunctor",
    ]);

    def_packed("ffi.Dict", |args| {
        let dict = Dict::empty()?;
        for (key, value) in pairs(args)? {
            dict.insert(key.to_any()?, value.to_any()?)?;
        }
        Ok(dict.into())
    });
    readers::<DictBody>([
        "ffi.DictSize",
        "ffi.DictGetItem",
        "ffi.DictCount",
        "ffi.DictGetItemOrMissing",
        "ffi.DictForwardIterFunctor",
    ]);
    def("ffi.DictSetItem", |dict: Changed, key: Any, value: Any| dict.insert(key, value));
    def("ffi.DictErase", |dict: Changed, key: &Value| dict.remove(key));
    def("ffi.DictClear", |dict: Changed| dict.clear());
}

/// Defines the globals that Map and Dict both have, under these names.
fn readers<T: Body + Deref<Target = Table>>(
    [size, get, count, get_or_missing, iterate]: [&'static str; 5],
) {
    def(size, |table: &Obj<T>| table.len());
    def(get, |table: &Obj<T>, key: &Value| table.require(key));
    def(count, |table: &Obj<T>, key: &Value| table.contains(key).map(i64::from));
    def(get_or_missing, |table: &Obj<T>, key: &Value| {
        Ok(table.get(key)?.unwrap_or_else(|| invalid_object().to_owned().into()))
    });
    def(iterate, |table: &Obj<T>| iterator(table));
}

#[inline]
fn pairs<'a>(
    args: &'a [AnyView<'_>],
) -> Result<impl ExactSizeIterator<Item = (&'a Value, &'a Value)>> {
    let (pairs, []) = args.as_chunks() else {
        let count = args.len();
        return Err(Error::runtime(format!(
            "keys and values come in pairs, but {count} arguments were given"
        )));
    };
    Ok(pairs.iter().map(|[key, value]| (&**key, &**value)))
}

/// A function that gives the current key for 0 and its value for 1, and for anything else moves on
/// and says whether there is another pair. It keeps the table alive.
fn iterator<T: Body + Deref<Target = Table>>(table: &Obj<T>) -> Function {
    const END: usize = usize::MAX;
    // Relaxed: it guards no data, and a slot is checked before each use.
    let cursor = AtomicUsize::new(table.first_slot().unwrap_or(END));
    // SAFETY: only the caller who is given the iterator can reach this reference, and by the C
    // API's contract it does not iterate over a Dict while another thread changes it.
    let table = unsafe { Shared::new(table.to_owned()) };
    Function::typed("a map iterator", move |command: i64| {
        let slot = cursor.load(Ordering::Relaxed);
        if !matches!(command, 0 | 1) {
            let next = if slot == END { None } else { table.slot_after(slot) };
            cursor.store(next.unwrap_or(END), Ordering::Relaxed);
            return Ok(next.is_some().into());
        }
        let Some(pair) = table.pair_at(slot) else {
            return Err(Error::index("the iterator is past the end, or its item was removed"));
        };
        Ok::<Any, _>(if command == 0 { pair.key } else { pair.value })
    })
}
