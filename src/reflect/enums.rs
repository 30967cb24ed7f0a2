//! Enums: singletons with a number and a name, listed in a state object that their type keeps.

use super::{Blank, Slot};
use crate::container::{Dict, List};
use crate::error::Result;
use crate::object::Body;
use crate::types::{self, Attribute, Column, dynamic_type};
use crate::value::Any;

/// Holds an enum type's `EnumStateBody` object.
static ENUM_STATE: Attribute = Attribute::new("__ffi_enum__");

/// Releases 0.1.11 and 0.1.12 have no state object. They keep a Dict of singletons by name here.
const OLD_ENTRIES: &[u8] = b"__ffi_enum_entries__";

/// The singletons of an enum type by name, and also by number if the type has a state object.
pub(crate) fn enum_members(type_index: i32) -> Option<Dict> {
    match ENUM_STATE.get(type_index) {
        Some(state) => state.downcast::<EnumStateBody>()?.indexes.get(),
        None => Column::find(OLD_ENTRIES)?.get(type_index)?.clone().into_ref().ok(),
    }
}

/// Gives `ffi.Enum`'s fields the names that the Python binding now being imported expects.
///
/// 0.1.11 and 0.1.12 have the same layout under other names, and warn about any field that they do
/// not know, so a process can have only one pair. A binding does not state its version, but it
/// links a library that defines enums as its release does, before it registers with Tenon.
pub(crate) fn name_enum_fields_for_binding() -> Result<()> {
    let has_old = Column::find(OLD_ENTRIES).is_some_and(|column| !column.is_empty());
    let record = types::require(EnumBody::type_index())?;
    let is_renamed = record.fields().first().is_some_and(|field| field.name() == b"_value");
    if has_old && ENUM_STATE.column().is_empty() && !is_renamed {
        record.rename_fields(&[c"_value", c"_name"])?;
    }
    Ok(())
}

/// What an enum type knows of its members.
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

/// One member of an enum.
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
