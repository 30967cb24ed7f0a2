//! Finds a block: in the cache, or else from the driver.
#![forbid(unsafe_code)]

use super::settle::Reason;
use crate::device::device::Device;
use crate::device::hal::{Allocation, Memory};
use crate::device::queue::{NativeStream, Queue};
use crate::device::track::{Block, Class, Eviction, MAX_PIECE, SLAB, Users};
use crate::error::{Error, Lossy, Result};
use crate::sync::lock;

/// Sizes are rounded up to this, which is also the alignment of a piece of a slab.
const GRANULE: usize = 256;
/// An allocation polls retired streams until this many have proved busy.
const BUSY_POLLS: usize = 2;

impl Device {
    fn rounded(&self, bytes: usize) -> usize {
        let padding = self.runtime().capabilities.block_padding;
        let bytes = (bytes + padding).next_multiple_of(GRANULE);
        if bytes <= MAX_PIECE { bytes.next_power_of_two() } else { bytes }
    }

    /// A block of at least `bytes` that any stream may use at once.
    pub(crate) fn obtain(&self, memory: Memory, bytes: usize) -> Result<Block> {
        let (class, bytes) = (Class { memory, is_pooled: false }, self.rounded(bytes));
        let take = || lock(&self.cache).take(class, bytes, None);
        // Check the limit first; otherwise pending blocks could grow without bound during cache
        // hits.
        let is_full = lock(&self.cache).is_full(&[Users::Escaped, Users::Anywhere]);
        if is_full {
            self.settle_device(Reason::Allocation)?;
        }
        let cached = take().or_else(|| {
            self.poll_retired(BUSY_POLLS);
            take()
        });
        if (is_full || cached.is_none()) && !self.runtime().is_capturing() {
            // A block that cannot be freed is no reason to refuse this one.
            let _ = self.evict(Eviction::Excess);
        }
        cached.map_or_else(|| self.obtain_new(class, bytes, None), Ok)
    }

    /// A block of at least `bytes` for later work on a stream, which the caller keeps uncaptured.
    pub(crate) fn obtain_on(&self, queue: &Queue, bytes: usize) -> Result<Block> {
        let (stream, is_pooled) = (&*queue.stream, self.pool()?.is_some());
        let (class, mut bytes) = (Class { memory: Memory::Device, is_pooled }, self.rounded(bytes));
        if !is_pooled {
            // These blocks are never evicted, so round to four sizes per power of two to bound
            // them.
            bytes = bytes.next_multiple_of(GRANULE.max(1 << (bytes.ilog2() - 2)));
        }
        let take = || lock(&self.cache).take(class, bytes, Some(stream.id));
        queue.note_ordered_memory();
        if let Some(block) = take() {
            return Ok(block);
        }
        self.poll_retired(BUSY_POLLS);
        let has_too_many_escaped = lock(&self.cache).is_full(&[Users::Escaped]);
        if has_too_many_escaped {
            self.settle_device(Reason::Allocation)?;
        }
        let has_too_many = lock(&self.cache).are_streams_full(is_pooled);
        if has_too_many {
            self.reclaim_for(stream, is_pooled)?;
        }
        if let Some(block) = take() {
            return Ok(block);
        }
        if !is_pooled {
            lock(&self.cache).raise_allowance(bytes);
        } else if has_too_many {
            self.free_in_order(stream)?;
        }
        self.trim_on(stream, Eviction::PooledExcess)?;
        self.obtain_new(class, bytes, Some(stream))
    }

    /// Reclaims other streams' idle blocks without blocking the host. Each stream frees its own to
    /// the pool; or, failing that, `stream` waits for that stream on the device and inherits them.
    fn reclaim_for(&self, stream: &NativeStream, is_pooled: bool) -> Result<()> {
        for other in self.all_queues()? {
            let (id, cache) = (other.stream.id, lock(&self.cache));
            let (is_wanted, epoch) = (id != stream.id && cache.has_blocks_of(id), cache.now());
            drop(cache);
            if is_wanted
                && !(is_pooled && self.free_in_order(&other.stream)?)
                && other.order_before(stream)?
            {
                lock(&self.cache).hand_over(id, epoch, Users::Stream(stream.id));
            }
        }
        Ok(())
    }

    fn obtain_new(
        &self,
        class: Class,
        bytes: usize,
        stream: Option<&NativeStream>,
    ) -> Result<Block> {
        if bytes <= MAX_PIECE && !class.is_pooled {
            let mut slab = lock(&self.cache).take(class, SLAB, None);
            if slab.is_none() {
                slab = self.allocate(class, SLAB, None)?.ok();
            }
            if let Some(slab) = slab
                && let Some(piece) = lock(&self.cache).carve(slab, bytes)?
            {
                return Ok(piece);
            }
        }
        if let Ok(block) = self.allocate(class, bytes, stream)? {
            return Ok(block);
        }
        // Memory has run out. The pool can reuse what it is given back with no wait at all.
        if let Some(stream) = stream.filter(|_| class.is_pooled) {
            self.reclaim_for(stream, true)?;
            self.free_in_order(stream)?;
            if let Ok(block) = self.allocate(class, bytes, Some(stream))? {
                return Ok(block);
            }
        }
        // Next, wait for each known stream. Unlike a wait for the device, that breaks no capture.
        let retry = || {
            if let Some(block) = lock(&self.cache).take(class, bytes, None) {
                return Ok(Ok(block));
            }
            self.free_all()?;
            self.allocate(class, bytes, stream)
        };
        self.settle_streams()?;
        let error = match retry()? {
            Ok(block) => return Ok(block),
            Err(error) => error,
        };
        let has_waiting_blocks = lock(&self.cache).waiting().next().is_some();
        if !has_waiting_blocks && lock(&self.queues).retired.is_empty() {
            return Err(error);
        }
        if !self.settle_everything(Reason::Allocation)? {
            return Err(Error::runtime(format!(
                "{}; the memory of dropped tensors cannot be reused until a capture ends, \
                 unless it came from TenonStreamEmpty",
                Lossy(error.message())
            )));
        }
        retry()?
    }

    /// Asks the driver. The inner error is that it has no memory left.
    fn allocate(
        &self,
        class: Class,
        bytes: usize,
        stream: Option<&NativeStream>,
    ) -> Result<Result<Block>> {
        let pool = if class.is_pooled { self.pool()?.zip(stream) } else { None };
        lock(&self.cache).begin_allocation()?;
        let mut made = None;
        let context = pool.map_or(&self.context, |(_, stream)| &stream.context);
        let result = context.run_relaxed(|| {
            let allocation = match pool {
                Some((pool, stream)) => pool.allocate(bytes, stream.handle)?,
                None => context.backend().allocate(class.memory, bytes)?,
            };
            Ok(match allocation {
                Allocation::At(address) => {
                    let block = *made.insert(Block { address, bytes, class, is_piece: false });
                    lock(&self.cache).note_allocated(block);
                    Ok(block)
                }
                Allocation::OutOfMemory(error) => Err(error),
            })
        });
        if made.is_none() {
            lock(&self.cache).cancel_allocation();
        } else if let (Err(_), Some(block)) = (&result, made) {
            // Only leaving the context failed.
            let users = pool.map_or(Users::Nowhere, |(_, stream)| Users::Stream(stream.id));
            lock(&self.cache).put(block, users);
        }
        result
    }
}
