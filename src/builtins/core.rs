//! The globals about text, functions and types, and big integers as keys.
#![forbid(unsafe_code)]

use super::def;
use crate::abi::index;
use crate::container::key::{ANY_EQUAL, ANY_HASH};
use crate::container::{Array, position};
use crate::convert::{Bytes, IntoAny, Of, OwnedBytes, Str, Text};
use crate::dataclass::hash_integer;
use crate::error::{Error, Result};
use crate::function::{Function, registry};
use crate::object::{invalid_object, kwargs_object};
use crate::types;
use crate::value::{Any, Value};

pub(super) fn register() -> Result<()> {
    def("ffi.String", |text: Text| text);
    def("ffi.Bytes", |bytes: Bytes| OwnedBytes::new(bytes.0));
    def("ffi.GetInvalidObject", || invalid_object().to_owned());
    // What release 0.1.7's Python binding asks for to recognise a missing key.
    def("ffi.MapGetMissingObject", || invalid_object().to_owned());
    def("ffi.GetKwargsObject", || kwargs_object().to_owned());
    def("ffi.FunctionRemoveGlobal", |name: Str| registry::remove(name.0));
    def("ffi.FunctionListGlobalNamesFunctor", name_lister);
    def("ffi.GetGlobalFuncMetadata", |name: Str| Text::new(registry::metadata(name.0)?));
    def("ffi.GetRegisteredTypeKeys", || {
        Array::collect(types::all()?.iter().map(|record| Any::str(record.key())))
            .map(Of::<_, (Text,)>::from)
    });

    // Functions, not raw pointers: callers of every release agree on how those are called.
    let hash = |value: &Value| integer(value).map(hash_integer);
    let equal = |a: &Value, b: &Value| Ok(integer(a)?.as_int_words() == integer(b)?.as_int_words());
    ANY_HASH.set(index::BIG_INT, Function::typed("ffi.BigInt.__any_hash__", hash))?;
    ANY_EQUAL.set(index::BIG_INT, Function::typed("ffi.BigInt.__any_equal__", equal))
}

/// The argument of one of BigInt's hooks, which anyone may call.
fn integer(value: &Value) -> Result<&Value> {
    if value.as_int_words().is_none() {
        let given = value.type_key();
        return Err(Error::wrong_type(format!("Cannot convert from type `{given}` to `BigInt`")));
    }
    Ok(value)
}

/// A function that gives the number of names for -1, and otherwise the name at that index.
fn name_lister() -> Result<Function> {
    let names = registry::names()?;
    Ok(Function::typed("the global name lister", move |index: i64| match index {
        ..0 => names.len().into_any(),
        _ => Any::str(names[position(index, names.len())?]),
    }))
}
