//! Owned values, text, big integers and dtypes.

use super::arg::{In, Out, return_plain, return_value};
use crate::abi::*;
use crate::dtype;
use crate::error::Error;
use crate::value::{Any, byte_array};
use std::ffi::c_int;

/// Makes an owned value of a borrowed one: an object gains a reference, raw text is copied, and an
/// rvalue reference is taken. A `DLTensor*` stays a bare pointer.
///
/// # Safety
/// `any_view` is a valid value, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIAnyViewToOwnedAny(
    any_view: In<'_, TVMFFIAny>,
    out: Out<'_, TVMFFIAny>,
) -> c_int {
    return_value(out, || any_view.value("any_view")?.to_any())
}

/// Releases an owned value, such as a call's result, and leaves None in its place.
///
/// # Safety
/// `value` is a value that the caller owns, or NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonAnyRelease(value: *mut TVMFFIAny) {
    if !value.is_null() {
        // SAFETY: `value` is not NULL, so it is a value that the caller owns and gives up.
        drop(unsafe { Any::from_owned(value.replace(Any::NONE.into_raw())) });
    }
}

/// Copies bytes into an owned string: a `kTVMFFISmallStr` up to 7 bytes, else a `kTVMFFIStr`.
///
/// # Safety
/// `input` is a readable byte array, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIStringFromByteArray(
    input: In<'_, TVMFFIByteArray>,
    out: Out<'_, TVMFFIAny>,
) -> c_int {
    return_value(out, || Any::str(input.bytes("input")?))
}

/// Copies bytes into an owned value: a `kTVMFFISmallBytes` up to 7 bytes, else a `kTVMFFIBytes`.
///
/// # Safety
/// `input` is a readable byte array, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIBytesFromByteArray(
    input: In<'_, TVMFFIByteArray>,
    out: Out<'_, TVMFFIAny>,
) -> c_int {
    return_value(out, || Any::bytes(input.bytes("input")?))
}

/// Makes an integer of 64-bit two's-complement words, the lowest first. The result is a
/// `kTVMFFIInt` if it fits one, else a `kTVMFFIBigInt`.
///
/// # Safety
/// `input` is a readable byte array, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIBigIntFromByteArray(
    input: In<'_, TVMFFIByteArray>,
    out: Out<'_, TVMFFIAny>,
) -> c_int {
    return_value(out, || {
        let bytes = input.bytes("input")?;
        let (words, []) = bytes.as_chunks() else {
            let size = bytes.len();
            return Err(Error::value(format!("a BigInt is whole 64-bit words, not {size} bytes")));
        };
        Any::from_int_words(words).ok_or_else(|| Error::no_memory("a BigInt"))
    })
}

/// Lends the words of an int or a BigInt for as long as `*value` is unchanged. Anything else gives
/// NULL data and size 0.
///
/// # Safety
/// `value` is a valid value, or NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIBigIntGetContentByteArray(
    value: In<'_, TVMFFIAny>,
) -> TVMFFIByteArray {
    match value.value("value").ok().and_then(|value| value.as_int_words()) {
        Some(words) => byte_array(words.as_flattened()),
        None => TVMFFIByteArray { data: std::ptr::null(), size: 0 },
    }
}

/// Reads a dtype's name, such as `float32`, `bf16` or `int8x4`. Bad text is a `ValueError`.
///
/// # Safety
/// `text` is a readable byte array, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIDataTypeFromString(
    text: In<'_, TVMFFIByteArray>,
    out: Out<'_, DLDataType>,
) -> c_int {
    return_plain(out, || dtype::parse(text.bytes("text")?))
}

/// Gives a dtype's name as an owned string.
///
/// # Safety
/// `dtype` is readable, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIDataTypeToString(
    dtype: In<'_, DLDataType>,
    out: Out<'_, TVMFFIAny>,
) -> c_int {
    return_value(out, || dtype::name(*dtype.get("dtype")?))
}
