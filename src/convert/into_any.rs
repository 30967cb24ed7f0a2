//! Makes owned values of Rust's types.

use super::{HasSchema, Of, SchemaList};
use crate::abi::{DLDataType, DLDevice};
use crate::error::{Error, Result};
use crate::object::{Body, Ref};
use crate::value::{Any, TextKind};
use std::ffi::c_void;

/// What a typed function may return. A `Result` of such a type is one too.
pub(crate) trait IntoAny: HasSchema {
    fn into_any(self) -> Result<Any>;
}

/// An owned value that is known to be a string.
pub(crate) struct Text(pub(super) Any);

impl Text {
    /// Copies a short text, and takes over the buffer of a long one.
    pub(crate) fn from_buffer(buffer: Vec<u8>) -> Result<Self> {
        match buffer.len() {
            ..4096 => Self::new(buffer),
            size => Any::str_in(buffer).map(Self).ok_or_else(|| no_room(size)),
        }
    }

    pub(crate) fn new(text: impl AsRef<[u8]>) -> Result<Self> {
        Any::str(text).map(Self)
    }
}

/// An owned value that is known to be bytes.
pub(crate) struct OwnedBytes(Any);

impl OwnedBytes {
    pub(crate) fn new(bytes: &[u8]) -> Result<Self> {
        Any::bytes(bytes).map(Self)
    }
}

impl Any {
    /// A string with a copy of `text`.
    #[inline]
    pub(crate) fn str(text: impl AsRef<[u8]>) -> Result<Self> {
        Self::copy_text(TextKind::Str, text.as_ref())
    }

    #[inline]
    pub(crate) fn bytes(bytes: &[u8]) -> Result<Self> {
        Self::copy_text(TextKind::Bytes, bytes)
    }

    #[inline]
    fn copy_text(kind: TextKind, text: &[u8]) -> Result<Self> {
        Self::text(kind, text).ok_or_else(|| no_room(text.len()))
    }
}

#[cold]
fn no_room(size: usize) -> Error {
    Error::no_memory(format_args!("{size} bytes of text"))
}

macro_rules! into_any {
    ($($($type:ty),*: |$value:pat_param| $make:expr;)*) => {$($(
        impl IntoAny for $type {
            #[inline]
            fn into_any(self) -> Result<Any> {
                let $value = self;
                $make
            }
        }
    )*)*};
}

into_any! {
    (): |()| Ok(Any::NONE);
    bool, i32, i64, f64, *mut c_void, DLDataType, DLDevice: |plain| Ok(plain.into());
    usize: |count| Ok((count as i64).into());
    Any: |any| Ok(any);
    String: |text| Any::str(text);
    Text, OwnedBytes: |known| Ok(known.0);
}

impl<T: Body> IntoAny for Ref<T> {
    #[inline]
    fn into_any(self) -> Result<Any> {
        Ok(self.into())
    }
}

impl<T: IntoAny> IntoAny for Option<T> {
    #[inline]
    fn into_any(self) -> Result<Any> {
        self.map_or(Ok(Any::NONE), T::into_any)
    }
}

impl<T: IntoAny> IntoAny for Result<T> {
    #[inline]
    fn into_any(self) -> Result<Any> {
        self?.into_any()
    }
}

impl<T: IntoAny, Items: SchemaList> IntoAny for Of<T, Items> {
    #[inline]
    fn into_any(self) -> Result<Any> {
        self.0.into_any()
    }
}

impl std::ops::Deref for Text {
    type Target = crate::value::Value;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
