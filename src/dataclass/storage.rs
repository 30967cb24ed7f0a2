//! The getters and setters of the fields of classes that a binding defines at run time.

use crate::abi::{DLDataType, DLDevice, TVMFFIAny, TVMFFIFieldGetter, index};
use crate::error::{Error, Result, check_status};
use crate::function::Function;
use crate::object::ObjectRef;
use crate::reflect::{PlainClone, Slot, getter};
use crate::value::{Any, Value};
use std::ffi::{c_int, c_void};

/// How a field keeps its value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Storage {
    Any,
    Int,
    Bool,
    Float,
    Pointer,
    DataType,
    Device,
    /// A reference, or NULL for None.
    Object,
}

/// A bool field's byte. It is not a Rust `bool`, since callers may store any number in it.
#[derive(Clone)]
#[repr(transparent)]
struct Flag(u8);

// SAFETY: its `clone` is derived.
unsafe impl PlainClone for Flag {}

impl From<Flag> for Any {
    fn from(flag: Flag) -> Self {
        (flag.0 != 0).into()
    }
}

/// A binding's function that turns a value into one of the field's declared type.
pub(crate) struct Converter {
    state: *mut c_void,
    convert: Convert,
}

type Convert = unsafe extern "C" fn(*mut c_void, *const TVMFFIAny, *mut TVMFFIAny) -> c_int;

// SAFETY: `new` requires a function that any thread may call, and the state is only passed on.
unsafe impl Send for Converter {}
// SAFETY: as for `Send`.
unsafe impl Sync for Converter {}

impl Converter {
    /// # Safety
    /// `convert` is 0 or the address of a `Convert`, which any thread may call with `state` at any
    /// later time, and which leaves an owned value when it returns 0.
    pub(crate) unsafe fn new(state: i64, convert: i64) -> Result<Self> {
        // SAFETY: `convert` is 0 or the address of a `Convert`, as this function requires.
        let convert = unsafe { std::mem::transmute::<i64, Option<Convert>>(convert) };
        let convert = convert.ok_or_else(|| Error::value("the conversion function is NULL"))?;
        Ok(Self { state: state as *mut c_void, convert })
    }

    fn apply(&self, value: &Value) -> Result<Any> {
        let value = value.to_any()?;
        let mut result = Any::NONE.into_raw();
        // SAFETY: `new` requires a function that takes this state and leaves an owned value.
        unsafe {
            check_status((self.convert)(self.state, &value.raw(), &mut result))?;
            Any::from_returned(result)
        }
    }
}

impl Storage {
    /// The storage that goes with a `field_static_type_index`.
    pub(crate) fn of(static_type: i32) -> Result<Self> {
        Ok(match static_type {
            index::ANY | index::NONE => Self::Any,
            index::INT => Self::Int,
            index::BOOL => Self::Bool,
            index::FLOAT => Self::Float,
            index::OPAQUE_PTR => Self::Pointer,
            index::DTYPE => Self::DataType,
            index::DEVICE => Self::Device,
            index::OBJECT.. => Self::Object,
            _ => return Err(Error::value(format!("Unsupported field type index: {static_type}"))),
        })
    }

    pub(crate) fn getter(self) -> TVMFFIFieldGetter {
        Some(match self {
            Self::Any => getter::<Any>,
            Self::Int => getter::<i64>,
            Self::Bool => getter::<Flag>,
            Self::Float => getter::<f64>,
            Self::Pointer => getter::<*mut c_void>,
            Self::DataType => getter::<DLDataType>,
            Self::Device => getter::<DLDevice>,
            Self::Object => getter::<Option<ObjectRef>>,
        })
    }

    /// The field's setter, which takes the field's address and a value.
    pub(crate) fn setter(self, converter: Converter) -> Function {
        Function::typed("a field's setter", move |field: *mut c_void, value: &Value| {
            if field.is_null() {
                return Err(Error::value("the field's address is NULL"));
            }
            let value = converter.apply(value)?;
            // SAFETY: a setter is called with the address of the field that it was made for, and
            // each branch stores what that storage holds.
            unsafe {
                match self {
                    Self::Any => Slot::at(field).set(value),
                    Self::Int => Slot::at(field).set(value.cast::<i64>()?),
                    Self::Bool => Slot::at(field).set(Flag(value.cast::<bool>()?.into())),
                    Self::Float => Slot::at(field).set(value.cast::<f64>()?),
                    Self::Pointer => Slot::at(field).set(value.cast::<*mut c_void>()?),
                    Self::DataType => Slot::at(field).set(value.cast::<DLDataType>()?),
                    Self::Device => Slot::at(field).set(value.cast::<DLDevice>()?),
                    Self::Object => Slot::at(field).set(value.cast::<Option<ObjectRef>>()?),
                }
            }
            Ok(())
        })
    }
}
