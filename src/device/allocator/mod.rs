//! One device's caching allocator: the bookkeeping, which calls no driver.
//!
//! A *segment* is one allocation of the driver's. *Blocks* are carved from it by best fit, and free
//! neighbours are joined. All the free space of a segment waits for at most one fence, so that
//! fence's stream can reuse it at once, and any other stream can once the fence is complete.
#![forbid(unsafe_code)]

mod request;
mod segments;

pub(super) use request::{Pool, Request};

use super::gpu_stream::{Fence, Fences, GpuStream};
use super::hal::Memory;
use crate::error::{Result, check_memory};
use request::GRANULE;
use segments::{Bin, FreeRange, Segment, Segments, Totals};
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

const DEFAULT_LIMIT: usize = 256 << 20;
/// A large block is not carved from an idle segment of more than this many times its size.
const MAX_OVERSIZE: usize = 4;

/// A block whose last tensor is gone, with the known work that may still use it.
pub(super) struct Dropped {
    pub(super) range: Range<usize>,
    pub(super) fences: Fences,
}

/// What must finish before a dropped block is reused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ReuseAfter {
    /// The work that its fences name.
    Fences,
    /// All the device's work, since streams that Tenon does not know may use it.
    DeviceSync,
}

/// Which idle segments go back to the driver.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Evict {
    All,
    /// Only as many as bring them under the limit.
    Excess,
}

/// Bytes of the device's own memory.
#[derive(Default)]
pub(super) struct Usage {
    /// What tensors and graphs take.
    pub(super) used: usize,
    /// What is kept for later ones.
    pub(super) cached: usize,
}

#[derive(Default)]
pub(super) struct Allocator {
    segments: Segments,
    /// How many blocks tensors have. The next two queues have room for them all, so that a
    /// deleter, which cannot fail, never allocates.
    lent: usize,
    /// Blocks that have not been looked at since they were dropped.
    dropped: VecDeque<Dropped>,
    /// Blocks that wait for `ReuseAfter::DeviceSync`, the oldest first.
    after_device: VecDeque<Dropped>,
    /// How many blocks have left `after_device`, which is the number of the first that is in it.
    after_device_start: u64,
    after_device_bytes: Totals,
    /// Blocks that wait for a stream other than their segment's.
    after_streams: VecDeque<Dropped>,
    /// The limit that the user has set.
    limit: Option<usize>,
}

/// Handing blocks out.
impl Allocator {
    /// A block from the segments that there are. The request's stream is known to have been ordered
    /// after `waited`.
    pub(super) fn take(
        &mut self,
        request: Request,
        waited: &Fences,
    ) -> Result<Option<Range<usize>>> {
        self.prepare_to_lend()?;
        let own_best =
            self.segments.free_in_bin(Bin::of(request), request.bytes..usize::MAX).next();
        if let Some(FreeRange { address, .. }) = own_best
            && !would_pin(request, self.segments.at(address))
        {
            return Ok(Some(self.lend(address, request.bytes)));
        }
        let is_usable =
            |range: &FreeRange| can_take_over(request, self.segments.at(range.address), waited);
        let usable = self.candidates(request).filter(is_usable);
        let Some(best) = usable.min_by_key(|range| (range.bytes, range.address)) else {
            return Ok(None);
        };
        Ok(Some(self.take_over(request, best.address)))
    }

    /// Frees the dropped blocks, and makes room to take one more back.
    fn prepare_to_lend(&mut self) -> Result<()> {
        self.collect()?;
        self.dropped.try_reserve(self.lent + 1)?;
        self.after_device.try_reserve(self.lent + 1)?;
        Ok(())
    }

    fn lend(&mut self, address: usize, bytes: usize) -> Range<usize> {
        self.lent += 1;
        self.segments.carve(address, bytes)
    }

    /// Gives the segment of a free range to the request's pool and stream, and carves the block.
    fn take_over(&mut self, request: Request, address: usize) -> Range<usize> {
        let fence = match request.stream {
            None => None,
            // Batch 0 is always complete, so this fence only keeps the segment with its stream.
            Some(stream) if self.segments.at(address).is_ready() => {
                Some(Fence { stream: Arc::clone(stream), batch: 0 })
            }
            Some(stream) => Some(stream.now()),
        };
        self.segments.rebind(address, request.pool, fence);
        self.lend(address, request.bytes)
    }

