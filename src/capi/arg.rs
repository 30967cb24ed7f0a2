//! Turns C's pointers into references, or into errors that name the parameter.

use crate::abi::{DLTensor, TVMFFIAny, TVMFFIByteArray, TVMFFIObjectHandle};
use crate::error::{Error, Result, bounded, guard};
use crate::object::{Body, Obj, Object, Ref};
use crate::tensor::Layout;
use crate::types;
use crate::value::{Any, Value, bytes_of};
use std::ffi::{CStr, c_char, c_int};
use std::mem::MaybeUninit;

#[cold]
pub(super) fn null(name: &str) -> Error {
    Error::value(format!("`{name}` is NULL"))
}

/// # Safety
/// `pointer` is NULL, or readable for `'a`.
#[inline]
pub(super) unsafe fn input<'a, T>(pointer: *const T, name: &str) -> Result<&'a T> {
    // SAFETY: by the caller's promise.
    unsafe { pointer.as_ref() }.ok_or_else(|| null(name))
}

/// # Safety
/// `pointer` is NULL, or writable for `'a`.
#[inline]
pub(super) unsafe fn out<'a, T>(pointer: *mut T, name: &str) -> Result<&'a mut MaybeUninit<T>> {
    // SAFETY: by the caller's promise.
    unsafe { pointer.cast::<MaybeUninit<T>>().as_mut() }.ok_or_else(|| null(name))
}

/// # Safety
/// `array` is NULL, or it and its bytes are readable for `'a`.
#[inline]
pub(super) unsafe fn bytes<'a>(array: *const TVMFFIByteArray, name: &str) -> Result<&'a [u8]> {
    #[cold]
    fn unreadable(name: &str, size: usize) -> Error {
        Error::value(format!("`{name}` has NULL data, or an impossible size ({size})"))
    }
    // SAFETY: by the caller's promise.
    unsafe {
        let array = input(array, name)?;
        bytes_of(array).ok_or_else(|| unreadable(name, array.size))
    }
}

/// # Safety
/// `text` is NULL, or a C string for `'a`.
#[inline]
pub(super) unsafe fn optional_text<'a>(text: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: by the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes())
}

/// A name or other text that Tenon will keep a copy of.
///
/// # Safety
/// As for `bytes`.
pub(super) unsafe fn name<'a>(array: *const TVMFFIByteArray, name: &str) -> Result<&'a [u8]> {
    // SAFETY: by the caller's promise.
    bounded(unsafe { bytes(array, name) }?, format_args!("`{name}`"))
}

/// A name or a path.
///
/// # Safety
/// As for `optional_text`.
pub(super) unsafe fn text<'a>(text: *const c_char, name: &str) -> Result<&'a [u8]> {
    // SAFETY: by the caller's promise.
    bounded(unsafe { optional_text(text) }.ok_or_else(|| null(name))?, format_args!("`{name}`"))
}

/// # Safety
/// `value` is NULL, or a valid value for `'a`.
#[inline]
pub(super) unsafe fn value<'a>(value: *const TVMFFIAny, name: &str) -> Result<&'a Value> {
    // SAFETY: by the caller's promise.
    unsafe { Ok(Value::from_raw(input(value, name)?)) }
}

/// # Safety
/// `tensor` is NULL, or it and its arrays are readable for `'a`.
#[inline]
pub(super) unsafe fn layout<'a>(tensor: *const DLTensor, name: &str) -> Result<Layout<'a>> {
    // SAFETY: by the caller's promise.
    unsafe { Layout::new(input(tensor, name)?) }
}

/// # Safety
/// `handle` is NULL, or an object of any type for `'a`.
#[inline]
pub(super) unsafe fn object<'a, T: Body>(
    handle: TVMFFIObjectHandle,
    name: &str,
) -> Result<&'a Obj<T>> {
    // SAFETY: by the caller's promise.
    let object = unsafe { Object::from_borrowed(handle) }.ok_or_else(|| null(name))?;
    object.downcast().ok_or_else(|| wrong_object(name, T::KEY, object))
}

#[cold]
pub(super) fn wrong_object(name: &str, expected: &str, given: &Object) -> Error {
    let given = types::key_of(given.type_index());
    Error::wrong_type(format!("`{name}` must be {expected}, but is {given}"))
}

/// Writes what `make` gives. `out` may be one of its inputs, so it is borrowed only afterwards.
///
/// # Safety
/// `out` is writable, or NULL.
#[inline]
pub(super) unsafe fn return_value(
    out: *mut TVMFFIAny,
    make: impl FnOnce() -> Result<Any>,
) -> c_int {
    guard(|| {
        if out.is_null() {
            return Err(null("out"));
        }
        // SAFETY: by the caller's promise.
        unsafe { out.write(make()?.into_raw()) };
        Ok(())
    })
}

/// Writes the handle of what `make` gives. `make` does not run if there is nowhere to write.
///
/// # Safety
/// `out` is writable, or NULL.
#[inline]
pub(super) unsafe fn return_handle<T>(
    out: *mut TVMFFIObjectHandle,
    make: impl FnOnce() -> Result<Ref<T>>,
) -> c_int {
    guard(|| {
        // SAFETY: by the caller's promise.
        unsafe { self::out(out, "out") }?.write(make()?.into_handle());
        Ok(())
    })
}
