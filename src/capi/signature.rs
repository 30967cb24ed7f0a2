//! Declaring what a function takes.

use super::arg::{Handle, Out, Text, return_handle, return_value};
use crate::abi::*;
use crate::value::Any;
use std::ffi::c_int;

/// Makes a function that checks each call against `signature`, and then passes it to `function`
/// with the defaults added. An example is `x: float32[m, n], out y: float32[m], eps: float = 1e-5`.
/// A bad signature is a `ValueError` that points at the word.
///
/// # Safety
/// `function` is an object, `signature` is a C string, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonFunctionDeclare(
    function: Handle<'_>,
    signature: Text<'_>,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || {
        let function = function.object::<TVMFFIFunctionCell>("function")?;
        Ok(function.declare(signature.text("signature")?, None)?.taking_any_alignment())
    })
}

/// Gives a function's signature as a string, or None if it is not declared.
///
/// # Safety
/// `function` is an object, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonFunctionGetSignature(
    function: Handle<'_>,
    out: Out<'_, TVMFFIAny>,
) -> c_int {
    return_value(out, || {
        let function = function.object::<TVMFFIFunctionCell>("function")?;
        function.signature().map_or(Ok(Any::NONE), |signature| Any::str(signature.to_string()))
    })
}