    /// The free ranges that are large enough, whichever stream they wait for. A capture can also
    /// adopt the streams' idle segments, up to a quarter larger than a new one would be.
    fn candidates(&self, request: Request) -> impl Iterator<Item = FreeRange> {
        let largest = request.usual_segment_bytes() / 4 * 5;
        let is_adoptable = move |range: &FreeRange| {
            range.bytes <= largest && self.segments.at(range.address).is_idle()
        };
        let mut adoptable = None;
        if request.pool.is_graph() {
            let of_streams = self.segments.free_in_pool(Pool::StreamOrdered, request);
            adoptable = Some(of_streams.filter(is_adoptable));
        }
        self.segments.free_in_pool(request.pool, request).chain(adoptable.into_iter().flatten())
    }

    /// The best size for a new segment. A graph can free none of its own, so when a temporary has
    /// just outgrown one, the next leaves room for it to go on growing.
    pub(super) fn segment_bytes(&self, request: Request) -> usize {
        if request.pool.is_graph() && !request.is_small() {
            let nearly_enough = request.bytes / 5 * 4..request.bytes;
            let mut ranges = self.segments.free_in_bin(Bin::of(request), nearly_enough);
            if ranges.any(|range| self.segments.at(range.address).is_idle()) {
                return (request.bytes + request.bytes / 2).next_multiple_of(GRANULE);
            }
        }
        request.usual_segment_bytes()
    }

    /// Adds memory from the driver, and carves the block from it.
    pub(super) fn add_segment(
        &mut self,
        request: Request,
        segment: Range<usize>,
    ) -> Result<Range<usize>> {
        let address = segment.start;
        self.segments.add(segment, request);
        self.prepare_to_lend()?;
        Ok(self.take_over(request, address))
    }
}

/// Whether the block would pin a far larger segment, which a large tensor will want again.
fn would_pin(request: Request, segment: &Segment) -> bool {
    let is_oversize = !request.is_small() && segment.bytes / MAX_OVERSIZE > request.bytes;
    is_oversize && segment.is_idle() && !request.is_sharing
}

/// Whether a request may use a segment of another stream, or of none.
fn can_take_over(request: Request, segment: &Segment, waited: &Fences) -> bool {
    let is_ordered = segment.fence.as_ref().is_some_and(|fence| waited.covers(fence));
    if !segment.is_ready() && !is_ordered {
        return false;
    }
    if request.is_device_full {
        // An oversized segment is better freed, but a graph's never can be.
        return !would_pin(request, segment) || segment.pool().is_graph();
    }
    // A stream keeps the segments that it is using.
    let is_spare = segment.is_idle() || !segment.has_stream();
    is_spare && !would_pin(request, segment)
}

/// Taking blocks back.
impl Allocator {
    pub(super) fn give_back(&mut self, block: Dropped, reuse_after: ReuseAfter) {
        self.lent -= 1;
        match reuse_after {
            ReuseAfter::Fences => self.dropped.push_back(block),
            ReuseAfter::DeviceSync => {
                *self.after_device_bytes.of(self.pool_of(&block)) += block.range.len();
                self.after_device.push_back(block);
            }
        }
    }

    pub(super) fn give_back_unused(&mut self, range: Range<usize>) {
        self.give_back(Dropped { range, fences: Fences::default() }, ReuseAfter::Fences);
    }

    fn pool_of(&self, block: &Dropped) -> Pool {
        self.segments.at(block.range.start).pool()
    }

    /// Empties `dropped`.
    fn collect(&mut self) -> Result<()> {
        while !self.dropped.is_empty() {
            self.prepare_to_free()?;
            let block = self.dropped.pop_front().expect("the queue is not empty");
            self.free_or_defer(block);
        }
        Ok(())
    }

    /// Makes room for one more call of `free_or_defer`.
    fn prepare_to_free(&mut self) -> Result<()> {
        self.after_streams.try_reserve(1)?;
        check_memory()
    }

