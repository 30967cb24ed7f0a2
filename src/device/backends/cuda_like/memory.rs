//! The driver's allocations, copies and fills.
#![forbid(unsafe_code)]

use super::{Driver, Vendor, code};
use crate::device::backends::pieces::{CopyEngine, Memset, RowLimits, Rows, Run};
use crate::device::backends::status::{Status, succeeded};
use crate::device::hal::*;
use crate::error::Result;

pub(super) fn allocated(status: Status, address: usize) -> Result<Allocated> {
    match status {
        Ok(()) => Ok(Allocated::At(address)),
        Err(why) if why.code == code::OUT_OF_MEMORY => Ok(Allocated::OutOfMemory(why.into())),
        Err(why) => Err(why.into()),
    }
}

impl<V: Vendor> CopyEngine for Driver<V> {
    fn copy_run(&self, run: &Run) -> Result<()> {
        self.vendor.copy(run)
    }

    fn row_limits(&self, path: CopyPath) -> Result<Option<RowLimits>> {
        if path.peers().is_some() {
            return Ok(None);
        }
        let pitch = self.raw_attribute(path.device, V::MAX_PITCH)? as usize;
        Ok(Some(RowLimits { pitch, width: pitch, height: usize::MAX }))
    }

    /// A driver may refuse a pitch that it did not choose.
    fn copy_rows(&self, rows: &Rows) -> Result<bool> {
        succeeded(self.vendor.copy_rows(rows), V::BAD_PITCH)
    }

    fn memset_widths(&self) -> &[usize] {
        &[4, 2, 1]
    }

    fn memset(&self, memset: &Memset) -> Result<()> {
        Ok(self.common.memset(memset)?)
    }
}
