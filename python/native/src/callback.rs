//! Lets a kernel call a Python callable, from any thread.

use crate::any::{Any, View};
use crate::arguments::{Arguments, Purpose};
use crate::arrays::lent;
use crate::error::{self, new_object, new_value};
use crate::interpreter::{self, Result};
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
        new_object(callable.py(), |out| TVMFFIFunctionCreate(context, Some(enter), release, out))
    }?;
    std::mem::forget(callable.clone());
    Ok(function)
}

unsafe extern "C" fn enter(
    callable: *mut c_void,
    args: *const TVMFFIAny,
    count: i32,
    result: *mut TVMFFIAny,
) -> c_int {
    // SAFETY: the ABI passes `create`'s context, `count` live values and room for the result.
    let status = interpreter::attach(|py| unsafe {
        // The kernel went on, although a signal's handler had raised.
        if interpreter::has_exception(py) {
            TVMFFIErrorSetRaisedFromCStr(c"EnvErrorAlreadySet".as_ptr(), c"".as_ptr());
            return -1;
        }
        let callable = Borrowed::from_ptr(py, callable.cast());
        let args = match count {
            1.. => std::slice::from_raw_parts(args.cast(), count as usize),
            _ => &[],
        };
        match interpreter::catch_panic(|| run(&callable, args)) {
            Ok(value) => {
                result.write(*value.leak().as_ptr());
                0
            }
            Err(raised) => error::raise_in_runtime(py, raised),
        }
    });
    status.unwrap_or_else(|| {
        error::refuse(c"a Python callback was called after its interpreter had shut down");
        -1
    })
}

#[inline]
fn run(callable: &Bound<'_, PyAny>, args: &[View<'_>]) -> Result<Any> {
    let py = callable.py();
    let mut objects = SmallVec::<[_; 8]>::new();
    objects.try_reserve_exact(args.len()).map_err(error::no_memory)?;
    for arg in args {
        objects.push(results::scalar(py, *arg).unwrap_or_else(|| {
            // The callback may give the argument's own array other memory.
            lent::hold_storage(py, *arg);
            // SAFETY: the argument is alive. This also copies a raw string.
            let owned = new_value(py, |out| unsafe { TVMFFIAnyViewToOwnedAny(arg.as_ptr(), out) });
            results::convert(py, owned?)
        })?);
    }
    Thread::with(|thread| {
        // Python's recursion limit does not allow for the frames of kernels and of Tenon.
        let depth = thread.callback_depth.get();
        if stack::is_nearly_full(depth, STACK_ROOM) {
            let message = "callbacks are nested too deep for this thread's stack";
            return Err(PyRecursionError::new_err(message).into());
        }
        thread.callback_depth.set(depth + 1);
        let returned = interpreter::call(callable, &objects);
        thread.callback_depth.set(depth);
        let returned = returned?;
        let mut arguments = Arguments::new(py, thread, Purpose::Result, None);
        // SAFETY: the view is retained at once.
        let result = unsafe { arguments.convert(&returned) }.map(Any::retain);
        drop(arguments);
        interpreter::discard(returned);
        result
    })
}
