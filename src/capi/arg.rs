//! The types of the exports' pointer parameters, which turn into references or into errors that
//! name the parameter.
//!
//! Each is a C pointer with a private field and no constructor, so only a C caller can supply one.
//! By the export's contract it is NULL or valid until the call returns, which makes its methods
//! safe. `scripts/headers` declares each as the plain pointer.

use crate::abi::{DLTensor, TVMFFIAny, TVMFFIByteArray, TVMFFIObjectHandle};
use crate::error::{Error, Result, bounded, guard};
use crate::object::{Body, Obj, Object, Ref};
use crate::os;
use crate::tensor::{Layout, MAX_DIMENSIONS};
use crate::types;
use crate::value::{Any, Value, bytes_of};
use std::ffi::{CStr, c_char, c_int};
use std::marker::PhantomData;

/// A `const T *`. Whatever the `T` points at is readable too. It is no reference, since the call
/// may overwrite it through an `Out`.
#[repr(transparent)]
pub struct In<'a, T>(*const T, PhantomData<&'a T>);

/// A `T *` that receives a result. It may point at one of the call's inputs, so it is only ever
/// written, and after they have been read.
#[repr(transparent)]
pub struct Out<'a, T>(*mut T, PhantomData<&'a mut T>);

/// A borrowed `TVMFFIObjectHandle`, to an object of any type.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Handle<'a>(TVMFFIObjectHandle, PhantomData<&'a ()>);

/// A `const char *` to a C string.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text<'a>(*const c_char, PhantomData<&'a CStr>);

#[cold]
pub(super) fn null(name: &str) -> Error {
    Error::value(format!("`{name}` is NULL"))
}

#[cold]
pub(super) fn wrong_object(name: &str, expected: &str, given: &Object) -> Error {
    let given = types::key_of(given.type_index());
    Error::wrong_type(format!("`{name}` must be {expected}, but is {given}"))
}

/// # Safety
/// The array's data is NULL, or readable for `'a`.
#[inline]
pub(super) unsafe fn bytes<'a>(array: &TVMFFIByteArray, name: &str) -> Result<&'a [u8]> {
    #[cold]
    fn unreadable(name: &str, size: usize) -> Error {
        Error::value(format!("`{name}` has NULL data, or an impossible size ({size})"))
    }
    // SAFETY: the array's data is NULL or readable for `'a`, as this function requires.
    unsafe { bytes_of(array) }.ok_or_else(|| unreadable(name, array.size))
}

/// C's array of `count` strings. `what` names them, in the plural.
///
/// # Safety
/// `array` is NULL, or holds `count` C strings or NULLs for `'a`.
pub(super) unsafe fn texts<'a>(
    array: *const *const c_char,
    count: i32,
    what: &str,
) -> Result<&'a [Text<'a>]> {
    match count {
        0 => Ok(&[]),
        1.. if !array.is_null() => {
            // SAFETY: `array` holds `count` C strings or NULLs, and a `Text` is such a pointer.
            Ok(unsafe { std::slice::from_raw_parts(array.cast(), count as usize) })
        }
        _ => Err(Error::value(format!("cannot read {count} {what}: a bad count, or a NULL array"))),
    }
}

impl<'a, T> In<'a, T> {
    #[inline]
    pub(super) fn get(&self, name: &str) -> Result<&'a T> {
        // SAFETY: an input is readable unless it is NULL.
        unsafe { self.0.as_ref() }.ok_or_else(|| null(name))
    }

    pub(super) fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// An array with a value for each of `count` axes. It may be NULL if it is empty.
    ///
    /// # Safety
    /// Unless it is NULL, it has `count` values.
    #[inline]
    pub(super) unsafe fn per_axis(&self, count: i32, name: &str) -> Result<&'a [T]> {
        match count {
            0 => Ok(&[]),
            1..=MAX_DIMENSIONS if self.is_null() => Err(null(name)),
            // SAFETY: it is not NULL, so it has `count` values.
            1..=MAX_DIMENSIONS => Ok(unsafe { std::slice::from_raw_parts(self.0, count as usize) }),
            _ => Err(Error::value(format!(
                "`{name}` has {count} values, outside 0 to {MAX_DIMENSIONS}"
            ))),
        }
    }
}

