//! Reads and writes any object's fields through their registered accessors.

use crate::abi::{TVMFFIAny, flag};
use crate::error::{Error, Lossy, Result, check_status};
use crate::function::FunctionObj;
use crate::object::{Obj, Object};
use crate::types::{self, Field, TypeRecord};
use crate::value::{Any, AnyView, Value};
use std::ffi::{c_int, c_void};
use std::ops::Deref;

/// One field of one object.
///
/// This is what makes reading and writing by offset safe: it is made only of a field that is
/// registered for the object's type, and registering one is `unsafe`.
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
        if self.setter.is_null() {
            return Err(self.lacks("setter"));
        }
        if self.has(flag::SETTER_IS_FUNCTION) {
            // SAFETY: with this flag the setter is a Function, which the field keeps.
            let setter = unsafe { &*self.setter.cast::<FunctionObj>() };
            setter.call_with([&AnyView::from(self.address()), value])?;
            return Ok(());
        }
        type Setter = unsafe extern "C" fn(field: *mut c_void, value: &Value) -> c_int;
        // SAFETY: without the flag it is a `TVMFFIFieldSetter`, registered for this address.
        let status = unsafe {
            let setter = std::mem::transmute::<*mut c_void, Setter>(self.setter);
            setter(self.address(), value)
        };
        check_status(status)
    }

    /// The default, or a new value from its factory.
    pub(crate) fn make_default(&self) -> Result<Option<Any>> {
        let Some(default) = self.default() else { return Ok(None) };
        let value = if self.has(flag::DEFAULT_FROM_FACTORY) {
            default.cast::<&FunctionObj>()?.call(&[])?
        } else {
            default.to_any()?
        };
        Ok(Some(value))
    }

    /// Stores the default, and says whether the field has one.
    pub(crate) fn set_default(&self) -> Result<bool> {
        let Some(default) = self.make_default()? else { return Ok(false) };
        self.set(&default)?;
        Ok(true)
    }
}
