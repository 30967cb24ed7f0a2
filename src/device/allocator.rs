//! One device's caching allocator: the bookkeeping, which calls no driver.
//!
//! A *segment* is one allocation of the driver's. *Blocks* are carved from it by best fit, and free
//! neighbours are joined. All the free space of a segment waits for at most one fence, so that
//! fence's stream can reuse it at once, and any other stream can once the fence is complete.
#![forbid(unsafe_code)]

use super::gpu_stream::{Fence, Fences, GpuStream};
use super::hal::Memory;
use crate::error::{Result, check_memory};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;

const DEFAULT_LIMIT: usize = 256 << 20;
/// Sizes are rounded up to this, which is also the alignment of a block within its segment.
const GRANULE: usize = 256;
/// Blocks up to this size share segments that hold no others, so they never pin a large one.
const MAX_SMALL_BLOCK: usize = 256 << 10;
const SMALL_SEGMENT: usize = 2 << 20;
/// A large block is not carved from an idle segment of more than this many times its size.
const MAX_OVERSIZE: usize = 4;

/// Segments of one pool can stand in for each other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Pool {
    Plain(Memory),
    StreamOrdered,
    /// A capture's, by its id. Its free space still holds the temporaries of graphs.
    Graph(u64),
}

impl Pool {
    pub(super) fn memory(self) -> Memory {
        if let Self::Plain(memory) = self { memory } else { Memory::Device }
    }

    pub(super) fn is_plain(self) -> bool {
        matches!(self, Self::Plain(_))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub(super) pool: Pool,
    /// A multiple of `GRANULE`.
    pub(super) bytes: usize,
    /// The stream in whose order the block will be used. With none, it must be unused already.
    pub(super) stream: Option<&'a Arc<GpuStream>>,
    /// It is for a graph that shares a pool, whose segments are there to be divided.
    pub(super) is_sharing: bool,
}

impl<'a> Request<'a> {
    pub(super) fn new(pool: Pool, bytes: usize, stream: Option<&'a Arc<GpuStream>>) -> Self {
        Self { pool, bytes: bytes.next_multiple_of(GRANULE), stream, is_sharing: false }
    }

    fn is_small(&self) -> bool {
        self.bytes <= MAX_SMALL_BLOCK
    }

    /// The usual size for a new segment. A stream's is rounded up by at most an eighth, so that a
    /// tensor which grows a little at each step does not need a new one each time.
    fn segment_bytes(&self) -> usize {
        match self.pool {
            _ if self.is_small() => SMALL_SEGMENT,
            Pool::StreamOrdered => {
                let step = SMALL_SEGMENT.min(1 << (self.bytes.ilog2() - 3));
                self.bytes.next_multiple_of(step)
            }
            _ => self.bytes,
        }
    }

    /// Whether the block would pin a far larger segment, which a large tensor will want again.
    fn would_pin(&self, segment: &Segment) -> bool {
        let is_oversize = !self.is_small() && segment.bytes / MAX_OVERSIZE > self.bytes;
        is_oversize && segment.is_idle() && !self.is_sharing
    }

    fn bin(&self) -> Bin {
        let stream = self.stream.map_or(0, |stream| stream.id);
        Bin { pool: self.pool, is_small: self.is_small(), stream }
    }
}

/// A block whose last tensor is gone, with the work that may still use it.
pub(super) struct Dropped {
    pub(super) range: Range<usize>,
    pub(super) fences: Fences,
}

/// Groups the free ranges that one kind of request can take at once.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Bin {
    pool: Pool,
    is_small: bool,
    /// The id of the stream of the segment's fence, or 0.
    stream: u64,
}

struct Segment {
    bytes: usize,
    bin: Bin,
    /// The size of each free range, by its address.
    free: BTreeMap<usize, usize>,
    free_bytes: usize,
    /// After this, no work uses the free ranges.
    fence: Option<Fence>,
}

impl Segment {
    fn is_idle(&self) -> bool {
        self.free_bytes == self.bytes
    }

    /// Whether a stream that is still open has been allocating from it.
    fn has_stream(&self) -> bool {
        self.fence.as_ref().is_some_and(|fence| !fence.stream.is_finished())
    }

    fn is_ready(&self) -> bool {
        self.fence.as_ref().is_none_or(Fence::is_complete)
    }
}

/// A number of bytes in the plain pools, and one in the stream-ordered pool.
#[derive(Default)]
struct Totals {
    plain: usize,
    ordered: usize,
}

