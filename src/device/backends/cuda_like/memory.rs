//! The driver's copies, fills and stream-ordered pool.
#![forbid(unsafe_code)]

use super::sys::Pools;
use super::{Driver, Vendor, code};
use crate::device::backends::loader::{Status, read, succeeded};
use crate::device::backends::pieces::{CopyEngine, Memset, RowLimits, Rows, Run};
use crate::device::hal::*;
use crate::error::Result;

pub(super) fn allocated(status: Status, address: usize) -> Result<Allocation> {
    match status {
        Ok(()) => Ok(Allocation::At(address)),
        Err(why) if why.code == code::OUT_OF_MEMORY => Ok(Allocation::OutOfMemory(why.into())),
        Err(why) => Err(why.into()),
    }
}

impl<V> Driver<V> {
    fn pools(&self) -> Result<&Pools> {
        self.pools.as_ref().ok_or_else(|| unsupported("memory pool"))
    }

    /// Lets device `user` read and write the pool of device `holder`.
    pub(super) fn share_pool(&self, holder: i32, user: i32) -> Result<()> {
        let api = self.pools()?;
        let pool = read(|out| api.device_pool(out, self.devices[holder as usize]))?;
        Ok(api.share(pool, user)?)
    }
}

/// The pool is the device's current one, which the host shares, so its release threshold is left
/// alone. Tenon's own cache keeps the blocks that are reused often.
impl<V: Vendor> Pool for Driver<V> {
    fn allocate(&self, bytes: usize, stream: StreamHandle) -> Result<Allocation> {
        let mut address = 0;
        let status = self.pools()?.allocate(&mut address, bytes, stream);
        allocated(status, address)
    }

    fn free(&self, address: Unused, stream: StreamHandle) -> Result<()> {
        Ok(self.pools()?.free(address, stream)?)
    }

    fn trim(&self, device: i32) -> Result<()> {
        let api = self.pools()?;
        Ok(api.trim(read(|out| api.device_pool(out, self.devices[device as usize]))?, 0)?)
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
