//! Reads and writes any object's fields through their registered accessors.

use crate::abi::{TVMFFIAny, TVMFFIFieldSetter, flag};
use crate::error::{Error, Lossy, Result, check_status};
use crate::function::FunctionObj;
use crate::object::{Obj, Object};
use crate::types::{self, Field, TypeRecord};
use crate::value::{Any, AnyView, Value};
use std::ffi::c_void;
use std::ops::Deref;

/// One field of one object, whose type is known to have it.
#[derive(Clone, Copy)]
pub(crate) struct ObjectField<'a> {
    object: &'a Object,
    field: &'static Field,
}

impl<T> Obj<T> {
    #[inline]
    pub(crate) fn record(&self) -> Result<&'static TypeRecord> {
        types::require(self.type_index())
    }

    /// Every field, the ancestors' first.
    #[inline]
    pub(crate) fn fields(&self) -> Result<impl Iterator<Item = ObjectField<'_>> + Clone> {
        let object = self.as_object();
        Ok(self.record()?.all_fields().map(move |field| ObjectField { object, field }))
    }
}

impl Deref for ObjectField<'_> {
    type Target = Field;

    #[inline]
    fn deref(&self) -> &Field {
        self.field
    }
}

impl ObjectField<'_> {
    /// The same field of another object.
    ///
    /// # Panics
    /// If that one has another type.
    #[inline]
    pub(crate) fn of<'b>(&self, object: &'b Object) -> ObjectField<'b> {
        assert_eq!(object.type_index(), self.object.type_index());
        ObjectField { object, field: self.field }
    }

    #[inline]
    fn address(&self) -> *mut c_void {
        self.object.handle().wrapping_byte_offset(self.offset as isize)
    }

    #[cold]
    fn lacks(&self, what: &str) -> Error {
        let name = Lossy(self.name());
        let key = types::key_of(self.object.type_index());
        Error::wrong_type(format!("field `{name}` of `{key}` has no {what}"))
    }

    /// An owned copy of the value. Runs a caller's code.
    #[inline]
    pub(crate) fn get(&self) -> Result<Any> {
        let getter = self.getter.ok_or_else(|| self.lacks("getter"))?;
        let mut result = Any::NONE.into_raw();
        // SAFETY: the getter was registered for this address, and success leaves an owned value.
        unsafe {
            check_status(getter(self.address(), &mut result))?;
            // Getters write the first word in two halves, and reading it whole would stall.
            let type_index = (&raw const result.type_index).read_volatile();
            let length = (&raw const result.length).read_volatile();
            Any::from_returned(TVMFFIAny { type_index, length, ..result })
        }
    }

    /// Converts and stores a value, even if the field is not marked writable. Runs a caller's code.
    #[inline]
    pub(crate) fn set(&self, value: &Value) -> Result<()> {
        let setter = self.setter;
        // SAFETY: the setter was registered for this address, in the form that the flag says.
        unsafe {
            if self.has(flag::SETTER_IS_FUNCTION) {
                let setter =
                    FunctionObj::from_borrowed(setter).ok_or_else(|| self.lacks("setter"))?;
                return setter.call_with([&AnyView::from(self.address()), value]).map(drop);
            }
            let setter = std::mem::transmute::<*mut c_void, TVMFFIFieldSetter>(setter);
            let value = std::ptr::from_ref(value).cast::<TVMFFIAny>();
            check_status(setter.ok_or_else(|| self.lacks("setter"))?(self.address(), value))
        }
    }

    /// The default, or a new value from its factory.
    pub(crate) fn make_default(&self) -> Result<Option<Any>> {
        let make = |default: &Value| match self.has(flag::DEFAULT_FROM_FACTORY) {
            true => default.cast::<&FunctionObj>()?.call(&[]),
            false => default.to_any(),
        };
        self.default().map(make).transpose()
    }

    /// Stores the default, and says whether the field has one.
    pub(crate) fn set_default(&self) -> Result<bool> {
        self.make_default()?.map_or(Ok(false), |default| self.set(&default).map(|()| true))
    }
}
