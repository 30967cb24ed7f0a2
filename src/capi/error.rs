//! Raising, taking and reading errors.

use super::arg::{self, Handle, In, Out, Text, return_handle, return_value};
use crate::abi::*;
use crate::error::backtrace::{self, Extent, GivenFrame};
use crate::error::{Error, ErrorBody, ErrorParts, ErrorRef, Result, guard, raised};
use crate::object::KeepAlive;
use crate::value::Any;
use std::ffi::{c_char, c_int};
use std::ptr::null_mut;

/// Takes this thread's raised error, or gives NULL if there is none. A NULL `result` discards it.
///
/// # Safety
/// `result` is writable, or NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIErrorMoveFromRaised(result: Out<'_, TVMFFIObjectHandle>) {
    let error = raised::take();
    if !result.is_null() {
        result.write(error.map_or(null_mut(), ErrorRef::into_handle));
    }
}

/// Raises `error` on this thread, with a reference of its own. Anything but an Error raises an
/// error that says so.
///
/// # Safety
/// `error` is an object, or NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIErrorSetRaised(error: Handle<'_>) {
    match error.object::<ErrorBody>("error") {
        Ok(error) => raised::set(error.to_owned().with_whole_cell()),
        Err(refusal) => raised::set(refusal.into_object()),
    }
}

/// Raises a new error on this thread, with its backtrace. A NULL `kind` is `RuntimeError`.
///
/// # Safety
/// Each argument is a C string, or NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIErrorSetRaisedFromCStr(kind: Text<'_>, message: Text<'_>) {
    raise_new(kind.optional(), message.optional().unwrap_or_default());
}

/// As `TVMFFIErrorSetRaisedFromCStr`, with the parts joined as the message. NULL parts are skipped.
///
/// # Safety
/// `message_parts` holds `num_parts` C strings or NULLs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIErrorSetRaisedFromCStrParts(
    kind: Text<'_>,
    message_parts: *mut *const c_char,
    num_parts: i32,
) {
    // SAFETY: `message_parts` holds `num_parts` C strings or NULLs, as this function requires.
    let parts = unsafe { arg::texts(message_parts, num_parts, "parts") }.unwrap_or_default();
    guard(|| {
        let mut message = Vec::new();
        for part in parts.iter().filter_map(|part| part.optional()) {
            message.try_reserve(part.len())?;
            message.extend_from_slice(part);
        }
        raise_new(kind.optional(), &message);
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
    kind: In<'_, TVMFFIByteArray>,
    message: In<'_, TVMFFIByteArray>,
    backtrace: In<'_, TVMFFIByteArray>,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || create(read_texts(kind, message, backtrace)?))
}

/// As `TVMFFIErrorCreate`. The error takes its own references to `cause_chain`, which is an Error
/// or NULL, and to `extra_context`, which is any object or NULL.
///
/// # Safety
/// As for `TVMFFIErrorCreate`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIErrorCreateWithCauseAndExtraContext(
    kind: In<'_, TVMFFIByteArray>,
    message: In<'_, TVMFFIByteArray>,
    backtrace: In<'_, TVMFFIByteArray>,
    cause_chain: Handle<'_>,
    extra_context: Handle<'_>,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || {
        let cause = cause_chain.optional_object::<ErrorBody>("cause_chain")?;
        create(ErrorParts {
            cause: cause.map(KeepAlive::from),
            context: extra_context.optional().map(KeepAlive::from),
            ..read_texts(kind, message, backtrace)?
        })
    })
}

fn read_texts<'a>(
    kind: In<'a, TVMFFIByteArray>,
    message: In<'a, TVMFFIByteArray>,
    backtrace: In<'a, TVMFFIByteArray>,
) -> Result<ErrorParts<'a>> {
    Ok(ErrorParts {
        kind: kind.bytes("kind")?,
        message: message.bytes("message")?,
        backtrace: if backtrace.is_null() { &[] } else { backtrace.bytes("backtrace")? },
        ..Default::default()
    })
}

fn create(parts: ErrorParts<'_>) -> Result<ErrorRef> {
    ErrorRef::from_parts(parts).ok_or_else(|| Error::no_memory("an error"))
}

/// Gives an error as an owned string for people, in the style of Python's tracebacks: its causes,
/// its frames, and last `Kind: message`.
///
/// # Safety
/// `error` is an object, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonErrorFormat(error: Handle<'_>, out: Out<'_, TVMFFIAny>) -> c_int {
    return_value(out, || Any::str(error.object::<ErrorBody>("error")?.report()?))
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
    filename: Text<'_>,
    lineno: c_int,
    func: Text<'_>,
    cross_ffi_boundary: c_int,
) -> *const TVMFFIByteArray {
    let given = filename.optional().zip(func.optional());
    let given = given.map(|(file, function)| GivenFrame { file, line: lineno, function });
    let extent = if cross_ffi_boundary != 0 { Extent::WholeStack } else { Extent::ToInterpreter };
    backtrace::lend(backtrace::capture(given, extent))
}
