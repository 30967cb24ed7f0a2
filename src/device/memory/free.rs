//! Gives idle blocks back to the driver.

use crate::device::device::Device;
use crate::device::hal::Unused;
use crate::device::queue::NativeStream;
use crate::device::track::{Block, Cache, Cursor, Eviction};
use crate::error::Result;
use crate::sync::lock;

impl Device {
    /// Frees blocks that nothing uses, and returns the first failure.
    pub(crate) fn evict(&self, which: Eviction) -> Result<()> {
        self.free(None, |cache, cursor| cache.evict(which, cursor))
    }

    /// Frees the idle blocks past the limit. The pool's are freed in the order of `stream`, which
    /// must not be capturing. Freeing the others may synchronize the device, so they are kept while
    /// any capture is open.
    pub(crate) fn trim_on(&self, stream: &NativeStream, mut which: Eviction) -> Result<()> {
        if which == Eviction::Excess && self.runtime().is_capturing() {
            which = Eviction::PooledExcess;
        }
        self.free(Some(stream), |cache, cursor| cache.evict(which, cursor))
    }

    /// Frees a stream's idle blocks in its order, unless it is in a capture or closed.
    pub(super) fn free_in_order(&self, stream: &NativeStream) -> Result<bool> {
        let evict =
            |cache: &mut Cache, cursor: &mut Cursor| cache.evict_of_stream(stream.id, cursor);
        let free = || self.free(Some(stream), evict);
        Ok(stream.if_uncaptured(free)?.is_some())
    }

    /// Frees the blocks that `evict` gives, one at a time so that no list of them is allocated.
    fn free(
        &self,
        stream: Option<&NativeStream>,
        evict: impl Fn(&mut Cache, &mut Cursor) -> Option<Block>,
    ) -> Result<()> {
        let (mut result, mut cursor) = (Ok(()), Cursor::START);
        for Block { address, class, .. } in
            std::iter::from_fn(|| evict(&mut lock(&self.cache), &mut cursor))
        {
            let pool = if class.is_pooled { self.pool()? } else { None };
            // SAFETY: the cache had the only record of this device's block, and evicts one only if
            // nothing uses it but earlier work on `stream`.
            let address = unsafe { Unused::new(address) };
            let freed = match pool.zip(stream) {
                Some((pool, stream)) => {
                    stream.context.run_cleanup(|| pool.free(address, stream.handle))
                }
                None => {
                    self.context.run_cleanup(|| self.context.backend().free(class.memory, address))
                }
            };
            result = result.and(freed);
        }
        result
    }

    /// Frees every block that nothing uses, and the pool's own idle memory.
    pub(super) fn free_all(&self) -> Result<()> {
        self.evict(Eviction::All)?;
        let Some(pool) = self.pool()? else { return Ok(()) };
        self.context.run_relaxed(|| pool.trim(self.id.device_id))
    }
}
