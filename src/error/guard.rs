//! Catches panics on their way into C, and C++ exceptions on their way into Rust.

use super::{ALREADY_SET_KIND, Error, ErrorRef, Result, raised};
use crate::abi::TVMFFIAny;
use crate::object::heap;
use crate::value::Any;
use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// The status by which older callers say that Python already holds the exception.
const ALREADY_SET: c_int = -2;

/// Runs the body of an export or a `safe_call`: 0, or -1 with its error raised. When memory has
/// run out the body does not run.
#[inline]
pub(crate) fn guard(body: impl FnOnce() -> Result<()>) -> c_int {
    if heap::is_exhausted() {
        return raise_out_of_memory();
    }
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => 0,
        Ok(Err(error)) => error.raise(),
        Err(panic) => Error::from_panic(panic).raise(),
    }
}

#[cold]
#[inline(never)]
fn raise_out_of_memory() -> c_int {
    raised::set(ErrorRef::out_of_memory());
    -1
}

/// `guard` for a raw hook, which returns an owned value and fails by returning an Error.
#[inline]
pub(crate) fn guard_as_value(body: impl FnOnce() -> Result<Any>) -> TVMFFIAny {
    let error = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(value)) => return value.into_raw(),
        Ok(Err(error)) => error,
        Err(panic) => Error::from_panic(panic),
    };
    Any::from(error.into_object()).into_raw()
}

impl Error {
    /// Leaves the error for this thread's caller, and gives the status that says so.
    #[cold]
    #[inline(never)]
    pub(crate) fn raise(self) -> c_int {
        raised::set(self.into_object());
        -1
    }

    #[cold]
    fn from_status(status: c_int) -> Self {
        if status == ALREADY_SET {
            return Self::new(ALREADY_SET_KIND, "");
        }
        match raised::take() {
            Some(error) => error.into(),
            None => {
                Self::runtime(format!("a call failed with status {status} and raised no error"))
            }
        }
    }
}

/// The reverse of `guard`: takes the error that a caller's function raised.
#[inline]
pub(crate) fn check_status(status: c_int) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(Error::from_status(status)) }
}

unsafe extern "C" {
    /// In `cxx/exceptions.cc`: runs `body`, and turns a C++ exception into a raised error.
    fn tenon_cxx_catch(body: unsafe extern "C-unwind" fn(*mut c_void), data: *mut c_void) -> c_int;
}

/// Calls a raw hook, declared `extern "C-unwind"`, that may throw a C++ exception. `call` does
/// nothing else: in particular it must not panic.
#[inline]
pub(crate) fn catch_foreign<F: FnOnce() -> T, T>(call: F) -> Result<T> {
    struct Frame<F, T> {
        call: Option<F>,
        /// Still `None` if the call threw.
        result: Option<T>,
    }

    unsafe extern "C-unwind" fn run<F: FnOnce() -> T, T>(frame: *mut c_void) {
        // SAFETY: `frame` is the local below, which outlives this call.
        let frame = unsafe { &mut *frame.cast::<Frame<F, T>>() };
        if let Some(call) = frame.call.take() {
            frame.result = Some(call());
        }
    }

    let mut frame = Frame { call: Some(call), result: None::<T> };
    // SAFETY: `run` receives the `Frame` that it expects.
    let status = unsafe { tenon_cxx_catch(run::<F, T>, (&raw mut frame).cast()) };
    frame.result.ok_or_else(|| Error::from_status(status))
}
