//! Enums: singletons with a number and a name, listed in a state object that their type keeps.

use super::{Blank, Slot};
use crate::container::{Dict, List};
use crate::error::Result;
use crate::types::{Attribute, dynamic_type};
use crate::value::Any;

/// Holds an enum type's `EnumStateBody` object.
pub(crate) static ENUM_STATE: Attribute = Attribute::new("__ffi_enum__");

#[repr(C)]
#[derive(Clone)]
pub(crate) struct EnumStateBody {
    /// The singletons, in order of definition.
    pub(crate) entries: Slot<Option<List>>,
    /// Each singleton, under both its number and its name.
    pub(crate) indexes: Slot<Option<Dict>>,
    /// For each extra attribute, a Dict of values by singleton.
    pub(crate) attrs: Slot<Option<Dict>>,
}

#[repr(C)]
#[derive(Clone)]
pub(crate) struct EnumBody {
    pub(crate) number: Slot<i64>,
    /// A string.
    pub(crate) name: Slot<Any>,
}

/// An enum whose `value` is its number.
#[repr(transparent)]
#[derive(Clone, Default)]
pub(crate) struct IntEnumBody(pub(crate) EnumBody);

/// An enum whose `value` is its name.
#[repr(transparent)]
#[derive(Clone, Default)]
pub(crate) struct StrEnumBody(pub(crate) EnumBody);

dynamic_type!(unsafe EnumStateBody = "ffi.EnumState");
dynamic_type!(unsafe EnumBody = "ffi.Enum");
dynamic_type!(unsafe IntEnumBody = "ffi.IntEnum", parent = EnumBody);
dynamic_type!(unsafe StrEnumBody = "ffi.StrEnum", parent = EnumBody);

impl Blank for EnumStateBody {
    fn blank() -> Result<Self> {
        Ok(Self {
            entries: Some(List::with_capacity(0)?).into(),
            indexes: Some(Dict::empty()?).into(),
            attrs: Some(Dict::empty()?).into(),
        })
    }
}

impl Default for EnumBody {
    fn default() -> Self {
        // Empty text takes no memory, so making it cannot fail.
        Self { number: 0.into(), name: Any::str("").unwrap_or_default().into() }
    }
}
