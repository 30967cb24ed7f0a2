//! Makes objects of any type that says how: blank, as a shallow copy, or from named fields.

use crate::abi::TVMFFIObjectCreator;
use crate::error::{Error, Lossy, Result, check_status, try_collect};
use crate::function::FunctionObj;
use crate::object::{Object, ObjectRef};
use crate::types::{self, Attribute, TypeRecord};
use crate::value::{Any, Value};

pub(crate) static NEW: Attribute = Attribute::new("__ffi_new__");
pub(crate) static INIT: Attribute = Attribute::new("__ffi_init__");
pub(crate) static SHALLOW_COPY: Attribute = Attribute::new("__ffi_shallow_copy__");

impl TypeRecord {
    #[inline]
    fn creator(&self) -> TVMFFIObjectCreator {
        self.metadata()?.creator
    }

    pub(crate) fn can_create(&self) -> bool {
        self.creator().is_some() || NEW.get(self.index()).is_some()
    }

    /// An object of exactly this type whose fields are yet to be set. Runs a caller's code.
    #[inline]
    pub(crate) fn create_blank(&self) -> Result<ObjectRef> {
        let made = if let Some(creator) = self.creator() {
            let mut handle = std::ptr::null_mut();
            // SAFETY: a creator that succeeds leaves a new reference.
            unsafe {
                check_status(creator(&mut handle))?;
                ObjectRef::from_owned(handle).map_or(Any::NONE, Any::from)
            }
        } else if let Some(new) = NEW.get(self.index()) {
            new.cast::<&FunctionObj>()?.call(&[])?
        } else {
            return Err(Error::runtime(format!(
                "Type `{}` does not support reflection creation: \
                 it has neither a creator nor `__ffi_new__`",
                Lossy(self.key())
            )));
        };
        expect_type(made, self.index(), "creator")
    }

    /// An object with the given fields, and defaults for the rest.
    pub(crate) fn create_from(&self, named: &[(&[u8], &Value)]) -> Result<ObjectRef> {
        let object = self.create_blank()?;
        let key = Lossy(self.key());
        let mut is_used = try_collect(named.iter().map(|_| Ok(false)))?;
        // A subtype may repeat an ancestor's name, and then both fields take the value.
        for field in object.fields()? {
            if let Some(at) = named.iter().position(|(name, _)| *name == field.name()) {
                let (_, value) = named[at];
                field.set(value)?;
                is_used[at] = true;
            } else if !field.set_default()? {
                let name = Lossy(field.name());
                let message = format!("Required field `{name}` not set in type `{key}`");
                return Err(Error::wrong_type(message));
            }
        }
        let Some(unused) = is_used.iter().position(|&is_used| !is_used) else { return Ok(object) };
        let (name, _) = named[unused];
        let message = if self.all_fields().any(|field| field.name() == name) {
            format!("Field `{}` of type `{key}` is given twice", Lossy(name))
        } else {
            format!("Type `{key}` does not have field `{}`", Lossy(name))
        };
        Err(Error::wrong_type(message))
    }
}

impl Object {
    /// An object of the same type that shares the values of this one's fields, or `None` if the
    /// type has no `__ffi_shallow_copy__`. Runs a caller's code.
    #[inline]
    pub(crate) fn shallow_copy(&self) -> Result<Option<ObjectRef>> {
        let Some(copy) = SHALLOW_COPY.get(self.type_index()) else { return Ok(None) };
        let copy = copy.cast::<&FunctionObj>()?.call(&[self.into()])?;
        expect_type(copy, self.type_index(), "`__ffi_shallow_copy__`").map(Some)
    }
}

/// Refuses an object of another type, to which the expected type's field offsets would not apply.
#[inline]
fn expect_type(made: Any, type_index: i32, maker: &str) -> Result<ObjectRef> {
    #[cold]
    fn refuse(given: i32, wanted: i32, maker: &str) -> Error {
        let given = types::key_of(given);
        let wanted = types::key_of(wanted);
        Error::wrong_type(format!("the {maker} of `{wanted}` returned a `{given}`"))
    }
    let given = made.type_index();
    match made.into_ref::<()>() {
        Ok(object) if object.type_index() == type_index => Ok(object),
        _ => Err(refuse(given, type_index, maker)),
    }
}