impl Totals {
    fn of(&mut self, is_plain: bool) -> &mut usize {
        if is_plain { &mut self.plain } else { &mut self.ordered }
    }
}

#[derive(Default)]
pub(super) struct Allocator {
    /// By address.
    segments: BTreeMap<usize, Segment>,
    /// Every free range, as its bin, size and address.
    free: BTreeSet<(Bin, usize, usize)>,
    /// How many blocks tensors have. The next two queues have room for them all, so that a
    /// deleter, which cannot fail, never allocates.
    lent: usize,
    /// Blocks that have not been looked at since they were dropped.
    dropped: VecDeque<Dropped>,
    /// Blocks that streams unknown to Tenon may use, the oldest first.
    after_device: VecDeque<Dropped>,
    /// How many blocks have ever joined `after_device`.
    after_device_count: u64,
    after_device_bytes: Totals,
    /// Blocks that wait for a stream other than their segment's.
    after_streams: VecDeque<Dropped>,
    /// The segments that are wholly free, apart from graphs'.
    idle_bytes: Totals,
    /// The limit that the user has set.
    limit: Option<usize>,
}

/// Handing blocks out.
impl Allocator {
    /// A block from the segments that there are. The request's stream is known to have been ordered
    /// after `waited`. Unless the device `is_full`, a stream keeps the segments that it is using.
    pub(super) fn take(
        &mut self,
        request: Request,
        waited: &Fences,
        is_full: bool,
    ) -> Result<Option<Range<usize>>> {
        self.prepare()?;
        let bin = request.bin();
        let own = self.free.range((bin, request.bytes, 0)..=(bin, usize::MAX, 0)).next();
        if let Some(&(_, _, address)) = own.filter(|it| !request.would_pin(self.segment_at(it.2))) {
            return Ok(Some(self.carve(address, request.bytes)));
        }
        let is_usable = |segment: &Segment| {
            let is_safe = segment.is_ready() || segment.fence.iter().all(|it| waited.covers(it));
            let is_spare = segment.is_idle() || !segment.has_stream() || is_full;
            let can_never_be_freed = matches!(segment.bin.pool, Pool::Graph(_));
            is_safe && is_spare && (!request.would_pin(segment) || is_full && can_never_be_freed)
        };
        let usable = self.candidates(request).filter(|(_, _, segment)| is_usable(segment));
        let best = usable.map(|(bytes, address, _)| (bytes, address)).min();
        Ok(best.map(|(_, address)| self.take_over(request, address)))
    }

    /// Frees the dropped blocks, and makes room to take one more back.
    fn prepare(&mut self) -> Result<()> {
        self.collect()?;
        self.dropped.try_reserve(self.lent + 1)?;
        Ok(self.after_device.try_reserve(self.lent + 1)?)
    }

    /// Gives the segment of a free range to the request's pool and stream, and carves the block.
    fn take_over(&mut self, request: Request, address: usize) -> Range<usize> {
        let is_ready = self.segment_at(address).is_ready();
        // A fence that is complete only keeps the segment with its stream.
        let fence = request.stream.map(|stream| match is_ready {
            true => Fence { stream: Arc::clone(stream), batch: 0 },
            false => stream.now(),
        });
        self.rebind(address, request.pool, fence);
        self.carve(address, request.bytes)
    }

    /// The free ranges that are large enough, whichever stream they wait for: their sizes,
    /// addresses and segments. A capture can also adopt an idle segment of about the right size.
    fn candidates(&self, request: Request) -> impl Iterator<Item = (usize, usize, &Segment)> {
        let is_small = request.is_small();
        let needed = request.bytes;
        let ranges_of = move |pool| {
            let first = Bin { pool, is_small, stream: 0 };
            let last = Bin { stream: u64::MAX, ..first };
            let ranges = self.free.range((first, 0, 0)..(last, 0, 0));
            let ranges = ranges.filter(move |&&(_, bytes, _)| bytes >= needed);
            ranges.map(|&(_, bytes, address)| (bytes, address, self.segment_at(address)))
        };
        let largest = request.segment_bytes() / 4 * 5;
        let adoptable =
            matches!(request.pool, Pool::Graph(_)).then(|| ranges_of(Pool::StreamOrdered));
        let adoptable = adoptable.into_iter().flatten();
        let adoptable = adoptable.filter(move |range| range.2.is_idle() && range.0 <= largest);
        ranges_of(request.pool).chain(adoptable)
    }

