//! Turns the runtime's errors into exceptions, and back.
//!
//! An error that was made of an exception carries that exception as its extra context, so that it
//! comes out of a kernel, a stream or a graph as itself.

use crate::any::{Any, View, byte_array, bytes_of};
use crate::hooks;
use crate::interpreter::{self, Raised, Result};
use crate::value::Value;
use pyo3::exceptions::{PyBaseException, PyMemoryError, PyRuntimeError};
use pyo3::prelude::*;
use std::ffi::c_int;
use std::ptr::null_mut;
use tenon_sys::*;

/// Checks a C function's status.
#[inline]
pub fn check(py: Python<'_>, status: c_int) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(raise_in_python(py)) }
}

/// Gives the object that a C function writes.
///
/// # Safety
/// If `make` returns 0, it has written a new reference.
#[inline]
pub unsafe fn new_object(
    py: Python<'_>,
    make: impl FnOnce(*mut TVMFFIObjectHandle) -> c_int,
) -> Result<Any> {
    let mut handle = null_mut();
    check(py, make(&mut handle))?;
    // SAFETY: `make` returned 0, so it has written a new reference.
    Ok(unsafe { Any::from_object(handle) })
}

/// Gives the value that a C function writes.
#[inline]
pub fn new_value(py: Python<'_>, make: impl FnOnce(*mut TVMFFIAny) -> c_int) -> Result<Any> {
    let mut value = Any::NONE;
    check(py, make(value.as_mut_ptr())).map(|()| value)
}

/// An object that stands for a Python object, and keeps it alive.
pub fn opaque(object: &Bound<'_, PyAny>) -> Result<Any> {
    let address = object.as_ptr().cast();
    let release = Some(interpreter::release as _);
    // SAFETY: on success the new object owns the reference that is added below.
    let opaque = unsafe {
        new_object(object.py(), |out| {
            TVMFFIObjectCreateOpaque(address, index::OPAQUE_PY_OBJECT, release, out)
        })
    }?;
    std::mem::forget(object.clone());
    Ok(opaque)
}

/// The Python object that `value` stands for, if it stands for one.
pub fn from_opaque<'py>(py: Python<'py>, value: View<'_>) -> Option<Bound<'py, PyAny>> {
    // SAFETY: an object of that type holds a reference to a Python object.
    unsafe { Bound::from_borrowed_ptr_or_opt(py, value.as_opaque()?.handle.cast()) }
}

#[cold]
pub fn no_memory<E>(_: E) -> Raised {
    PyMemoryError::new_err("no memory for a list of arguments").into()
}

/// Moves the error that the runtime has raised on this thread to the interpreter.
#[cold]
pub fn raise_in_python(py: Python<'_>) -> Raised {
    let mut handle = null_mut();
    // SAFETY: it writes NULL or a new reference.
    let error = unsafe {
        TVMFFIErrorMoveFromRaised(&mut handle);
        if handle.is_null() { Any::NONE } else { Any::from_object(handle) }
    };
    // A signal's handler raised, and that is why the kernel stopped.
    if interpreter::has_exception(py) {
        return Raised;
    }
    to_exception(py, &error).map_or(Raised, interpreter::raise)
}

fn to_exception<'py>(py: Python<'py>, error: &Any) -> Result<Bound<'py, PyAny>> {
    let cell = (error.view().as_error())
        .ok_or_else(|| PyRuntimeError::new_err("the function failed, but raised no error"))?;
    // SAFETY: the error keeps its context and its texts.
    let (context, [kind, message, backtrace]) = unsafe {
        let context = (!cell.extra_context.is_null()).then(|| View::object(cell.extra_context));
        let texts = [cell.kind, cell.message, cell.backtrace];
        (context, texts.map(|text| String::from_utf8_lossy(bytes_of(text))))
    };
    match context.and_then(|context| from_opaque(py, context)) {
        Some(exception) if exception.is_instance_of::<PyBaseException>() => Ok(exception),
        _ => hooks::make_exception(py, &kind, &message, &backtrace, Value::retain(error.view())),
    }
}

/// Moves the interpreter's exception to the runtime, and gives the status for that.
#[cold]
pub fn raise_in_runtime(py: Python<'_>, raised: Raised) -> c_int {
    let exception = interpreter::take_exception(py, raised);
    let error = to_error(&exception).inspect_err(|_| interpreter::clear_exception(py));
    interpreter::discard(exception);
    match error {
        // SAFETY: the handle is an Error, to which the runtime takes its own reference.
        Ok(error) => unsafe { TVMFFIErrorSetRaised(error.view().handle()) },
        Err(Raised) => refuse(c"a Python callback raised an exception that cannot be described"),
    }
    -1
}

pub fn refuse(message: &std::ffi::CStr) {
    // SAFETY: both are C strings.
    unsafe { TVMFFIErrorSetRaisedFromCStr(c"RuntimeError".as_ptr(), message.as_ptr()) }
}

fn to_error(exception: &Bound<'_, PyAny>) -> Result<Any> {
    let py = exception.py();
    // At the recursion limit no Python code can run, but the exception still crosses as itself.
    let texts = hooks::describe_exception(py, exception).unwrap_or_else(|Raised| {
        interpreter::clear_exception(py);
        ["RuntimeError", "a Python callback raised an exception", ""].map(Vec::from)
    });
    let [kind, message, backtrace] = texts.each_ref().map(|text| byte_array(text));
    let context = opaque(exception)?;
    let cause = null_mut();
    let context = context.view().handle();
    // SAFETY: the texts and the context outlive the call.
    unsafe {
        new_object(py, |out| {
            TVMFFIErrorCreateWithCauseAndExtraContext(
                &kind, &message, &backtrace, cause, context, out,
            )
        })
    }
}
