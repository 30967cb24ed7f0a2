//! How every walk sees a container's children.
#![forbid(unsafe_code)]

use super::{ArrayObj, Container, MapObj};
use crate::abi::index;
use crate::error::Result;
use crate::value::{Any, Value};
use std::borrow::Cow;

/// A container's items as they were when a walk reached it. A List's or a Dict's are a copy, so
/// no hook or callback can pull them from under the walk.
pub(crate) enum Items<'a> {
    Sequence(Cow<'a, ArrayObj>),
    Table(Cow<'a, MapObj>),
}

impl<'a> Items<'a> {
    #[inline]
    pub(crate) fn of(value: &'a Value) -> Result<Option<Self>> {
        Ok(match value.type_index() {
            index::ARRAY | index::LIST => value.to_array()?.map(Self::Sequence),
            index::MAP | index::DICT => value.to_map()?.map(Self::Table),
            _ => None,
        })
    }

    /// How many references each item has from this container: its own, and that of the copy if any.
    #[inline]
    pub(crate) fn references(&self) -> u32 {
        match self {
            Self::Sequence(Cow::Borrowed(_)) | Self::Table(Cow::Borrowed(_)) => 1,
            _ => 2,
        }
    }

    #[inline]
    pub(crate) fn as_container(&self) -> Container<'_> {
        match self {
            Self::Sequence(array) => Container::Sequence(array),
            Self::Table(map) => Container::Table(map),
        }
    }

    /// The items in order, each with its key if it has one.
    #[inline]
    pub(crate) fn iter(&self) -> impl Iterator<Item = (Option<&Any>, &Any)> {
        let (items, table) = match self {
            Self::Sequence(array) => (array.items(), None),
            Self::Table(map) => (&[][..], Some(map)),
        };
        let pairs = table.into_iter().flat_map(|map| map.iter());
        let items = items.iter().map(|item| (None, item));
        items.chain(pairs.map(|pair| (Some(&pair.key), &pair.value)))
    }
}