    /// The best size for a new segment. A graph can free none of its own, so when a temporary has
    /// just outgrown one, the next leaves room for it to go on growing.
    pub(super) fn segment_bytes(&self, request: Request) -> usize {
        let bin = request.bin();
        let mut nearly_enough =
            self.free.range((bin, request.bytes / 5 * 4, 0)..(bin, request.bytes, 0));
        let is_growing = matches!(request.pool, Pool::Graph(_))
            && !request.is_small()
            && nearly_enough.any(|it| self.segment_at(it.2).is_idle());
        if is_growing {
            (request.bytes + request.bytes / 2).next_multiple_of(GRANULE)
        } else {
            request.segment_bytes()
        }
    }

    /// Adds memory from the driver, and carves the block from it.
    pub(super) fn add_segment(
        &mut self,
        request: Request,
        address: usize,
        bytes: usize,
    ) -> Result<Range<usize>> {
        let bin = Bin { stream: 0, ..request.bin() };
        let segment = Segment { bytes, bin, free: BTreeMap::new(), free_bytes: 0, fence: None };
        self.segments.insert(address, segment);
        self.join(address..address + bytes);
        self.prepare()?;
        Ok(self.take_over(request, address))
    }

    /// Takes `bytes` from the front of the free range at `address`.
    fn carve(&mut self, address: usize, mut bytes: usize) -> Range<usize> {
        let (bin, available) = self.remove_free(address);
        // No request would fit a small remainder of a large segment.
        if !bin.is_small && available - bytes <= MAX_SMALL_BLOCK {
            bytes = available;
        }
        if available > bytes {
            self.insert_free(address + bytes..address + available);
        }
        self.lent += 1;
        address..address + bytes
    }
}

/// Taking blocks back.
impl Allocator {
    pub(super) fn give_back(&mut self, block: Dropped, needs_device_wait: bool) {
        self.lent -= 1;
        if needs_device_wait {
            *self.after_device_bytes.of(self.is_plain(&block)) += block.range.len();
            self.after_device_count += 1;
            self.after_device.push_back(block);
        } else {
            self.dropped.push_back(block);
        }
    }

    pub(super) fn give_back_unused(&mut self, range: Range<usize>) {
        self.give_back(Dropped { range, fences: Fences::default() }, false);
    }

    fn collect(&mut self) -> Result<()> {
        while !self.dropped.is_empty() {
            self.make_room()?;
            let block = self.dropped.pop_front().expect("the queue is not empty");
            self.free_or_defer(block);
        }
        Ok(())
    }

    /// For one more call of `free_or_defer`.
    fn make_room(&mut self) -> Result<()> {
        self.after_streams.try_reserve(1)?;
        check_memory()
    }

    fn free_or_defer(&mut self, block: Dropped) {
        let segment = self.segment_at(block.range.start);
        let pool = segment.bin.pool;
        let mut pending = block.fences.pending();
        match (pending.next(), pending.next()) {
            (None, _) => {}
            (Some(fence), None) if can_wait_for(segment, fence) => {
                let known =
                    segment.fence.as_ref().filter(|_| segment.bin.stream == fence.stream.id);
                if known.is_none_or(|known| known.batch < fence.batch) {
                    self.rebind(block.range.start, pool, Some(fence.clone()));
                }
            }
            _ => {
                drop(pending);
                self.after_streams.push_back(block);
                return;
            }
        }
        self.join(block.range.clone());
    }

    /// Looks again at the blocks that wait for streams. `stream` has been ordered after `waited`,
    /// so it alone now stands for that work.
    pub(super) fn retry_deferred(
        &mut self,
        follower: Option<(&Arc<GpuStream>, &Fences)>,
    ) -> Result<()> {
        self.collect()?;
        for _ in 0..self.after_streams.len() {
            check_memory()?;
            let mut block = self.after_streams.pop_front().expect("each is taken once");
            if let Some((stream, waited)) = follower
                && !self.is_plain(&block)
                && block.fences.pending().any(|fence| waited.covers(fence))
                && block.fences.pending().all(|it| waited.covers(it) || it.stream.id == stream.id)
            {
                block.fences = Fences::default();
                block.fences.add(stream.now());
            }
            self.free_or_defer(block);
        }
        Ok(())
    }

    /// The work of the blocks that wait for a stream other than their segment's.
    pub(super) fn deferred_work(&self) -> Fences {
        let mut fences = Fences::default();
        self.after_streams.iter().for_each(|block| fences.add_all(&block.fences));
        fences
    }

