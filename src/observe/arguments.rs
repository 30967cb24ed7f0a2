//! Passes owned values to a function in the ABI's borrowed forms. A C function that was given a
//! `DLTensor*` or a `const char*` may accept nothing else.

use crate::abi::{DLTensor, TVMFFIAny, index};
use crate::error::Result;
use crate::function::arguments;
use crate::tensor::Tensor;
use crate::value::{Any, AnyView, byte_array};
use foldhash::HashMap;
use std::ptr::null_mut;

pub(super) enum Argument<'a> {
    /// Passed as it is.
    View(AnyView<'a>),
    /// Passed as it is.
    Owned(Any),
    /// A string, passed as a `const char*`.
    RawStr(Any),
    /// Bytes, passed as a `TVMFFIByteArray*`.
    RawBytes(Any),
    /// Passed as a `DLTensor*`, whose strides may be NULL.
    Bare { tensor: Tensor, has_strides: bool },
}

/// Runs `call` with the arguments in their forms. A tensor that recurs has one address.
pub(super) fn lend<T>(
    args: &[Argument<'_>],
    call: impl FnOnce(&[AnyView<'_>]) -> Result<T>,
) -> Result<T> {
    // The structs that the values point at. With this capacity, a push never moves them.
    let mut descriptions: Vec<DLTensor> = Vec::with_capacity(args.len());
    let mut byte_arrays = Vec::with_capacity(args.len());
    let mut description_of = HashMap::default();

    let mut values = Vec::new();
    for arg in args {
        values.push(match arg {
            Argument::View(view) => view.raw(),
            Argument::Owned(value) => value.raw(),
            // An owned string always ends in a NUL.
            Argument::RawStr(text) => {
                pointer(index::RAW_STR, text.as_str().unwrap_or(b"\0").as_ptr())
            }
            Argument::RawBytes(bytes) => {
                let array = byte_array(bytes.as_bytes().unwrap_or_default());
                pointer(index::BYTE_ARRAY_PTR, byte_arrays.push_mut(array))
            }
            Argument::Bare { tensor, has_strides } => {
                let object = AnyView::from(&**tensor).payload();
                *description_of.entry(object).or_insert_with(|| {
                    // A copy, since a function may write to a description that it is given.
                    let description: *mut DLTensor =
                        descriptions.push_mut(describe(tensor, *has_strides));
                    pointer(index::DLTENSOR_PTR, description)
                })
            }
        });
    }
    // SAFETY: each value is valid, and points only at what `args` or this frame keeps.
    call(unsafe { arguments(values.as_ptr(), values.len() as i64) }?)
}

fn describe(tensor: &DLTensor, has_strides: bool) -> DLTensor {
    let strides = if has_strides { tensor.strides } else { null_mut() };
    DLTensor { strides, ..*tensor }
}

fn pointer<T>(type_index: i32, address: *const T) -> TVMFFIAny {
    TVMFFIAny { type_index, ..AnyView::from(address as i64).raw() }
}
