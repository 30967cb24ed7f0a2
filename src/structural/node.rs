//! What every structural walk needs to know about a node: its kind and its fields.
#![forbid(unsafe_code)]

use crate::abi::TVMFFISEqHashKind::*;
use crate::abi::flag;
use crate::error::{Error, Lossy, Result};
use crate::object::Object;
use crate::reflect::ObjectField;
use crate::types::TypeRecord;
use crate::value::Value;

/// The part that a type's objects play in a structure.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NodeKind {
    Tree,
    Variable,
    /// A node whose sharing is part of the structure.
    Dag,
    /// A tree that always equals itself.
    ConstTree,
    Singleton,
}

impl NodeKind {
    #[inline]
    pub(super) fn of(record: &TypeRecord) -> Option<Self> {
        let declared = record.metadata()?.structural_eq_hash_kind;
        Some(match declared {
            _ if declared == kTVMFFISEqHashKindTreeNode as i32 => Self::Tree,
            _ if declared == kTVMFFISEqHashKindFreeVar as i32 => Self::Variable,
            _ if declared == kTVMFFISEqHashKindDAGNode as i32 => Self::Dag,
            _ if declared == kTVMFFISEqHashKindConstTreeNode as i32 => Self::ConstTree,
            _ if declared == kTVMFFISEqHashKindUniqueInstance as i32 => Self::Singleton,
            _ => return None,
        })
    }

    /// As `of`, for equality and hashing, which refuse a type that declares no kind.
    #[inline]
    pub(super) fn require(record: &TypeRecord) -> Result<Self> {
        #[cold]
        fn refuse(record: &TypeRecord) -> Error {
            let missing = record.metadata().map_or("Type metadata", |_| "_type_s_eq_hash_kind");
            Error::wrong_type(format!(
                "{missing} is not set for type `{}`, \
                 so StructuralEqual and StructuralHash are not supported for it",
                Lossy(record.key())
            ))
        }
        Self::of(record).ok_or_else(|| refuse(record))
    }

    /// Whether a walk must recognise such a node when it meets it again.
    #[inline]
    pub(super) fn has_identity(self) -> bool {
        matches!(self, Self::Variable | Self::Dag)
    }
}

/// Whether the variables met at some place are being defined there: `TVMFFIDefRegionKind`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Region {
    Use,
    /// Variables are defined here, and so are any in their own fields. No child can override it.
    Pattern,
    /// Variables are defined here, but those in their own fields are uses.
    Simple,
}

impl Region {
    /// Older hooks pass a bool, so any other number that is not 0 opens a pattern.
    #[inline]
    pub(super) fn from_number(number: i64) -> Self {
        match number {
            0 => Self::Use,
            2 => Self::Simple,
            _ => Self::Pattern,
        }
    }

    /// The region of a child that asks for `opened`, where `Use` asks for no change.
    #[inline]
    pub(super) fn opening(self, opened: Self) -> Self {
        if self == Self::Pattern || opened == Self::Use { self } else { opened }
    }

    /// The region that the children of a node in this one start from.
    #[inline]
    pub(super) fn inside(self, kind: Option<NodeKind>) -> Self {
        if self == Self::Simple && kind == Some(NodeKind::Variable) { Self::Use } else { self }
    }
}

/// The fields that are part of an object's structure, each with the region that it is in.
#[inline]
pub(super) fn fields(
    object: &Object,
    inside: Region,
) -> Result<impl Iterator<Item = (ObjectField<'_>, Region)>> {
    let counted = object.fields()?.filter(|field| !field.has(flag::STRUCTURAL_IGNORE));
    Ok(counted.map(move |field| {
        let region = if field.has(flag::DEF_SIMPLE) {
            inside.opening(Region::Simple)
        } else if field.has(flag::DEF_PATTERN) {
            Region::Pattern
        } else {
            inside
        };
        (field, region)
    }))
}

/// Calls `body` with a caller's value, converted to the form in which a container would hold it. An
/// object is only borrowed, since counting a reference to it would cost as much as comparing it.
#[inline(always)]
pub(super) fn as_item<T>(value: &Value, body: impl FnOnce(&Value) -> Result<T>) -> Result<T> {
    let owned;
    body(match value.as_object() {
        Some(_) => value,
        None => {
            owned = value.to_any()?;
            &owned
        }
    })
}
