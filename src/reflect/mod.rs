//! Reaches objects through what their types have registered: fields, creators and attributes.

mod access_path;
mod by_name;
mod coerce;
mod create;
mod define;
mod enums;
mod field;
mod slot;

pub(crate) use access_path::{
    AccessKind, AccessPath, AccessPathBody, AccessPathObj, AccessStep, AccessStepBody,
    AccessStepObj,
};
pub(crate) use by_name::type_named;
pub(crate) use coerce::{CONVERT, coerce};
pub(crate) use create::{INIT, NEW, SHALLOW_COPY};
pub(crate) use define::{Blank, Traits, TypeDef};
pub(crate) use enums::{
    EnumBody, EnumStateBody, IntEnumBody, StrEnumBody, enum_members, name_enum_fields_for_binding,
};
pub(crate) use field::ObjectField;
pub(crate) use slot::{FieldType, PlainClone, Slot, getter, null_argument};
