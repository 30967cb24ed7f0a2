//! The driver's copies, fills and stream-ordered pool.

use super::sys::{PoolAccess, Pools};
use super::{Driver, Vendor, code};
use crate::device::backends::loader::{Status, read, succeeded};
use crate::device::backends::pieces::{CopyEngine, RowLimits, Rows};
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

    /// Lets device `user` read and write the pool of device `owner`.
    pub(super) fn share_pool(&self, owner: i32, user: i32) -> Result<()> {
        let api = self.pools()?;
        let pool = read(|out| api.device_pool(out, self.devices[owner as usize]))?;
        // SAFETY: there is one description.
        Ok(unsafe { api.set_access(pool, &PoolAccess::read_and_write(user), 1) }?)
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

    unsafe fn free(&self, address: usize, stream: StreamHandle) -> Result<()> {
        // SAFETY: by the caller's promise.
        Ok(unsafe { self.pools()?.free(address, stream) }?)
    }

    fn trim(&self, device: i32) -> Result<()> {
        let api = self.pools()?;
        Ok(api.trim(read(|out| api.device_pool(out, self.devices[device as usize]))?, 0)?)
    }
}

impl<V: Vendor> CopyEngine for Driver<V> {
    unsafe fn copy_run(
        &self,
        from: usize,
        to: usize,
        bytes: usize,
        path: CopyPath,
        stream: StreamHandle,
    ) -> Result<()> {
        // SAFETY: by the caller's promise.
        unsafe { self.vendor.copy(from, to, bytes, path, stream) }
    }

    fn row_limits(&self, path: CopyPath) -> Result<Option<RowLimits>> {
        if path.peers().is_some() {
            return Ok(None);
        }
        let pitch = self.raw_attribute(path.device, V::MAX_PITCH)? as usize;
        Ok(Some(RowLimits { pitch, width: pitch, height: usize::MAX }))
    }

    /// A driver may refuse a pitch that it did not choose.
    unsafe fn copy_rows(&self, rows: &Rows, path: CopyPath, stream: StreamHandle) -> Result<bool> {
        // SAFETY: by the caller's promise.
        succeeded(unsafe { self.vendor.copy_rows(rows, path, stream) }, V::BAD_PITCH)
    }

    fn fill_widths(&self, _: CopyPath) -> &[usize] {
        &[4, 2, 1]
    }

    unsafe fn fill_run(
        &self,
        at: usize,
        pattern: &[u8],
        count: usize,
        stream: StreamHandle,
    ) -> Result<()> {
        let api = &self.common;
        // SAFETY: by the caller's promise.
        Ok(unsafe {
            match *pattern {
                [a] => api.fill_8(at, a, count, stream),
                [a, b] => api.fill_16(at, u16::from_ne_bytes([a, b]), count, stream),
                [a, b, c, d] => api.fill_32(at, u32::from_ne_bytes([a, b, c, d]), count, stream),
                _ => unreachable!("a pattern has one of the three widths"),
            }
        }?)
    }
}
