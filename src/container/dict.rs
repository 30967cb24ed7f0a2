//! Dict: a table that is shared and changed in place.

use super::table::{Pair, SMALL_SLOTS, Table, TableBody};
use super::table_mut::Sizing;
use crate::abi::index;
use crate::error::Result;
use crate::object::{Body, Obj, Ref};
use crate::value::{Any, Value};
use std::ops::Deref;

#[repr(transparent)]
pub(crate) struct DictBody(Table);
pub(crate) type DictObj = Obj<DictBody>;
pub(crate) type Dict = Ref<DictBody>;

// SAFETY: every Dict starts with a table.
unsafe impl Body for DictBody {
    const KEY: &'static str = "ffi.Dict";

    fn type_index() -> i32 {
        index::DICT
    }
}

// SAFETY: it is a `repr(transparent)` wrapper of `Table`.
unsafe impl TableBody for DictBody {}

impl Deref for DictBody {
    type Target = Table;

    #[inline]
    fn deref(&self) -> &Table {
        &self.0
    }
}

impl Dict {
    pub(crate) fn empty() -> Result<Self> {
        Table::with_capacity(SMALL_SLOTS)
    }
}

impl Table {
    /// A new Dict of the same pairs, made without hashing a key.
    pub(crate) fn to_dict(&self) -> Result<Dict> {
        self.copy()
    }
}

impl DictBody {
    #[inline]
    pub(crate) fn insert(&self, key: Any, value: Any) -> Result<()> {
        self.set(Pair { key, value }, Sizing::Grown)
    }

    /// A missing key is no error.
    pub(crate) fn remove(&self, key: &Value) -> Result<()> {
        self.take(key)?;
        Ok(())
    }

    pub(crate) fn clear(&self) -> Result<()> {
        self.take_all()?;
        Ok(())
    }
}