    /// The work that keeps dropped blocks from serving `request`.
    pub(super) fn fences_in_the_way(&self, request: Request) -> Fences {
        let mut fences = self.deferred_work();
        let idle = self.candidates(request).filter(|range| range.2.is_idle());
        let waiting = idle.filter_map(|range| range.2.fence.clone());
        waiting.for_each(|fence| fences.add(fence));
        fences
    }

    /// All the known work that dropped blocks wait for.
    pub(super) fn pending_work(&self) -> Fences {
        let mut fences = self.deferred_work();
        let waiting = self.segments.values().filter_map(|segment| segment.fence.clone());
        waiting.for_each(|fence| fences.add(fence));
        fences
    }

    pub(super) fn has_pending_work(&self) -> bool {
        !self.after_device.is_empty() || !self.pending_work().are_complete()
    }

    /// Identifies the blocks that a wait for the device covers, if it begins after this.
    pub(super) fn before_device_wait(&self) -> u64 {
        self.after_device_count
    }

    pub(super) fn after_device_wait(&mut self, covered: u64) -> Result<()> {
        while self.after_device_count - (self.after_device.len() as u64) < covered {
            self.make_room()?;
            let block = self.after_device.pop_front().expect("a covered block is left");
            *self.after_device_bytes.of(self.is_plain(&block)) -= block.range.len();
            self.free_or_defer(block);
        }
        self.retry_deferred(None)
    }

    /// Gives a pool's segments to the streams, once no graph uses it.
    pub(super) fn retire(&mut self, pool: Pool) {
        let mut next = 0;
        while let Some((&address, segment)) =
            self.segments.range(next..).find(|(_, segment)| segment.bin.pool == pool)
        {
            next = address + 1;
            self.rebind(address, Pool::StreamOrdered, segment.fence.clone());
        }
    }
}

/// Whether a segment's free space may come to wait for `fence`, in place of its own.
fn can_wait_for(segment: &Segment, fence: &Fence) -> bool {
    let suits_pool = match segment.bin.pool {
        Pool::Plain(_) => false,
        Pool::StreamOrdered => fence.stream.capture.is_none(),
        Pool::Graph(_) => fence.stream.capture.is_some(),
    };
    suits_pool && (!segment.has_stream() || segment.bin.stream == fence.stream.id)
}

/// Limits, and giving segments back to the driver.
impl Allocator {
    pub(super) fn limit(&self) -> usize {
        self.limit.unwrap_or(DEFAULT_LIMIT)
    }

    pub(super) fn set_limit(&mut self, bytes: usize) {
        self.limit = Some(bytes);
    }

    /// Whether the blocks that need a wait for the device have reached the limit.
    pub(super) fn needs_device_wait(&self, counts_plain: bool) -> bool {
        let Totals { plain, ordered } = self.after_device_bytes;
        let waiting = if counts_plain { plain + ordered } else { ordered };
        waiting > 0 && waiting >= self.limit()
    }

    /// The kinds of memory of the blocks that need such a wait.
    pub(super) fn waiting_for_device(&self) -> impl Iterator<Item = Memory> {
        self.after_device.iter().map(|block| self.pool_of(block).memory())
    }

    /// Whether a pool's blocks that wait for streams have reached the limit.
    pub(super) fn needs_stream_wait(&self, pool: Pool) -> bool {
        let waiting = self.after_streams.iter().filter(|block| self.pool_of(block) == pool);
        waiting.map(|block| block.range.len()).sum::<usize>() >= self.limit().max(1)
    }

    pub(super) fn has_idle_segments(&mut self) -> bool {
        let _ = self.collect();
        self.idle_bytes.plain + self.idle_bytes.ordered > 0
    }

    /// Whether the idle segments are over the limit. Unless the user has set that, it applies to
    /// plain memory alone.
    pub(super) fn has_excess(&mut self) -> bool {
        // A failure leaves blocks where they were, which only keeps their segments.
        let _ = self.collect();
        let Totals { plain, ordered } = self.idle_bytes;
        self.limit.map_or(plain > DEFAULT_LIMIT, |limit| plain + ordered > limit)
    }

    /// Removes a segment that nothing uses, at the address `cursor` or above, and advances that.
    /// Without `all`, only while there is an excess.
    pub(super) fn evict(&mut self, cursor: &mut usize, all: bool) -> Option<(Memory, usize)> {
        if !self.has_excess() && !all {
            return None;
        }
        let counts_ordered = all || self.limit.is_some();
        let (&address, segment) = self.segments.range(*cursor..).find(|(_, segment)| {
            let pool = segment.bin.pool;
            let is_counted = pool.is_plain() || counts_ordered && pool == Pool::StreamOrdered;
            is_counted && segment.is_idle() && segment.is_ready()
        })?;
        let memory = segment.bin.pool.memory();
        self.remove_free(address);
        self.segments.remove(&address);
        *cursor = address + 1;
        Some((memory, address))
    }

