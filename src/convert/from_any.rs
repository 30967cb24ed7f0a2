//! Reads Rust's types out of values.

use super::{HasSchema, Of, SchemaList, Text};
use crate::abi::DLDevice;
use crate::error::{Error, Lossy, Result};
use crate::object::{Body, Obj, Ref};
use crate::types;
use crate::value::{Any, Value};
use std::borrow::Cow;
use std::ffi::c_void;
use std::fmt;

/// What a typed function may take.
pub(crate) trait FromAny: HasSchema {
    /// `Self`, borrowing for `'a` if it borrows.
    type Arg<'a>;

    /// `Ok(None)` for a value of another type, which the caller reports as a TypeError.
    fn from_any(value: &Value) -> Result<Option<Self::Arg<'_>>>;
}

/// A borrowed string, in any of its forms.
#[derive(Clone, Copy)]
pub(crate) struct Str<'a>(pub(crate) &'a [u8]);

/// Borrowed bytes, in any of their forms.
#[derive(Clone, Copy)]
pub(crate) struct Bytes<'a>(pub(crate) &'a [u8]);

impl fmt::Display for Str<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Lossy(self.0).fmt(out)
    }
}

impl Value {
    pub(crate) fn type_key(&self) -> Cow<'static, str> {
        types::key_of(self.type_index())
    }

    /// Converts, or raises a TypeError.
    #[inline]
    pub(crate) fn cast<T: FromAny>(&self) -> Result<T::Arg<'_>> {
        T::from_any(self)?.ok_or_else(|| {
            let from = self.type_key();
            let to = T::schema();
            Error::wrong_type(format!("Cannot convert from type `{from}` to `{to}`"))
        })
    }

    /// An owned copy. Raw text is copied, and an rvalue reference is consumed.
    #[inline(always)]
    pub(crate) fn to_any(&self) -> Result<Any> {
        self.try_own().ok_or_else(|| self.unusable())
    }

    /// The error for a value on which `try_own` or `normalized` has failed.
    #[cold]
    pub(crate) fn unusable(&self) -> Error {
        match self.text_kind().and_then(|kind| self.as_text(kind)) {
            Some(text) => Error::no_memory(format_args!("{} bytes of text", text.len())),
            None => Error::value(format!(
                "a value of type `{}` has a NULL pointer or an impossible length",
                self.type_key()
            )),
        }
    }
}

macro_rules! from_any {
    ($($type:ty as $arg:ty: |$value:ident| $read:expr;)*) => {$(
        impl FromAny for $type {
            type Arg<'a> = $arg;

            #[inline(always)]
            fn from_any($value: &Value) -> Result<Option<Self::Arg<'_>>> {
                Ok($read)
            }
        }
    )*};
}

from_any! {
    bool as bool: |value| value.as_int().map(|int| int != 0);
    i64 as i64: |value| value.as_int();
    i32 as i32: |value| value.as_int().map(narrow).transpose()?;
    f64 as f64: |value| value.as_float().or(value.as_int().map(|int| int as f64));
    *mut c_void as *mut c_void: |value| pointer_or_null(value);
    DLDevice as DLDevice: |value| value.as_device();
    Any as Any: |value| Some(value.to_any()?);
    &Value as &'a Value: |value| Some(value);
    Str<'_> as Str<'a>: |value| value.as_str().map(Str);
    Bytes<'_> as Bytes<'a>: |value| value.as_bytes().map(Bytes);
    Text as Text: |value| if value.as_str().is_some() { Some(Text(value.to_any()?)) } else { None };
}

#[inline]
fn pointer_or_null(value: &Value) -> Option<*mut c_void> {
    if value.is_none() { Some(std::ptr::null_mut()) } else { value.as_pointer() }
}

fn narrow(int: i64) -> Result<i32> {
    i32::try_from(int).map_err(|_| Error::value(format!("{int} does not fit in 32 bits")))
}

impl<T: Body> FromAny for &Obj<T> {
    type Arg<'a> = &'a Obj<T>;

    #[inline]
    fn from_any(value: &Value) -> Result<Option<&Obj<T>>> {
        Ok(value.downcast())
    }
}

impl<T: Body> FromAny for Ref<T> {
    type Arg<'a> = Self;

    #[inline]
    fn from_any(value: &Value) -> Result<Option<Self>> {
        Ok(value.downcast().map(ToOwned::to_owned))
    }
}

impl<T: FromAny> FromAny for Option<T> {
    type Arg<'a> = Option<T::Arg<'a>>;

    #[inline]
    fn from_any(value: &Value) -> Result<Option<Self::Arg<'_>>> {
        if value.is_none() { Ok(Some(None)) } else { Ok(T::from_any(value)?.map(Some)) }
    }
}

impl<T: FromAny, Items: SchemaList> FromAny for Of<T, Items> {
    type Arg<'a> = Of<T::Arg<'a>, Items>;

    #[inline]
    fn from_any(value: &Value) -> Result<Option<Self::Arg<'_>>> {
        Ok(T::from_any(value)?.map(Of::from))
    }
}
