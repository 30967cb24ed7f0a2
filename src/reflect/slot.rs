//! How the fields of Tenon's own types are stored, read and written.

use super::coerce;
use crate::abi::{DLDataType, DLDevice, TVMFFIAny, index};
use crate::convert::{HasSchema, Of, SchemaList, Text};
use crate::error::{Error, Result, guard};
use crate::object::{Body, Ref};
use crate::value::{Any, Value};
use std::cell::Cell;
use std::ffi::{c_int, c_void};

/// A field that a setter or a caller's inlined code may replace at any call, so it is never lent.
#[repr(transparent)]
#[derive(Default)]
pub(crate) struct Slot<T>(Cell<T>);

impl<T> From<T> for Slot<T> {
    #[inline]
    fn from(value: T) -> Self {
        Self(value.into())
    }
}

/// What a slot can hold.
///
/// # Safety
/// `clone` only copies bits or adds to a count, and so cannot write the slot that it reads.
pub(crate) unsafe trait PlainClone: Clone {}

// SAFETY: a reference is cloned by adding to its count.
unsafe impl<T> PlainClone for Option<Ref<T>> {}
// SAFETY: likewise, if it holds one.
unsafe impl PlainClone for Any {}
// SAFETY: it is only bits.
unsafe impl PlainClone for i32 {}
// SAFETY: likewise.
unsafe impl PlainClone for i64 {}
// SAFETY: likewise.
unsafe impl PlainClone for f64 {}
// SAFETY: likewise.
unsafe impl PlainClone for *mut c_void {}
// SAFETY: likewise.
unsafe impl PlainClone for DLDataType {}
// SAFETY: likewise.
unsafe impl PlainClone for DLDevice {}

impl<T: PlainClone> Slot<T> {
    /// # Safety
    /// `field` holds a `T` for `'a`.
    #[inline]
    pub(crate) unsafe fn at<'a>(field: *mut c_void) -> &'a Self {
        // SAFETY: `field` holds a `T` for `'a`, as this function requires.
        unsafe { &*field.cast() }
    }

    #[inline]
    pub(crate) fn get(&self) -> T {
        // SAFETY: by `PlainClone`'s contract, nothing writes the slot meanwhile.
        unsafe { (*self.0.as_ptr()).clone() }
    }

    /// The old value is dropped last, since its deleter may read the slot.
    #[inline]
    pub(crate) fn set(&self, value: T) {
        self.0.set(value);
    }
}

impl<T: PlainClone> Clone for Slot<T> {
    fn clone(&self) -> Self {
        self.get().into()
    }
}

/// A field's declared type.
pub(crate) trait FieldType: HasSchema {
    /// A reference is stored as an `Option`, because it is NULL in a blank object.
    type Stored: PlainClone + Into<Any>;

    /// The `field_static_type_index` that upstream registers for it.
    fn static_type() -> i32 {
        index::ANY
    }

    fn convert(value: &Value) -> Result<Self::Stored>;
}

macro_rules! field_types {
    ($($type:ty as $stored:ty, $index:expr, |$value:ident| $convert:expr;)*) => {$(
        impl FieldType for $type {
            type Stored = $stored;

            fn static_type() -> i32 {
                $index
            }

            fn convert($value: &Value) -> Result<$stored> {
                $convert
            }
        }
    )*};
}

field_types! {
    Any as Any, index::ANY, |value| value.to_any();
    i32 as i32, index::INT, |value| value.cast::<i32>();
    i64 as i64, index::INT, |value| value.cast::<i64>();
    Text as Any, index::ANY, |value| value.cast::<Text>()?.to_any();
}

impl<T: Body> FieldType for Ref<T> {
    type Stored = Option<Self>;

    fn static_type() -> i32 {
        match T::type_index() {
            index::DICT | index::DYNAMIC_BEGIN.. => index::OBJECT,
            fixed => fixed,
        }
    }

    fn convert(value: &Value) -> Result<Option<Self>> {
        // In callers' C++ a plain `ObjectRef` may be null, as a field and as an item.
        if value.is_none() && T::type_index() == index::OBJECT {
            return Ok(None);
        }
        coerce(value, T::type_index())?.as_deref().unwrap_or(value).cast::<Self>().map(Some)
    }
}

impl<T: Body> FieldType for Option<Ref<T>> {
    type Stored = Self;

    fn convert(value: &Value) -> Result<Self> {
        if value.is_none() { Ok(None) } else { Ref::convert(value) }
    }
}

/// The item types of a container field. Callers' inlined code trusts them, so a setter checks.
pub(crate) trait ItemTypes: SchemaList {
    fn check(container: &Value) -> Result<()>;
}

impl<T: FieldType> ItemTypes for (T,) {
    fn check(container: &Value) -> Result<()> {
        let Some(array) = container.to_array()? else { return Ok(()) };
        array.items().iter().try_for_each(|item| T::convert(item).map(drop))
    }
}

impl<K: FieldType, V: FieldType> ItemTypes for (K, V) {
    fn check(container: &Value) -> Result<()> {
        let Some(map) = container.to_map()? else { return Ok(()) };
        map.iter().try_for_each(|pair| K::convert(&pair.key).and(V::convert(&pair.value)).map(drop))
    }
}

impl<T: FieldType, Items: ItemTypes> FieldType for Of<T, Items> {
    type Stored = T::Stored;

    fn static_type() -> i32 {
        T::static_type()
    }

    fn convert(value: &Value) -> Result<T::Stored> {
        Items::check(value)?;
        T::convert(value)
    }
}

#[cold]
pub(crate) fn null_argument() -> Error {
    Error::value("a field's accessor was given a NULL pointer")
}

/// # Safety
/// `field` is NULL or holds a `T`, and `result` is NULL or writable.
pub(crate) unsafe extern "C" fn getter<T: PlainClone + Into<Any>>(
    field: *mut c_void,
    result: *mut TVMFFIAny,
) -> c_int {
    if field.is_null() || result.is_null() {
        return null_argument().raise();
    }
    // SAFETY: `field` holds a `T` and `result` is writable, as this function requires.
    unsafe { result.write(Slot::<T>::at(field).get().into().into_raw()) };
    0
}

/// # Safety
/// `field` is NULL or holds an `F`, and `value` is NULL or valid.
pub(super) unsafe extern "C" fn setter<F: FieldType>(
    field: *mut c_void,
    value: *const TVMFFIAny,
) -> c_int {
    guard(|| {
        // SAFETY: `field` holds an `F` and `value` is valid, as this function requires.
        let given = unsafe {
            field.cast::<Slot<F::Stored>>().as_ref().zip(value.as_ref().map(|v| Value::from_raw(v)))
        };
        let (field, value) = given.ok_or_else(null_argument)?;
        field.set(F::convert(value)?);
        Ok(())
    })
}