impl<'a> In<'a, TVMFFIByteArray> {
    #[inline]
    pub(super) fn bytes(&self, name: &str) -> Result<&'a [u8]> {
        // SAFETY: what an input points at is readable.
        unsafe { bytes(self.get(name)?, name) }
    }

    /// A name or other text that Tenon will keep a copy of, so its length is limited.
    pub(super) fn name(&self, name: &str) -> Result<&'a [u8]> {
        bounded(self.bytes(name)?, format_args!("`{name}`"))
    }
}

impl<'a> In<'a, TVMFFIAny> {
    #[inline]
    pub(super) fn value(&self, name: &str) -> Result<&'a Value> {
        // SAFETY: an input is a valid value.
        Ok(unsafe { Value::from_raw(self.get(name)?) })
    }
}

impl<'a> In<'a, DLTensor> {
    #[inline]
    pub(super) fn layout(&self, name: &str) -> Result<Layout<'a>> {
        // SAFETY: an input's shape and strides are readable.
        unsafe { Layout::new(self.get(name)?) }
    }
}

impl<'a> Handle<'a> {
    #[inline]
    pub(super) fn raw(self) -> TVMFFIObjectHandle {
        self.0
    }

    #[inline]
    pub(super) fn optional(self) -> Option<&'a Object> {
        // SAFETY: a handle is NULL or an object.
        unsafe { Object::from_borrowed(self.0) }
    }

    #[inline]
    pub(super) fn object<T: Body>(self, name: &str) -> Result<&'a Obj<T>> {
        let object = self.optional().ok_or_else(|| null(name))?;
        object.downcast().ok_or_else(|| wrong_object(name, T::KEY, object))
    }

    /// As `object`, but NULL is `None`.
    pub(super) fn optional_object<T: Body>(self, name: &str) -> Result<Option<&'a Obj<T>>> {
        if self.0.is_null() { Ok(None) } else { self.object(name).map(Some) }
    }
}

impl<'a> Text<'a> {
    #[inline]
    pub(crate) fn optional(self) -> Option<&'a [u8]> {
        // SAFETY: it is a C string unless it is NULL.
        unsafe { os::c_bytes(self.0) }
    }

    /// A name or a path, whose length is limited.
    pub(super) fn text(self, name: &str) -> Result<&'a [u8]> {
        let text = self.optional().ok_or_else(|| null(name))?;
        bounded(text, format_args!("`{name}`"))
    }
}

impl<T> Out<'_, T> {
    #[inline]
    pub(super) fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// For an optional output: does nothing if it is NULL.
    #[inline]
    pub(super) fn write(self, value: T) {
        if !self.is_null() {
            // SAFETY: an output is writable unless it is NULL.
            unsafe { self.0.write(value) }
        }
    }

    /// The whole body of an export: writes what `make` gives, and returns the status. `make` does
    /// not run if there is nowhere to write.
    #[inline]
    pub(super) fn fill(self, name: &str, make: impl FnOnce() -> Result<T>) -> c_int {
        guard(|| {
            if self.is_null() {
                return Err(null(name));
            }
            self.write(make()?);
            Ok(())
        })
    }
}

/// `fill` for a parameter named `out`.
#[inline]
pub(super) fn return_plain<T>(out: Out<'_, T>, make: impl FnOnce() -> Result<T>) -> c_int {
    out.fill("out", make)
}

/// `return_plain` for a value that the caller will own.
#[inline]
pub(super) fn return_value(out: Out<'_, TVMFFIAny>, make: impl FnOnce() -> Result<Any>) -> c_int {
    return_plain(out, || Ok(make()?.into_raw()))
}

/// `return_plain` for a reference that the caller will own.
#[inline]
pub(super) fn return_handle<T>(
    out: Out<'_, TVMFFIObjectHandle>,
    make: impl FnOnce() -> Result<Ref<T>>,
) -> c_int {
    return_plain(out, || Ok(make()?.into_handle()))
}
