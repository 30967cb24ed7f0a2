//! Using a library's reflected types by name.

use super::arg::{Handle, In, Out, Text, return_handle, return_value};
use crate::abi::*;
use crate::error::guard;
use crate::function::arguments;
use crate::reflect::type_named;
use std::ffi::c_int;

/// Makes an object by calling its type's constructor, `__ffi_init__`. An unknown key is a
/// `ValueError`, and a type with no constructor a `TypeError`.
///
/// # Safety
/// `type_key` is a C string, `args` holds `count` values, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonObjectCreate(
    type_key: Text<'_>,
    args: *const TVMFFIAny,
    count: i32,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || {
        let record = type_named(type_key.text("type_key")?)?;
        // SAFETY: `args` holds `count` values, as this function requires.
        record.construct(unsafe { arguments(args, count.into()) }?)
    })
}

/// Calls a method of an object's type or of its ancestors, and gives the owned result. `args` does
/// not include the object. A missing method is an `AttributeError` that lists those there are.
///
/// # Safety
/// `object` is an object, `method` is a C string, `args` holds `count` values, and `out` is
/// writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonObjectCall(
    object: Handle<'_>,
    method: Text<'_>,
    args: *const TVMFFIAny,
    count: i32,
    out: Out<'_, TVMFFIAny>,
) -> c_int {
    return_value(out, || {
        let object = object.object::<()>("object")?;
        let method = method.text("method")?;
        // SAFETY: `args` holds `count` values, as this function requires.
        object.call_method(method, unsafe { arguments(args, count.into()) }?)
    })
}

/// Gives an owned copy of a field's value. A missing field is an `AttributeError`.
///
/// # Safety
/// `object` is an object, `name` is a C string, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonObjectGetField(
    object: Handle<'_>,
    name: Text<'_>,
    out: Out<'_, TVMFFIAny>,
) -> c_int {
    return_value(out, || object.object::<()>("object")?.get_field(name.text("name")?))
}

/// Converts a value to a field's type and stores it. A missing or read-only field is an
/// `AttributeError`.
///
/// # Safety
/// `object` is an object, `name` is a C string, and `value` is a valid value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonObjectSetField(
    object: Handle<'_>,
    name: Text<'_>,
    value: In<'_, TVMFFIAny>,
) -> c_int {
    guard(|| object.object::<()>("object")?.set_field(name.text("name")?, value.value("value")?))
}

/// Gives a type's method as a Function: to call a static one, or to skip the search by name in a
/// loop. Unless the method is static, its first argument is the object.
///
/// # Safety
/// `type_key` and `name` are C strings, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonTypeGetMethod(
    type_key: Text<'_>,
    name: Text<'_>,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || {
        type_named(type_key.text("type_key")?)?.method_function(name.text("name")?)
    })
}

/// Lists what a type has, inherited members too, as a Map of `key`, `parent`, `doc`, `fields` and
/// `methods`. The last two are Arrays of Maps, each with `name`, `doc`, `metadata` (JSON text that
/// holds its signature), and `writable` or `static`.
///
/// # Safety
/// `type_key` is a C string, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonTypeDescribe(
    type_key: Text<'_>,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || type_named(type_key.text("type_key")?)?.describe())
}
