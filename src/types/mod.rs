//! The type table: every type's place in the hierarchy and the data registered about it.

mod attributes;
mod dynamic;
mod members;
mod published;
mod record;
mod table;

pub(crate) use attributes::{Attribute, Column};
pub(crate) use dynamic::{dynamic_type, is_instance, register_own};
pub(crate) use members::{Field, MemberTexts, Method};
pub(crate) use published::StaticRef;
pub(crate) use record::TypeRecord;
pub(crate) use table::{NewType, all, find, get, key_of, register, register_static_types, require};
