//! Making, calling and naming functions.

use super::arg::{self, Handle, In, Out, return_handle, return_plain, return_value};
use crate::abi::*;
use crate::error::{Error, bounded, check_status, guard};
use crate::function::registry::{self, Metadata};
use crate::function::{Function, arguments};
use crate::object::Object;
use crate::value::{Any, Value};
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

/// Makes a function that calls `safe_call` with `context` as its first argument.
///
/// `deleter(context)` runs when the function is destroyed, and never if this fails. If both
/// are NULL, `safe_call` receives the function itself in place of `context`.
///
/// # Safety
/// Any thread may call `safe_call` and `deleter`; the latter may be NULL. `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIFunctionCreate(
    context: *mut c_void,
    safe_call: TVMFFISafeCallType,
    deleter: Option<unsafe extern "C" fn(context: *mut c_void)>,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || {
        let call = safe_call.ok_or_else(|| arg::null("safe_call"))?;
        // SAFETY: `call` is a packed function, and any thread may call it and `deleter`.
        Ok(unsafe { Function::from_foreign(context, call, deleter) })
    })
}

/// Calls a function. It borrows the arguments; on success the caller owns `*result`.
///
/// # Safety
/// `func` is an object, or NULL. `args` holds `num_args` valid values. `*result` is writable, and
/// has been set to None, since a function that returns nothing may leave it alone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIFunctionCall(
    func: Handle<'_>,
    args: *mut TVMFFIAny,
    num_args: i32,
    result: *mut TVMFFIAny,
) -> c_int {
    let function = func.optional().and_then(Object::downcast::<TVMFFIFunctionCell>);
    match function.and_then(|function| function.safe_call) {
        // SAFETY: this is the packed calling convention, and the callee has its own guard.
        Some(call) if num_args > 0 && !args.is_null() && !result.is_null() => unsafe {
            call(func.raw(), args, num_args, result)
        },
        // SAFETY: `call_or_refuse` requires what this function does.
        _ => unsafe { call_or_refuse(func, args, num_args, result) },
    }
}

/// The slow path of `TVMFFIFunctionCall`: a call with no arguments, or one that is wrong. It is
/// `extern "C"` and so cannot unwind, which lets that function end in a jump either way.
///
/// # Safety
/// As for that function.
#[cold]
#[inline(never)]
unsafe extern "C" fn call_or_refuse(
    func: Handle<'_>,
    args: *mut TVMFFIAny,
    count: i32,
    result: *mut TVMFFIAny,
) -> c_int {
    let call = || {
        let function = func.object::<TVMFFIFunctionCell>("func")?;
        // SAFETY: `args` holds `count` values, as `TVMFFIFunctionCall` requires.
        unsafe { arguments(args, count.into()) }?;
        if result.is_null() {
            return Err(arg::null("result"));
        }
        let call = function.safe_call.ok_or_else(|| arg::null("safe_call"))?;
        // SAFETY: this is the packed calling convention, and the callee has its own guard.
        Ok(unsafe { call(func.raw(), args, count, result) })
    };
    call().unwrap_or_else(Error::raise)
}

/// Calls a function, and returns its error instead of raising it: on -1, `*result` owns the Error.
/// For languages, such as Go, whose code may be on another thread by the time it could ask.
///
/// # Safety
/// As for `TVMFFIFunctionCall`, but `*result` need not be set beforehand.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonFunctionTryCall(
    function: Handle<'_>,
    args: *const TVMFFIAny,
    count: i32,
    result: *mut TVMFFIAny,
) -> c_int {
    if result.is_null() {
        return arg::null("result").raise();
    }
    // SAFETY: `result` is writable, and the rest is what `TVMFFIFunctionCall` requires.
    unsafe {
        result.write(Any::NONE.into_raw());
        let status = TVMFFIFunctionCall(function, args.cast_mut(), count, result);
        let Err(error) = check_status(status) else { return 0 };
        result.write(Any::from(error.into_object()).into_raw());
    }
    -1
}

/// Gives a function's name as a string, or None if it has none. A library's function has the name
/// that it was found by, a global the one that it is registered under, and a method `Type.method`.
/// The last two take a search.
///
/// # Safety
/// `function` is an object, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonFunctionGetName(
    function: Handle<'_>,
    out: Out<'_, TVMFFIAny>,
) -> c_int {
    return_value(out, || {
        let function = function.object::<TVMFFIFunctionCell>("function")?;
        function.name().map_or(Ok(Any::NONE), Any::str)
    })
}

/// Looks up a global function. An unknown name gives NULL, and is no error.
///
/// # Safety
/// `name` is a readable byte array, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIFunctionGetGlobal(
    name: In<'_, TVMFFIByteArray>,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_plain(out, || {
        let function = registry::get_watched(name.bytes("name")?);
        Ok(function.map_or(null_mut(), Function::into_handle))
    })
}

/// Registers a global function, with a reference of its own. A name that is taken is a
/// `RuntimeError`, unless `allow_override` is set.
///
/// # Safety
/// `name` is a readable byte array, and `f` is an object.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIFunctionSetGlobal(
    name: In<'_, TVMFFIByteArray>,
    f: Handle<'_>,
    allow_override: c_int,
) -> c_int {
    guard(|| {
        let name = name.name("name")?;
        let function = f.object::<TVMFFIFunctionCell>("f")?;
        registry::set(name, function.to_owned(), Metadata::Empty, allow_override != 0)
    })
}

/// As `TVMFFIFunctionSetGlobal`, and keeps the metadata for `ffi.GetGlobalFuncMetadata`.
///
/// # Safety
/// `method_info` and what it points at are readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIFunctionSetGlobalFromMethodInfo(
    method_info: In<'_, TVMFFIMethodInfo>,
    allow_override: c_int,
) -> c_int {
    guard(|| {
        let info = method_info.get("method_info")?;
        // SAFETY: the name is readable, as this function requires.
        let name = unsafe { arg::bytes(&info.name, "name") }?;
        // SAFETY: the metadata is readable, as this function requires.
        let metadata = unsafe { arg::bytes(&info.metadata, "metadata") }?;
        // SAFETY: the method is a valid value, as this function requires.
        let function = unsafe { Value::from_raw(&info.method) };
        let name = bounded(name, "`name`")?;
        let metadata = bounded(metadata, "`metadata`")?;
        let metadata = Metadata::Given(metadata.into());
        registry::set(name, function.cast::<Function>()?, metadata, allow_override != 0)
    })
}
