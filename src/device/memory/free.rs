//! Gives idle blocks back to the driver.

use crate::device::device::Device;
use crate::device::queue::NativeStream;
use crate::device::track::{Block, Eviction};
use crate::error::Result;
use crate::sync::lock;

impl Device {
    /// Frees blocks that nothing uses, and returns the first failure.
    pub(crate) fn evict(&self, which: Eviction) -> Result<()> {
        let blocks = lock(&self.cache).evict(which);
        self.free(blocks, None)
    }

    /// Frees the idle blocks past the limit; those of the pool in the order of a stream that the
    /// caller keeps uncaptured. The others may wait for the device, so not during a capture.
    pub(crate) fn trim_on(&self, stream: &NativeStream, mut which: Eviction) -> Result<()> {
        if which == Eviction::Excess && self.runtime().is_capturing() {
            which = Eviction::PooledExcess;
        }
        let blocks = lock(&self.cache).evict(which);
        self.free(blocks, Some(stream))
    }

    /// Frees a stream's idle blocks in its order, unless it is in a capture or closed.
    pub(super) fn free_in_order(&self, stream: &NativeStream) -> Result<bool> {
        let free = || {
            let blocks = lock(&self.cache).evict_stream(stream.id);
            self.free(blocks, Some(stream))
        };
        Ok(stream.if_uncaptured(free)?.is_some())
    }

    /// The blocks have left the cache, and nothing uses them but earlier work on `stream`.
    fn free(&self, blocks: Vec<Block>, stream: Option<&NativeStream>) -> Result<()> {
        let mut result = Ok(());
        for Block { address, class, .. } in blocks {
            let pool = if class.is_pooled { self.pool()? } else { None };
            // SAFETY: the block came from this allocator, and the cache had its only record.
            let freed = unsafe {
                match pool.zip(stream) {
                    Some((pool, stream)) => {
                        stream.context.run_cleanup(|| pool.free(address, stream.handle))
                    }
                    None => self
                        .context
                        .run_cleanup(|| self.context.backend().free(class.memory, address)),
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
