//! Any of the four containers, seen as the sequence or the table that it is.

use super::{List, Sequence, Table};
use crate::abi::index;
use crate::error::Result;
use crate::object::{Object, ObjectRef};
use crate::value::{Any, Value};

#[derive(Clone, Copy)]
pub(crate) enum Container<'a> {
    /// An Array or a List.
    Sequence(&'a Sequence),
    /// A Map or a Dict.
    Table(&'a Table),
}

#[inline]
pub(crate) fn is_container(type_index: i32) -> bool {
    matches!(type_index, index::ARRAY | index::LIST | index::MAP | index::DICT)
}

impl<'a> Container<'a> {
    #[inline]
    pub(crate) fn of(object: &'a Object) -> Option<Self> {
        // SAFETY: the four types' bodies are transparent wrappers of these two.
        unsafe {
            match object.type_index() {
                index::ARRAY | index::LIST => Some(Self::Sequence(object.cast::<Sequence>())),
                index::MAP | index::DICT => Some(Self::Table(object.cast::<Table>())),
                _ => None,
            }
        }
    }

    /// How many items or pairs it has.
    #[inline]
    pub(crate) fn len(self) -> usize {
        match self {
            Self::Sequence(items) => items.len(),
            Self::Table(pairs) => pairs.len(),
        }
    }

    /// A new container of the same items: a List or a Dict if `type_index` is one's, and otherwise
    /// an Array or a Map.
    #[inline]
    pub(crate) fn copy_as(self, type_index: i32) -> Result<ObjectRef> {
        Ok(match self {
            Self::Sequence(items) if type_index == index::LIST => {
                List::collect((0..items.len()).map(|at| items.get(at as i64)))?.into_object()
            }
            Self::Sequence(items) => items.to_array()?.into_object(),
            Self::Table(pairs) if type_index == index::DICT => pairs.to_dict()?.into_object(),
            Self::Table(pairs) => pairs.to_map()?.into_object(),
        })
    }

    /// Offers each item to `replace`, keys too, and stores what that returns, if anything.
    ///
    /// # Safety
    /// As for `Sequence::replace_each` and `Table::replace_each`.
    #[inline]
    pub(crate) unsafe fn replace_each(
        self,
        replace: impl FnMut(&Value) -> Result<Option<Any>>,
    ) -> Result<()> {
        // SAFETY: this function requires what both callees do.
        unsafe {
            match self {
                Self::Sequence(items) => items.replace_each(replace),
                Self::Table(pairs) => pairs.replace_each(replace),
            }
        }
    }

    /// Swaps each value with the item, or the pair's value, at its position. The positions must rise.
    ///
    /// # Safety
    /// Nobody is borrowing the items, or counts on their staying as they are.
    #[inline]
    pub(crate) unsafe fn exchange(self, edits: &mut [(usize, Any)]) {
        const OUTSIDE: &str = "an edit lies inside its container";
        match self {
            Self::Sequence(items) => {
                for (at, value) in edits {
                    assert!(*at < items.len(), "{OUTSIDE}");
                    // SAFETY: the slot holds a value, which nobody is borrowing.
                    unsafe { items.data.get().add(*at).swap(value) };
                }
            }
            Self::Table(pairs) => {
                let mut slots = pairs.slots_in_order().enumerate();
                for (at, value) in edits {
                    let (_, slot) = slots.find(|(position, _)| position == at).expect(OUTSIDE);
                    // SAFETY: the slot holds a pair, which nobody is borrowing.
                    unsafe { pairs.value(slot).swap(value) };
                }
            }
        }
    }
}