    /// Frees a block if its segment's one fence can cover its work, and otherwise sets it aside.
    fn free_or_defer(&mut self, block: Dropped) {
        let address = block.range.start;
        let segment = self.segments.at(address);
        let pending_count = block.fences.pending().count();
        if pending_count > 1 || !block.fences.pending().all(|fence| can_wait_for(segment, fence)) {
            self.after_streams.push_back(block);
            return;
        }
        if let Some(fence) = block.fences.pending().next() {
            let covers = |own: &Fence| own.is_on(&fence.stream) && own.batch >= fence.batch;
            if !segment.fence.as_ref().is_some_and(covers) {
                self.segments.rebind(address, segment.pool(), Some(fence.clone()));
            }
        }
        self.segments.release(block.range);
    }

    /// Looks again at the blocks that wait for streams.
    pub(super) fn retry_deferred(&mut self) -> Result<()> {
        self.collect()?;
        for _ in 0..self.after_streams.len() {
            check_memory()?;
            let block = self.after_streams.pop_front().expect("each is taken once");
            self.free_or_defer(block);
        }
        Ok(())
    }

    /// Notes that `stream` has been ordered after `waited`. A block that waits for no other work can
    /// then wait for that stream alone.
    pub(super) fn note_order(&mut self, stream: &Arc<GpuStream>, waited: &Fences) -> Result<()> {
        self.collect()?;
        for block in &mut self.after_streams {
            let is_plain = self.segments.at(block.range.start).pool().is_plain();
            let has_waited = block.fences.pending().any(|fence| waited.covers(fence));
            let is_covered = |fence: &Fence| waited.covers(fence) || fence.is_on(stream);
            if !is_plain && has_waited && block.fences.pending().all(is_covered) {
                block.fences = Fences::default();
                block.fences.add(stream.now());
            }
        }
        Ok(())
    }

    /// The work of the blocks that wait for a stream other than their segment's.
    pub(super) fn deferred_work(&self) -> Fences {
        let mut fences = Fences::default();
        for block in &self.after_streams {
            fences.add_all(&block.fences);
        }
        fences
    }

    /// The work that keeps dropped blocks from serving `request`.
    pub(super) fn work_in_the_way(&self, request: Request) -> Fences {
        let segments = self.candidates(request).map(|range| self.segments.at(range.address));
        self.deferred_work_and(segments.filter(|segment| segment.is_idle()))
    }

    /// All the known work that dropped blocks wait for.
    pub(super) fn pending_work(&self) -> Fences {
        self.deferred_work_and(self.segments.iter())
    }

    fn deferred_work_and<'a>(&self, segments: impl Iterator<Item = &'a Segment>) -> Fences {
        let mut fences = self.deferred_work();
        for fence in segments.filter_map(|segment| segment.fence.clone()) {
            fences.add(fence);
        }
        fences
    }

    pub(super) fn has_pending_work(&self) -> bool {
        !self.after_device.is_empty() || !self.pending_work().are_complete()
    }

    /// Numbers the blocks that a wait for the device covers, if it begins after this.
    pub(super) fn before_device_wait(&self) -> u64 {
        self.after_device_start + self.after_device.len() as u64
    }

    /// Frees the blocks that the wait has `covered`.
    pub(super) fn after_device_wait(&mut self, covered: u64) -> Result<()> {
        while self.after_device_start < covered {
            self.prepare_to_free()?;
            let block = self.after_device.pop_front().expect("a covered block is left");
            self.after_device_start += 1;
            *self.after_device_bytes.of(self.pool_of(&block)) -= block.range.len();
            self.free_or_defer(block);
        }
        self.retry_deferred()
    }

    /// Gives a pool's segments to the streams, once no graph uses it.
    pub(super) fn retire(&mut self, pool: Pool) {
        let mut cursor = 0;
        while let Some(address) = self.segments.find_from(cursor, |segment| segment.pool() == pool)
        {
            let fence = self.segments.at(address).fence.clone();
            self.segments.rebind(address, Pool::StreamOrdered, fence);
            cursor = address + 1;
        }
    }
}

