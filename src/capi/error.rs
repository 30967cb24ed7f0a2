//! Raising, taking and reading errors.

use super::arg::{self, return_value};
use crate::abi::*;
use crate::error::backtrace::{self, GivenFrame};
use crate::error::{Error, ErrorBody, ErrorRef, Result, guard, raised};
use crate::object::Object;
use crate::value::Any;
use std::ffi::{c_char, c_int};
use std::ptr::null_mut;

/// Takes this thread's raised error, or gives NULL if there is none. A NULL `result` discards it.
///
/// # Safety
/// `result` is writable, or NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIErrorMoveFromRaised(result: *mut TVMFFIObjectHandle) {
    let error = raised::take();
    if !result.is_null() {
        // SAFETY: by the contract above.
        unsafe { result.write(error.map_or(null_mut(), ErrorRef::into_handle)) };
    }
}

/// Raises `error` on this thread, with a reference of its own. Anything but an Error raises an
/// error that says so.
///
/// # Safety
/// `error` is an object, or NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIErrorSetRaised(error: TVMFFIObjectHandle) {
    // SAFETY: by the contract above.
    match unsafe { arg::object::<ErrorBody>(error, "error") } {
        Ok(error) => raised::set(error.to_owned().with_whole_cell()),
        Err(refusal) => raised::set(refusal.into_object()),
    }
}

/// Raises a new error on this thread, with its backtrace. A NULL `kind` is `RuntimeError`.
///
/// # Safety
/// Each argument is a C string, or NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIErrorSetRaisedFromCStr(kind: *const c_char, message: *const c_char) {
    // SAFETY: by the contract above.
    let (kind, message) = unsafe { (arg::optional_text(kind), arg::optional_text(message)) };
    raise_new(kind, message.unwrap_or_default());
}

/// As `TVMFFIErrorSetRaisedFromCStr`, with the parts joined as the message. NULL parts are skipped.
///
/// # Safety
/// `message_parts` holds `num_parts` C strings or NULLs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIErrorSetRaisedFromCStrParts(
    kind: *const c_char,
    message_parts: *mut *const c_char,
    num_parts: i32,
) {
    let count = if message_parts.is_null() { 0 } else { num_parts.max(0) as usize };
    // SAFETY: by the contract above.
    let (kind, parts) = unsafe {
        (
            arg::optional_text(kind),
            (0..count).filter_map(|at| arg::optional_text(*message_parts.add(at))),
        )
    };
    guard(|| {
        let mut message = Vec::new();
        for part in parts {
            message.try_reserve(part.len())?;
            message.extend_from_slice(part);
        }
        raise_new(kind, &message);
        Ok(())
    });
}

#[inline(always)]
fn raise_new(kind: Option<&[u8]>, message: &[u8]) {
    raised::set(ErrorRef::traced(kind.unwrap_or(b"RuntimeError"), message));
}

/// Makes an error without raising it. `backtrace` may be NULL.
///
/// # Safety
/// The byte arrays are readable, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIErrorCreate(
    kind: *const TVMFFIByteArray,
    message: *const TVMFFIByteArray,
    backtrace: *const TVMFFIByteArray,
    out: *mut TVMFFIObjectHandle,
) -> c_int {
    // SAFETY: by the contract above.
    unsafe { create([kind, message, backtrace], [null_mut(); 2], out) }
}

/// As `TVMFFIErrorCreate`. The error takes its own references to `cause_chain`, which is an Error
/// or NULL, and to `extra_context`, which is any object or NULL.
///
/// # Safety
/// As for `TVMFFIErrorCreate`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIErrorCreateWithCauseAndExtraContext(
    kind: *const TVMFFIByteArray,
    message: *const TVMFFIByteArray,
    backtrace: *const TVMFFIByteArray,
    cause_chain: TVMFFIObjectHandle,
    extra_context: TVMFFIObjectHandle,
    out: *mut TVMFFIObjectHandle,
) -> c_int {
    // SAFETY: by the contract above.
    unsafe { create([kind, message, backtrace], [cause_chain, extra_context], out) }
}

/// # Safety
/// As for `TVMFFIErrorCreateWithCauseAndExtraContext`.
unsafe fn create(
    [kind, message, backtrace]: [*const TVMFFIByteArray; 3],
    [cause, context]: [TVMFFIObjectHandle; 2],
    out: *mut TVMFFIObjectHandle,
) -> c_int {
    // SAFETY: by the caller's promise.
    guard(|| unsafe {
        let backtrace =
            (!backtrace.is_null()).then(|| arg::bytes(backtrace, "backtrace")).transpose()?;
        let texts = [
            arg::bytes(kind, "kind")?,
            arg::bytes(message, "message")?,
            backtrace.unwrap_or_default(),
        ];
        let cause: Result<_> =
            (!cause.is_null()).then(|| arg::object::<ErrorBody>(cause, "cause_chain")).transpose();
        let links = [cause?.map(|cause| cause.as_object()), Object::from_borrowed(context)];
        let out = arg::out(out, "out")?;
        out.write(
            ErrorRef::create(texts, links)
                .ok_or_else(|| Error::no_memory("an error"))?
                .into_handle(),
        );
        Ok(())
    })
}

/// Gives an error as an owned string for people, in the style of Python's tracebacks: its causes,
/// its frames, and last `Kind: message`.
///
/// # Safety
/// `error` is an object, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonErrorFormat(error: TVMFFIObjectHandle, out: *mut TVMFFIAny) -> c_int {
    // SAFETY: by the contract above.
    unsafe { return_value(out, || Any::str(arg::object::<ErrorBody>(error, "error")?.report()?)) }
}

/// Gives this thread's frames, innermost first, in a buffer that lasts until the thread's next
/// call of this function. Never NULL.
///
/// If `filename` and `func` are given they describe the caller's own frame. The trace has at most
/// `TVM_TRACEBACK_LIMIT` frames (512 by default), and ends where Python's interpreter begins unless
/// `cross_ffi_boundary` is set.
///
/// # Safety
/// `filename` and `func` are C strings, or NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIBacktrace(
    filename: *const c_char,
    lineno: c_int,
    func: *const c_char,
    cross_ffi_boundary: c_int,
) -> *const TVMFFIByteArray {
    // SAFETY: by the contract above.
    let given = unsafe { arg::optional_text(filename).zip(arg::optional_text(func)) };
    let given = given.map(|(file, function)| GivenFrame { file, line: lineno, function });
    backtrace::lend(backtrace::capture(given, cross_ffi_boundary != 0))
}