    /// The bytes of the device's own memory that tensors and graphs take, and those that are kept
    /// for later ones.
    pub(super) fn used_and_cached(&self) -> (usize, usize) {
        let is_cached = |pool: Pool| !matches!(pool, Pool::Graph(_) | Pool::Plain(Memory::Pinned));
        let segments = self.segments.values();
        let on_device = segments.clone().filter(|it| it.bin.pool.memory() != Memory::Pinned);
        let total: usize = on_device.map(|segment| segment.bytes).sum();
        let free = segments.filter(|it| is_cached(it.bin.pool)).map(|it| it.free_bytes);
        let blocks = self.dropped.iter().chain(&self.after_device).chain(&self.after_streams);
        let dropped = blocks.filter(|it| is_cached(self.pool_of(it))).map(|it| it.range.len());
        let cached: usize = free.chain(dropped).sum();
        (total - cached, cached)
    }
}

/// The free ranges.
impl Allocator {
    /// The segment that contains `address`.
    fn segment_at(&self, address: usize) -> &Segment {
        self.segments.range(..=address).next_back().expect(IN_A_SEGMENT).1
    }

    fn pool_of(&self, block: &Dropped) -> Pool {
        self.segment_at(block.range.start).bin.pool
    }

    fn is_plain(&self, block: &Dropped) -> bool {
        self.pool_of(block).is_plain()
    }

    /// Frees a range, and joins it with its free neighbours.
    fn join(&mut self, mut range: Range<usize>) {
        let free = &self.segment_at(range.start).free;
        let before = free.range(..range.start).next_back();
        let before = before.filter(|&(&address, &bytes)| address + bytes == range.start);
        let before = before.map(|(&address, _)| address);
        if free.contains_key(&range.end) {
            range.end += self.remove_free(range.end).1;
        }
        if let Some(address) = before {
            self.remove_free(address);
            range.start = address;
        }
        self.insert_free(range);
    }

    fn insert_free(&mut self, range: Range<usize>) {
        let segment = self.segments.range_mut(..=range.start).next_back().expect(IN_A_SEGMENT).1;
        segment.free.insert(range.start, range.len());
        segment.free_bytes += range.len();
        self.free.insert((segment.bin, range.len(), range.start));
        if segment.is_idle() && !matches!(segment.bin.pool, Pool::Graph(_)) {
            *self.idle_bytes.of(segment.bin.pool.is_plain()) += segment.bytes;
        }
    }

    /// Gives the bin and the size of the free range that began at `address`.
    fn remove_free(&mut self, address: usize) -> (Bin, usize) {
        let segment = self.segments.range_mut(..=address).next_back().expect(IN_A_SEGMENT).1;
        if segment.is_idle() && !matches!(segment.bin.pool, Pool::Graph(_)) {
            *self.idle_bytes.of(segment.bin.pool.is_plain()) -= segment.bytes;
        }
        let bytes = segment.free.remove(&address).expect("a free range begins there");
        segment.free_bytes -= bytes;
        self.free.remove(&(segment.bin, bytes, address));
        (segment.bin, bytes)
    }

    /// Changes the pool and the fence of the segment that contains `address`.
    fn rebind(&mut self, address: usize, pool: Pool, fence: Option<Fence>) {
        let segment = self.segments.range_mut(..=address).next_back().expect(IN_A_SEGMENT).1;
        let old = segment.bin;
        let stream = fence.as_ref().map_or(0, |fence| fence.stream.id);
        segment.bin = Bin { pool, stream, ..old };
        segment.fence = fence;
        if segment.bin == old {
            return;
        }
        for (&address, &bytes) in &segment.free {
            self.free.remove(&(old, bytes, address));
            self.free.insert((segment.bin, bytes, address));
        }
        if segment.is_idle() {
            match (old.pool, pool) {
                (Pool::StreamOrdered, Pool::Graph(_)) => self.idle_bytes.ordered -= segment.bytes,
                (Pool::Graph(_), Pool::StreamOrdered) => self.idle_bytes.ordered += segment.bytes,
                _ => {}
            }
        }
    }
}

const IN_A_SEGMENT: &str = "every block is in a segment";
