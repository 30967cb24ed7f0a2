//! Values of any type, owned and borrowed.

use crate::builtin;
use crate::handle::Handle;
use crate::runtime::output;
use crate::sys::{TVMFFIAny, TVMFFIAnyLength, TVMFFIAnyPayload, TVMFFIByteArray, TVMFFIObject};
use crate::sys::{TVMFFIObjectHandle, index};
use crate::text::{byte_array, slice};
use crate::{Error, FromValue, IntoValue, Result, Type};
use std::ffi::CStr;
use std::fmt;
use std::mem::ManuallyDrop;

/// An owned value of any type. It dereferences to a [`ValueView`], which reads it.
///
/// ```
/// let value = tenon::Value::new(vec![1, 2, 3])?;
/// assert_eq!(value.type_key(), "ffi.Array");
/// assert_eq!(value.get::<Vec<u8>>()?, [1, 2, 3]);
/// # Ok::<(), tenon::Error>(())
/// ```
///
/// It may be a [`List`](crate::List) or another mutable object, so it stays on its thread:
///
/// ```compile_fail,E0277
/// let value = tenon::Value::NONE;
/// std::thread::spawn(move || drop(value));
/// ```
#[repr(transparent)]
pub struct Value(ValueView);

/// A value that someone else owns, such as an argument. It is only ever seen behind a reference.
#[repr(transparent)]
pub struct ValueView(TVMFFIAny);

/// A value whose unused bytes are zero, as the ABI requires.
#[inline]
pub(crate) const fn raw(type_index: i32, payload: u64) -> TVMFFIAny {
    let length = TVMFFIAnyLength { zero_padding: 0 };
    TVMFFIAny { type_index, length, payload: TVMFFIAnyPayload { v_uint64: payload } }
}

#[inline]
pub(crate) fn raw_pointer<T>(type_index: i32, pointer: *const T) -> TVMFFIAny {
    raw(type_index, pointer.expose_provenance() as u64)
}

impl Value {
    /// The value that stands for nothing.
    pub const NONE: Self = Self::plain(index::NONE, 0);

    /// Converts a Rust value.
    #[inline]
    pub fn new(value: impl IntoValue) -> Result<Self> {
        value.into_value()
    }

    /// Takes over a value that C code gave.
    ///
    /// # Safety
    /// `raw` is a valid value that the caller owns, and not a borrowed string or `DLTensor*`.
    #[inline]
    pub unsafe fn from_raw(raw: TVMFFIAny) -> Self {
        Self(ValueView(raw))
    }

    /// Gives the value up, for C code to own.
    #[inline]
    pub fn into_raw(self) -> TVMFFIAny {
        ManuallyDrop::new(self).as_raw()
    }

    /// A value that owns nothing.
    ///
    /// # Panics
    /// For a type whose payload is followed as a pointer.
    #[inline(always)]
    pub(crate) const fn plain(type_index: i32, payload: u64) -> Self {
        use index::{BOOL, DEVICE, DTYPE, FLOAT, INT, NONE, OPAQUE_PTR};
        assert!(matches!(type_index, NONE | INT | BOOL | FLOAT | OPAQUE_PTR | DTYPE | DEVICE));
        Self(ValueView(raw(type_index, payload)))
    }

    #[inline]
    pub(crate) fn from_handle(handle: impl Into<Handle>) -> Self {
        let handle = ManuallyDrop::new(handle.into());
        Self(ValueView(raw_pointer(handle.type_index(), handle.raw())))
    }

    /// A string, which the ABI does not require to be UTF-8.
    pub(crate) fn text(text: &[u8]) -> Result<Self> {
        // SAFETY: the array is readable, and the output is an owned value.
        unsafe { Ok(Self::from_raw(output!(TVMFFIStringFromByteArray(&byte_array(text)))?)) }
    }
}

impl ValueView {
    /// Views values that C code lends, such as a function's arguments.
    ///
    /// # Safety
    /// Each is a valid value for as long as it is borrowed.
    #[inline]
    pub unsafe fn from_raw_slice(raw: &[TVMFFIAny]) -> &[Self] {
        // SAFETY: a `ValueView` is a transparent `TVMFFIAny`, and each of these is valid.
        unsafe { std::slice::from_raw_parts(raw.as_ptr().cast(), raw.len()) }
    }

    /// The value as C code reads it. It is still its owner's.
    #[inline]
    pub fn as_raw(&self) -> TVMFFIAny {
        self.0
    }

    /// Converts it. Another type is a `TypeError`, and a number that does not fit a `ValueError`.
    #[inline]
    pub fn get<T: FromValue>(&self) -> Result<T> {
        T::from_value(self)
    }

    /// Whether it is None.
    #[inline]
    pub fn is_none(&self) -> bool {
        self.type_index() == index::NONE
    }

    /// The name of its type, such as `int`, `ffi.String` or `ffi.Tensor`.
    pub fn type_key(&self) -> String {
        match self.type_index() {
            index::SMALL_STR | index::RAW_STR => "ffi.String".into(),
            index::SMALL_BYTES | index::BYTE_ARRAY_PTR => "ffi.Bytes".into(),
            other => Type::from_index(other).map_or_else(|_| format!("type {other}"), Type::key),
        }
    }