/// Whether a segment's free space may come to wait for `fence`, in place of its own.
fn can_wait_for(segment: &Segment, fence: &Fence) -> bool {
    let suits_pool = match segment.pool() {
        Pool::Plain(_) => false,
        Pool::StreamOrdered => fence.is_live(),
        Pool::Graph(_) => !fence.is_live(),
    };
    let is_same_stream = segment.fence.as_ref().is_some_and(|own| own.is_on(&fence.stream));
    suits_pool && (is_same_stream || !segment.has_stream())
}

/// Limits, and giving segments back to the driver.
impl Allocator {
    pub(super) fn limit(&self) -> usize {
        self.limit.unwrap_or(DEFAULT_LIMIT)
    }

    pub(super) fn set_limit(&mut self, bytes: usize) {
        self.limit = Some(bytes);
    }

    fn reaches_limit(&self, bytes: usize) -> bool {
        bytes > 0 && bytes >= self.limit()
    }

    /// Whether the blocks that wait for the device have reached the limit.
    pub(super) fn needs_device_wait(&self) -> bool {
        self.reaches_limit(self.after_device_bytes.sum())
    }

    /// As `needs_device_wait`, counting only stream-ordered blocks, which were exported.
    pub(super) fn needs_device_wait_for_exports(&self) -> bool {
        self.reaches_limit(self.after_device_bytes.ordered)
    }

    /// The kinds of memory of the blocks that wait for the device.
    pub(super) fn waiting_for_device(&self) -> impl Iterator<Item = Memory> {
        self.after_device.iter().map(|block| self.pool_of(block).memory())
    }

    /// Whether a pool's blocks that wait for streams have reached the limit.
    pub(super) fn needs_stream_wait(&self, pool: Pool) -> bool {
        let waiting = self.after_streams.iter().filter(|block| self.pool_of(block) == pool);
        self.reaches_limit(waiting.map(|block| block.range.len()).sum())
    }

    fn idle_bytes(&mut self) -> Totals {
        // A failure leaves blocks where they were, which only keeps their segments.
        let _ = self.collect();
        self.segments.idle_bytes()
    }

    pub(super) fn has_idle_segments(&mut self) -> bool {
        self.idle_bytes().sum() > 0
    }

    /// Whether the idle segments are over the limit. Unless the user has set that, it applies to
    /// plain memory alone.
    pub(super) fn has_excess(&mut self) -> bool {
        let idle = self.idle_bytes();
        match self.limit {
            Some(limit) => idle.sum() > limit,
            None => idle.plain > DEFAULT_LIMIT,
        }
    }

    /// Removes a segment that nothing uses, and gives its kind of memory and its address. It looks
    /// from the address `cursor` up, and advances that.
    pub(super) fn evict(&mut self, cursor: &mut usize, which: Evict) -> Option<(Memory, usize)> {
        let has_excess = self.has_excess();
        if which == Evict::Excess && !has_excess {
            return None;
        }
        let is_counted = |pool| match pool {
            Pool::Plain(_) => true,
            Pool::StreamOrdered => which == Evict::All || self.limit.is_some(),
            Pool::Graph(_) => false,
        };
        let address = self.segments.find_from(*cursor, |segment| {
            is_counted(segment.pool()) && segment.is_idle() && segment.is_ready()
        })?;
        let memory = self.segments.at(address).pool().memory();
        self.segments.remove(address);
        *cursor = address + 1;
        Some((memory, address))
    }

    pub(super) fn usage(&self) -> Usage {
        let is_on_device = |pool: Pool| pool.memory() != Memory::Pinned;
        let is_cached = |pool: Pool| is_on_device(pool) && !pool.is_graph();
        let mut total = 0;
        let mut cached = 0;
        for segment in self.segments.iter() {
            if is_on_device(segment.pool()) {
                total += segment.bytes;
            }
            if is_cached(segment.pool()) {
                cached += segment.free_bytes;
            }
        }
        for block in self.dropped.iter().chain(&self.after_device).chain(&self.after_streams) {
            if is_cached(self.pool_of(block)) {
                cached += block.range.len();
            }
        }
        Usage { used: total - cached, cached }
    }
}
