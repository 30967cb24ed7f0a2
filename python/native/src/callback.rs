//! Lets a kernel call a Python callable, from any thread.

use crate::any::{Any, View, slice_of};
use crate::arguments::{Converter, Purpose};
use crate::arrays::lent;
use crate::error::{self, new_object};
use crate::interpreter::{self, Result};
use crate::temporaries::Temporaries;
use crate::thread::Thread;
use crate::{results, stack};
use pyo3::exceptions::PyRecursionError;
use pyo3::prelude::*;
use smallvec::SmallVec;
use std::ffi::{c_int, c_void};
use tenon_sys::*;

/// Stack for one more callback, the kernel that it may call, and raising an exception through both.
const STACK_ROOM: usize = 96 << 10;

pub fn create(callable: &Bound<'_, PyAny>) -> Result<Any> {
    let context = callable.as_ptr().cast();
    let release = Some(interpreter::release as _);
    // SAFETY: on success the function owns the reference that is added below.
    let function = unsafe {
        new_object(callable.py(), |out| {
            TVMFFIFunctionCreate(context, Some(safe_call), release, out)
        })
    }?;
    std::mem::forget(callable.clone());
    Ok(function)
}

unsafe extern "C" fn safe_call(
    callable: *mut c_void,
    args: *const TVMFFIAny,
    count: i32,
    result: *mut TVMFFIAny,
) -> c_int {
    // SAFETY: the ABI passes `create`'s context, `count` live values and room for the result.
    let status = interpreter::attach(|py| unsafe {
        // The kernel went on, although a signal's handler had raised.
        if interpreter::has_exception(py) {
            return error::fail_as(c"EnvErrorAlreadySet", c"");
        }
        let callable = Borrowed::from_ptr(py, callable.cast());
        let args = slice_of(args.cast(), count.max(0) as usize);
        match interpreter::catch_panic(|| run(&callable, args)) {
            Ok(value) => {
                result.write(*value.leak().as_ptr());
                0
            }
            Err(raised) => error::raise_in_runtime(py, raised),
        }
    });
    status.unwrap_or_else(|| {
        error::fail(c"a Python callback was called after its interpreter had shut down")
    })
}

#[inline]
fn to_python<'py>(py: Python<'py>, arg: View<'_>) -> Result<Bound<'py, PyAny>> {
    if let Some(scalar) = results::scalar(py, arg) {
        return scalar;
    }
    // The callback may give the argument's own array other memory.
    lent::hold_storage(py, arg);
    results::convert(py, Any::from_argument(py, arg)?)
}

#[inline]
fn run(callable: &Bound<'_, PyAny>, args: &[View<'_>]) -> Result<Any> {
    let py = callable.py();
    let mut objects = SmallVec::<[_; 8]>::new();
    objects.try_reserve_exact(args.len()).map_err(error::no_memory)?;
    for &arg in args {
        objects.push(to_python(py, arg)?);
    }
    Thread::with(|thread| {
        let returned = call_nested(thread, callable, &objects)?;
        let result = {
            let temporaries = Temporaries::new(py, thread);
            let mut converter = Converter::new(&temporaries, Purpose::Result, None);
            converter.convert(&returned).map(Any::retain)
        };
        interpreter::discard(returned);
        result
    })
}

/// Checks the stack first, since Python's recursion limit does not count native frames.
#[inline]
fn call_nested<'py>(
    thread: &Thread,
    callable: &Bound<'py, PyAny>,
    args: &[Bound<'py, PyAny>],
) -> Result<Bound<'py, PyAny>> {
    let depth = thread.callback_depth.get();
    if stack::is_nearly_full(depth, STACK_ROOM) {
        let message = "callbacks are nested too deep for this thread's stack";
        return Err(PyRecursionError::new_err(message).into());
    }
    thread.callback_depth.set(depth + 1);
    let returned = interpreter::call(callable, args);
    thread.callback_depth.set(depth);
    returned
}
