//! Map: a table that only a sole owner may change.

use super::key::Key;
use super::table::{Pair, SMALL_SLOTS, Table, TableBody};
use super::table_mut::Sizing;
use crate::abi::index;
use crate::error::Result;
use crate::object::{Body, Obj, Ref};
use crate::value::{Any, Value};
use std::borrow::Cow;
use std::ops::Deref;

#[repr(transparent)]
pub(crate) struct MapBody(Table);
pub(crate) type MapObj = Obj<MapBody>;
pub(crate) type Map = Ref<MapBody>;

// SAFETY: every Map starts with a table.
unsafe impl Body for MapBody {
    const KEY: &'static str = "ffi.Map";

    fn type_index() -> i32 {
        index::MAP
    }
}

// SAFETY: it is a `repr(transparent)` wrapper of `Table`.
unsafe impl TableBody for MapBody {}

impl Deref for MapBody {
    type Target = Table;

    #[inline]
    fn deref(&self) -> &Table {
        &self.0
    }
}

impl MapBody {
    /// As `get`, but borrows the value.
    #[inline]
    pub(crate) fn find_value(&self, key: &Value) -> Result<Option<&Any>> {
        let slot = self.locate(Key::new(key)?)?.slot;
        // SAFETY: the slot is occupied, and nobody changes a Map while lending it.
        Ok(slot.map(|slot| unsafe { &(*self.pair(slot)).value }))
    }

    /// The pairs, in order of insertion.
    #[inline]
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Pair> {
        // SAFETY: only a sole owner changes a Map, and none does while lending it.
        unsafe { self.pairs() }
    }
}

/// A Map that nobody else has seen yet.
pub(crate) struct MapBuilder(Map);

impl MapBuilder {
    /// Makes room for `count` pairs at once; more can still be added.
    #[inline]
    pub(crate) fn with_capacity(count: usize) -> Result<Self> {
        Table::with_capacity(count).map(Self)
    }

    /// A later value replaces an earlier one of the same key.
    #[inline]
    pub(crate) fn insert(&mut self, key: Any, value: Any) -> Result<()> {
        self.0.set(Pair { key, value }, Sizing::Reserved)
    }

    #[inline]
    pub(crate) fn finish(self) -> Map {
        self.0
    }
}

/// True if two keys certainly differ. False means only that a hook or a search would have to tell.
#[inline]
fn plainly_differ(a: &Any, b: &Any) -> bool {
    if a.type_index() < index::OBJECT && b.type_index() < index::OBJECT {
        return !a.is_identical(b);
    }
    matches!((a.as_str(), b.as_str()), (Some(a), Some(b)) if a != b)
}

impl Map {
    /// A Map whose keys are these strings.
    pub(crate) fn of_members(
        members: impl IntoIterator<Item = (impl AsRef<[u8]>, Any)>,
    ) -> Result<Self> {
        let members = members.into_iter();
        let mut map = MapBuilder::with_capacity(members.size_hint().0)?;
        for (name, value) in members {
            map.insert(Any::str(name)?, value)?;
        }
        Ok(map.finish())
    }

    /// Takes over the items from `start` on, which are keys and values by turns.
    #[inline]
    pub(crate) fn split_off(items: &mut Vec<Any>, start: usize) -> Result<Self> {
        let (pairs, _) = items[start..].as_chunks::<2>();
        let mut map = MapBuilder::with_capacity(pairs.len())?;
        let is_new =
            |at: usize| pairs[..at].iter().all(|[key, _]| plainly_differ(key, &pairs[at][0]));
        // A few distinct keys are already laid out as a small table.
        if pairs.len() <= SMALL_SLOTS && (1..pairs.len()).all(is_new) {
            map.0.size.set(pairs.len());
            // SAFETY: the pairs move to a small table that has room, and the vector forgets them.
            unsafe {
                map.0.pair(0).copy_from_nonoverlapping(pairs.as_ptr().cast(), pairs.len());
                items.set_len(start);
            }
            return Ok(map.finish());
        }
        let mut items = items.drain(start..);
        while let (Some(key), Some(value)) = (items.next(), items.next()) {
            map.insert(key, value)?;
        }
        Ok(map.finish())
    }

    #[inline]
    pub(crate) fn from_views<'a>(
        pairs: impl ExactSizeIterator<Item = (&'a Value, &'a Value)>,
    ) -> Result<Self> {
        let mut map = MapBuilder::with_capacity(pairs.len())?;
        for (key, value) in pairs {
            map.insert(key.to_any()?, value.to_any()?)?;
        }
        Ok(map.finish())
    }
}

impl Table {
    /// A new Map of the same pairs, made without hashing a key.
    #[inline]
    pub(crate) fn to_map(&self) -> Result<Map> {
        self.copy()
    }
}

impl Value {
    /// A Map as it is, or a Dict's pairs copied into one. Either way no callback can change what
    /// the caller then walks.
    #[inline]
    pub(crate) fn to_map(&self) -> Result<Option<Cow<'_, MapObj>>> {
        if let Some(map) = self.downcast() {
            return Ok(Some(Cow::Borrowed(map)));
        }
        let dict: Option<&super::DictObj> = self.downcast();
        dict.map(|dict| dict.to_map().map(Cow::Owned)).transpose()
    }
}
