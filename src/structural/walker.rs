//! What visitors and mutators share, whoever made them.
#![forbid(unsafe_code)]

use super::node::Region;
use crate::error::{Error, Result};
use crate::function::FunctionObj;
use crate::value::Any;
use std::cell::Cell;

/// The public part of a visitor or a mutator. One thread uses it at a time.
#[repr(C)]
pub(crate) struct Walker<Table: 'static> {
    /// Lives at least as long as the object.
    table: Option<&'static Table>,
    /// A `TVMFFIDefRegionKind`, which callers' inlined code sets too.
    region: Cell<i32>,
}

impl<Table> Walker<Table> {
    pub(super) fn new(table: &'static Table) -> Self {
        Self { table: Some(table), region: Cell::new(Region::Use as i32) }
    }

    /// The function that `pick` chooses from the table.
    #[inline]
    pub(super) fn function<F>(&self, pick: impl FnOnce(&Table) -> &Option<F>) -> Result<&F> {
        let function = self.table.and_then(|table| pick(table).as_ref());
        function.ok_or_else(|| Error::value("a visitor's or mutator's table has a NULL entry"))
    }

    #[inline]
    pub(crate) fn region_number(&self) -> i32 {
        self.region.get()
    }

    #[inline]
    pub(super) fn region(&self) -> Region {
        Region::from_number(self.region.get().into())
    }

    #[inline]
    pub(super) fn in_region<T>(&self, region: Region, body: impl FnOnce() -> T) -> T {
        let outer = self.region.replace(region as i32);
        let result = body();
        self.region.set(outer);
        result
    }

    /// Calls a caller's function in the region of its choice, which a pattern overrides.
    pub(crate) fn call_in_region(&self, number: i64, function: &FunctionObj) -> Result<Any> {
        let asked = Region::from_number(number);
        if asked as i64 != number {
            return Err(Error::value(format!("{number} is no kind of definition region")));
        }
        let region = if self.region() == Region::Pattern { Region::Pattern } else { asked };
        self.in_region(region, || function.call(&[]))
    }
}