    /// Borrows a string. One that is not UTF-8 is a `ValueError`.
    pub fn as_str(&self) -> Result<&str> {
        if !matches!(self.type_index(), index::SMALL_STR | index::RAW_STR | index::STR) {
            return Err(self.mismatch("a string"));
        }
        str::from_utf8(self.as_bytes()?)
            .map_err(|why| Error::value(format!("the string is not UTF-8: {why}")))
    }

    /// Borrows bytes, or those of a string.
    pub fn as_bytes(&self) -> Result<&[u8]> {
        // SAFETY: the type says what the payload is, and the text lasts as long as the value.
        unsafe {
            let array = match self.type_index() {
                index::SMALL_STR | index::SMALL_BYTES => {
                    let size = self.0.length.small_str_len.min(7) as usize;
                    TVMFFIByteArray { data: self.0.payload.v_bytes.as_ptr(), size }
                }
                index::RAW_STR if self.payload() != 0 => {
                    return Ok(CStr::from_ptr(self.0.payload.v_c_str).to_bytes());
                }
                index::BYTE_ARRAY_PTR if self.payload() != 0 => *self.0.payload.v_ptr.cast(),
                index::STR | index::BYTES => *self.body(),
                _ => return Err(self.mismatch("bytes")),
            };
            Ok(slice(array.data.cast(), array.size))
        }
    }

    /// An owned copy. A tensor that is only lent for a call cannot be kept, and is a `TypeError`.
    #[inline]
    pub fn to_value(&self) -> Result<Value> {
        match self.type_index() {
            index::RAW_STR => Value::text(self.as_bytes()?),
            index::BYTE_ARRAY_PTR => crate::Bytes(self.as_bytes()?).into_value(),
            index::DLTENSOR_PTR => Err(Error::wrong_type("a bare DLTensor* cannot be kept")),
            index::OBJECT.. => self.to_handle().map(Value::from_handle),
            index::RVALUE_REF => Ok(Value::NONE),
            _ => Ok(Value(Self(self.0))),
        }
    }

    /// Its type, looking through an rvalue reference unless that has been emptied.
    #[inline]
    pub(crate) fn type_index(&self) -> i32 {
        if self.0.type_index != index::RVALUE_REF || self.object().is_null() {
            return self.0.type_index;
        }
        // SAFETY: the value keeps the object.
        unsafe { (*self.object().cast::<TVMFFIObject>()).type_index }
    }

    #[inline]
    pub(crate) fn payload(&self) -> u64 {
        // SAFETY: the ABI has every byte of the payload set.
        unsafe { self.0.payload.v_uint64 }
    }

    /// The object that it holds, or NULL.
    #[inline]
    pub(crate) fn object(&self) -> TVMFFIObjectHandle {
        // SAFETY: the type says what the payload is.
        unsafe {
            match self.0.type_index {
                index::OBJECT.. => self.0.payload.v_ptr,
                index::RVALUE_REF if self.payload() != 0 => *self.0.payload.v_ptr.cast(),
                _ => std::ptr::null_mut(),
            }
        }
    }

    /// What follows its object's header.
    #[inline]
    pub(crate) fn body<T>(&self) -> *const T {
        self.object().cast::<TVMFFIObject>().wrapping_add(1).cast()
    }

    #[inline]
    pub(crate) fn to_handle(&self) -> Result<Handle> {
        // SAFETY: the value keeps its object.
        unsafe { Handle::from_borrowed(self.object()) }
    }

    #[cold]
    pub(crate) fn mismatch(&self, expected: &str) -> Error {
        Error::wrong_type(format!("expected {expected}, not {}", self.type_key()))
    }
}

impl std::ops::Deref for Value {
    type Target = ValueView;

    #[inline]
    fn deref(&self) -> &ValueView {
        &self.0
    }
}

impl Clone for Value {
    #[inline]
    fn clone(&self) -> Self {
        if self.as_raw().type_index >= index::OBJECT {
            // The new reference is the copy's.
            std::mem::forget(self.to_handle());
        }
        Self(ValueView(self.as_raw()))
    }
}

impl Drop for Value {
    #[inline]
    fn drop(&mut self) {
        if self.as_raw().type_index >= index::OBJECT {
            // SAFETY: the value owns one reference, and is not used again.
            unsafe { release(self.object()) };
        }
    }
}

/// Out of line, so that dropping a value is inlined and costs a number one comparison.
///
/// # Safety
/// `object` is NULL, or a reference that the caller gives up.
#[inline(never)]
unsafe fn release(object: TVMFFIObjectHandle) {
    // SAFETY: the caller gives up this reference.
    drop(unsafe { Handle::from_owned(object) });
}

/// The runtime's repr, which is like Python's.
impl fmt::Debug for ValueView {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let repr: Result<String> = self.to_value().and_then(|value| builtin::REPR.call((value,)));
        out.write_str(&repr.unwrap_or_else(|_| self.type_key()))
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}
