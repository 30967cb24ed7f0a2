//! Turns the runtime's errors into exceptions, and back.
//!
//! An error that was made of an exception carries that exception as its extra context, so that it
//! comes out of a kernel, a stream or a graph as itself.

use crate::any::{Any, View, byte_array, bytes_of};
use crate::interpreter::{self, Raised, Result};
use crate::value::Value;
use crate::{hooks, opaque};
use pyo3::exceptions::{PyBaseException, PyMemoryError, PyRuntimeError};
use pyo3::prelude::*;
use std::ffi::{CStr, c_int};
use std::mem::ManuallyDrop;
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
///
/// # Safety
/// If `make` returns 0, it has written an owned value or nothing.
#[inline]
pub unsafe fn new_value(py: Python<'_>, make: impl FnOnce(*mut TVMFFIAny) -> c_int) -> Result<Any> {
    // It is not dropped after a failure, since the ABI does not say what that leaves in it.
    let mut value = ManuallyDrop::new(Any::NONE);
    check(py, make(value.as_mut_ptr()))?;
    Ok(ManuallyDrop::into_inner(value))
}

#[cold]
pub fn no_memory<E>(_: E) -> Raised {
    PyMemoryError::new_err("no memory for a list of arguments").into()
}

/// Moves the error that the runtime has raised on this thread to the interpreter.
#[cold]
pub fn raise_in_python(py: Python<'_>) -> Raised {
    let mut handle = null_mut();
    // SAFETY: the function writes NULL or a new reference.
    let error = unsafe {
        TVMFFIErrorMoveFromRaised(&mut handle);
        if handle.is_null() { Any::NONE } else { Any::from_object(handle) }
    };
    // A signal's handler raised, and that is why the kernel stopped.
    if interpreter::has_exception(py) {
        return Raised;
    }
    match to_exception(py, error.view()) {
        Ok(exception) => interpreter::raise(exception),
        Err(raised) => raised,
    }
}

fn to_exception<'py>(py: Python<'py>, error: View<'_>) -> Result<Bound<'py, PyAny>> {
    let Some(cell) = error.as_error() else {
        return Err(PyRuntimeError::new_err("the function failed, but raised no error").into());
    };
    if !cell.extra_context.is_null() {
        // SAFETY: the error keeps its context.
        let context = unsafe { View::object(cell.extra_context) };
        if let Some(exception) = opaque::object_in(py, context)
            && exception.is_instance_of::<PyBaseException>()
        {
            return Ok(exception);
        }
    }
    // SAFETY: the error keeps its texts.
    let text = |bytes| String::from_utf8_lossy(unsafe { bytes_of(bytes) });
    let [kind, message, backtrace] = [cell.kind, cell.message, cell.backtrace].map(text);
    hooks::make_exception(py, &kind, &message, &backtrace, Value::retain(error))
}

/// Moves the interpreter's exception to the runtime, and gives the status for that.
#[cold]
pub fn raise_in_runtime(py: Python<'_>, raised: Raised) -> c_int {
    let exception = interpreter::take_exception(py, raised);
    let Ok(error) = to_error(&exception) else {
        interpreter::clear_exception(py);
        interpreter::discard(exception);
        return fail(c"a Python callback raised an exception that cannot be described");
    };
    // The error keeps the exception, so dropping this reference runs no finalizer.
    drop(exception);
    // SAFETY: the handle is an Error, to which the runtime takes its own reference.
    unsafe { TVMFFIErrorSetRaised(error.view().handle()) };
    -1
}

/// Raises an error of that kind in the runtime, and gives the status for that.
#[cold]
pub fn fail_as(kind: &CStr, message: &CStr) -> c_int {
    // SAFETY: both are C strings.
    unsafe { TVMFFIErrorSetRaisedFromCStr(kind.as_ptr(), message.as_ptr()) };
    -1
}

pub fn fail(message: &CStr) -> c_int {
    fail_as(c"RuntimeError", message)
}

fn to_error(exception: &Bound<'_, PyAny>) -> Result<Any> {
    let py = exception.py();
    let texts = match hooks::describe_exception(py, exception) {
        Ok(texts) => texts,
        // At the recursion limit no Python code can run, but the exception still crosses as itself.
        Err(Raised) => {
            interpreter::clear_exception(py);
            ["RuntimeError", "a Python callback raised an exception", ""].map(Vec::from)
        }
    };
    let [kind, message, backtrace] = texts.each_ref().map(|text| byte_array(text));
    let context = opaque::create(exception)?;
    let context = context.view().handle();
    let cause = null_mut();
    // SAFETY: the texts and the context outlive the call, which writes a new reference.
    unsafe {
        new_object(py, |out| {
            TVMFFIErrorCreateWithCauseAndExtraContext(
                &kind, &message, &backtrace, cause, context, out,
            )
        })
    }
}
