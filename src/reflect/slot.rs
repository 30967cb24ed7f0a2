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
// SAFETY: a value is cloned by copying its bits, and adding to the count of any object.
unsafe impl PlainClone for Any {}

macro_rules! plain_copies {
    ($($type:ty),*) => {$(
        // SAFETY: it is `Copy`, so cloning copies its bits.
        unsafe impl PlainClone for $type {}
    )*};
}

plain_copies!(i32, i64, f64, *mut c_void, DLDataType, DLDevice);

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
        // SAFETY: a `PlainClone` runs no code that could write the slot meanwhile.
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

    /// Checks a value that is to be stored, and converts it if need be.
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
        let value = value.to_any()?;
        // In callers' C++ a plain `ObjectRef` may be null, as a field and as an item.
        if value.is_none() && T::type_index() == index::OBJECT {
            return Ok(None);
        }
        let value = coerce(&value, T::type_index())?.unwrap_or(value);
        value.cast::<Self>().map(Some)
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
        for item in array.items() {
            T::convert(item)?;
        }
        Ok(())
    }
}

impl<K: FieldType, V: FieldType> ItemTypes for (K, V) {
    fn check(container: &Value) -> Result<()> {
        let Some(map) = container.to_map()? else { return Ok(()) };
        for pair in map.iter() {
            K::convert(&pair.key)?;
            V::convert(&pair.value)?;
        }
        Ok(())
    }
}

impl<T: FieldType, Items: ItemTypes> FieldType for Of<T, Items> {
    type Stored = T::Stored;

    fn static_type() -> i32 {
        T::static_type()
    }

    fn convert(value: &Value) -> Result<T::Stored> {
        // Owned first, since a container behind an rvalue reference would escape the check.
        let value = value.to_any()?;
        Items::check(&value)?;
        T::convert(&value)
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
    unsafe {
        let value: Any = Slot::<T>::at(field).get().into();
        result.write(value.into_raw());
    }
    0
}

/// # Safety
/// `field` is NULL or holds an `F`, and `value` is NULL or valid.
pub(super) unsafe extern "C" fn setter<F: FieldType>(
    field: *mut c_void,
    value: *const TVMFFIAny,
) -> c_int {
    guard(|| {
        if field.is_null() || value.is_null() {
            return Err(null_argument());
        }
        // SAFETY: `value` is not NULL, so it is valid.
        let value = F::convert(unsafe { Value::from_raw(&*value) })?;
        // SAFETY: `field` is not NULL, so it holds an `F`.
        unsafe { Slot::<F::Stored>::at(field) }.set(value);
        Ok(())
    })
}
