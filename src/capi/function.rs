//! Making, calling and naming functions.

use super::arg;
use crate::abi::*;
use crate::error::{check_status, guard};
use crate::function::Function;
use crate::function::registry::{self, Metadata};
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
    out: *mut TVMFFIObjectHandle,
) -> c_int {
    guard(|| {
        let call = safe_call.ok_or_else(|| arg::null("safe_call"))?;
        // SAFETY: by the contract above.
        unsafe {
            arg::out(out, "out")?
                .write(Function::from_foreign(context, call, deleter).into_handle())
        };
        Ok(())
    })
}

/// Calls a function. It borrows the arguments; on success the caller owns `*result`.
///
/// # Safety
/// `func` is an object, or NULL. `args` holds `num_args` valid values. `*result` is writable, and
/// has been set to None, since a function that returns nothing may leave it alone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIFunctionCall(
    func: TVMFFIObjectHandle,
    args: *mut TVMFFIAny,
    num_args: i32,
    result: *mut TVMFFIAny,
) -> c_int {
    // SAFETY: by the contract above.
    let function =
        unsafe { Object::from_borrowed(func) }.and_then(Object::downcast::<TVMFFIFunctionCell>);
    match function.and_then(|function| function.safe_call) {
        // SAFETY: this is the packed calling convention, and the callee has its own guard.
        Some(call) if num_args > 0 && !args.is_null() && !result.is_null() => unsafe {
            call(func, args, num_args, result)
        },
        // SAFETY: by the contract above.
        _ => unsafe { call_or_refuse(func, args, num_args, result) },
    }
}

/// The rest of `TVMFFIFunctionCall`: a call with no arguments, or one that is wrong. It cannot
/// unwind, so that function needs no frame of its own.
///
/// # Safety
/// As for that function.
#[cold]
#[inline(never)]
unsafe extern "C" fn call_or_refuse(
    func: TVMFFIObjectHandle,
    args: *mut TVMFFIAny,
    count: i32,
    result: *mut TVMFFIAny,
) -> c_int {
    // SAFETY: by the caller's promise.
    let checked = || unsafe {
        let function = arg::object::<TVMFFIFunctionCell>(func, "func")?;
        crate::function::arguments(args, count.into())?;
        arg::out(result, "result")?;
        function.safe_call.ok_or_else(|| arg::null("safe_call"))
    };
    match checked() {
        // SAFETY: this is the packed calling convention, and the callee has its own guard.
        Ok(call) => unsafe { call(func, args, count, result) },
        Err(error) => error.raise(),
    }
}

/// Calls a function, and returns its error instead of raising it: on -1, `*result` owns the Error.
/// For languages, such as Go, whose code may be on another thread by the time it could ask.
///
/// # Safety
/// As for `TVMFFIFunctionCall`, but `*result` need not be set beforehand.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonFunctionTryCall(
    function: TVMFFIObjectHandle,
    args: *const TVMFFIAny,
    count: i32,
    result: *mut TVMFFIAny,
) -> c_int {
    if result.is_null() {
        return arg::null("result").raise();
    }
    // SAFETY: by the contract above.
    unsafe {
        result.write(Any::NONE.into_raw());
        let Err(error) = check_status(TVMFFIFunctionCall(function, args.cast_mut(), count, result))
        else {
            return 0;
        };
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
    function: TVMFFIObjectHandle,
    out: *mut TVMFFIAny,
) -> c_int {
    // SAFETY: by the contract above.
    unsafe {
        arg::return_value(out, || {
            let function = arg::object::<TVMFFIFunctionCell>(function, "function")?;
            function.name().map_or(Ok(Any::NONE), Any::str)
        })
    }
}

/// Looks up a global function. An unknown name gives NULL, and is no error.
///
/// # Safety
/// `name` is a readable byte array, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIFunctionGetGlobal(
    name: *const TVMFFIByteArray,
    out: *mut TVMFFIObjectHandle,
) -> c_int {
    guard(|| {
        // SAFETY: by the contract above.
        let (name, out) = unsafe { (arg::bytes(name, "name")?, arg::out(out, "out")?) };
        out.write(registry::get_watched(name).map_or(null_mut(), Function::into_handle));
        Ok(())
    })
}

/// Registers a global function, with a reference of its own. A name that is taken is a
/// `RuntimeError`, unless `allow_override` is set.
///
/// # Safety
/// `name` is a readable byte array, and `f` is an object.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIFunctionSetGlobal(
    name: *const TVMFFIByteArray,
    f: TVMFFIObjectHandle,
    allow_override: c_int,
) -> c_int {
    guard(|| {
        // SAFETY: by the contract above.
        let (name, function) =
            unsafe { (arg::name(name, "name")?, arg::object::<TVMFFIFunctionCell>(f, "f")?) };
        registry::set(name, function.to_owned(), Metadata::Empty, allow_override != 0)
    })
}

/// As `TVMFFIFunctionSetGlobal`, and keeps the metadata for `ffi.GetGlobalFuncMetadata`.
///
/// # Safety
/// `method_info` and what it points at are readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIFunctionSetGlobalFromMethodInfo(
    method_info: *const TVMFFIMethodInfo,
    allow_override: c_int,
) -> c_int {
    guard(|| {
        // SAFETY: by the contract above.
        let (name, metadata, function) = unsafe {
            let info = arg::input(method_info, "method_info")?;
            let name = arg::name(&info.name, "name")?;
            (name, arg::name(&info.metadata, "metadata")?, Value::from_raw(&info.method))
        };
        registry::set(
            name,
            function.cast::<Function>()?,
            Metadata::Given(metadata.into()),
            allow_override != 0,
        )
    })
}
