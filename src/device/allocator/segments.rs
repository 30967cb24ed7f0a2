//! The driver's allocations, and an index of their free ranges.

use super::request::{MAX_SMALL_BLOCK, Pool, Request};
use crate::device::gpu_stream::Fence;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

const IN_A_SEGMENT: &str = "every block is in a segment";

/// Groups the free ranges that one kind of request can take at once.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Bin {
    pub(super) pool: Pool,
    is_small: bool,
    /// The id of the stream of the segment's fence, or 0.
    stream: u64,
}

impl Bin {
    pub(super) fn of(request: Request) -> Self {
        let stream = request.stream.map_or(0, |stream| stream.id);
        Self { pool: request.pool, is_small: request.is_small(), stream }
    }
}

/// Ordered so that the best fit in a bin is the first that is large enough.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FreeRange {
    bin: Bin,
    pub(super) bytes: usize,
    pub(super) address: usize,
}

/// One allocation of the driver's.
pub(super) struct Segment {
    pub(super) bytes: usize,
    bin: Bin,
    /// The size of each free range, by its address.
    free: BTreeMap<usize, usize>,
    pub(super) free_bytes: usize,
    /// After this, no work uses the free ranges.
    pub(super) fence: Option<Fence>,
}

impl Segment {
    pub(super) fn pool(&self) -> Pool {
        self.bin.pool
    }

    /// Whether all of it is free.
    pub(super) fn is_idle(&self) -> bool {
        self.free_bytes == self.bytes
    }

    /// Whether a stream that is still open has been allocating from it.
    pub(super) fn has_stream(&self) -> bool {
        self.fence.as_ref().is_some_and(|fence| !fence.stream.is_finished())
    }

    /// Whether no work uses its free ranges.
    pub(super) fn is_ready(&self) -> bool {
        self.fence.as_ref().is_none_or(Fence::is_complete)
    }

    /// What it adds to `Segments::idle_bytes`.
    fn idle_bytes(&self) -> usize {
        if self.is_idle() && !self.pool().is_graph() { self.bytes } else { 0 }
    }
}

/// A number of bytes in the plain pools, and one in the others.
#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    pub(super) plain: usize,
    pub(super) ordered: usize,
}

impl Totals {
    pub(super) fn of(&mut self, pool: Pool) -> &mut usize {
        if pool.is_plain() { &mut self.plain } else { &mut self.ordered }
    }

    pub(super) fn sum(self) -> usize {
        self.plain + self.ordered
    }
}

#[derive(Default)]
pub(super) struct Segments {
    by_address: BTreeMap<usize, Segment>,
    free: BTreeSet<FreeRange>,
    /// The segments that are wholly free, apart from graphs'.
    idle_bytes: Totals,
}

/// Looking.
impl Segments {
    /// The segment that contains `address`.
    pub(super) fn at(&self, address: usize) -> &Segment {
        let (_, segment) = self.by_address.range(..=address).next_back().expect(IN_A_SEGMENT);
        segment
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Segment> {
        self.by_address.values()
    }

    /// The address of the first segment that is `wanted`, at `start` or above.
    pub(super) fn find_from(
        &self,
        start: usize,
        wanted: impl Fn(&Segment) -> bool,
    ) -> Option<usize> {
        let (&address, _) = self.by_address.range(start..).find(|(_, segment)| wanted(segment))?;
        Some(address)
    }

    /// A bin's free ranges of those sizes, the smallest first.
    pub(super) fn free_in_bin(
        &self,
        bin: Bin,
        sizes: Range<usize>,
    ) -> impl Iterator<Item = FreeRange> {
        let first = FreeRange { bin, bytes: sizes.start, address: 0 };
        let end = FreeRange { bin, bytes: sizes.end, address: 0 };
        self.free.range(first..end).copied()
    }

    /// A pool's free ranges that are large enough for `request`, whichever stream they wait for.
    pub(super) fn free_in_pool(
        &self,
        pool: Pool,
        request: Request,
    ) -> impl Iterator<Item = FreeRange> {
        let is_small = request.is_small();
        let start_of =
            |stream| FreeRange { bin: Bin { pool, is_small, stream }, bytes: 0, address: 0 };
        let ranges = self.free.range(start_of(0)..start_of(u64::MAX));
        let needed = request.bytes;
        ranges.copied().filter(move |range| range.bytes >= needed)
    }

    pub(super) fn idle_bytes(&self) -> Totals {
        self.idle_bytes
    }
}

/// Changing.
impl Segments {
    /// Adds an idle segment, for blocks such as `request`.
    pub(super) fn add(&mut self, range: Range<usize>, request: Request) {
        let bin = Bin { stream: 0, ..Bin::of(request) };
        let segment =
            Segment { bytes: range.len(), bin, free: BTreeMap::new(), free_bytes: 0, fence: None };
        self.by_address.insert(range.start, segment);
        self.insert_free(range);
    }

    /// Removes the idle segment that begins at `address`.
    pub(super) fn remove(&mut self, address: usize) {
        self.remove_free(address);
        self.by_address.remove(&address);
    }

    /// Takes at least `bytes` from the front of the free range at `address`.
    pub(super) fn carve(&mut self, address: usize, bytes: usize) -> Range<usize> {
        let free = self.remove_free(address);
        let remainder = address + bytes..address + free.bytes;
        // No request would fit a small remainder of a large segment.
        let is_useless = !free.bin.is_small && remainder.len() <= MAX_SMALL_BLOCK;
        if remainder.is_empty() || is_useless {
            return address..remainder.end;
        }
        self.insert_free(remainder);
        address..address + bytes
    }

    /// Frees a block, and joins it with its free neighbours.
    pub(super) fn release(&mut self, mut range: Range<usize>) {
        let free = &self.at(range.start).free;
        let has_next = free.contains_key(&range.end);
        let previous = match free.range(..range.start).next_back() {
            Some((&address, &bytes)) if address + bytes == range.start => Some(address),
            _ => None,
        };
        if has_next {
            range.end += self.remove_free(range.end).bytes;
        }
        if let Some(address) = previous {
            self.remove_free(address);
            range.start = address;
        }
        self.insert_free(range);
    }

    /// Changes the pool and the fence of the segment that contains `address`.
    pub(super) fn rebind(&mut self, address: usize, pool: Pool, fence: Option<Fence>) {
        let segment = segment_mut(&mut self.by_address, address);
        let old = segment.bin;
        let stream = fence.as_ref().map_or(0, |fence| fence.stream.id);
        let new = Bin { pool, stream, ..old };
        segment.fence = fence;
        if new == old {
            return;
        }
        *self.idle_bytes.of(old.pool) -= segment.idle_bytes();
        segment.bin = new;
        *self.idle_bytes.of(new.pool) += segment.idle_bytes();
        for (&address, &bytes) in &segment.free {
            self.free.remove(&FreeRange { bin: old, bytes, address });
            self.free.insert(FreeRange { bin: new, bytes, address });
        }
    }

    fn insert_free(&mut self, range: Range<usize>) {
        let segment = segment_mut(&mut self.by_address, range.start);
        segment.free.insert(range.start, range.len());
        segment.free_bytes += range.len();
        self.free.insert(FreeRange { bin: segment.bin, bytes: range.len(), address: range.start });
        *self.idle_bytes.of(segment.pool()) += segment.idle_bytes();
    }

    /// Removes the free range that begins at `address`.
    fn remove_free(&mut self, address: usize) -> FreeRange {
        let segment = segment_mut(&mut self.by_address, address);
        *self.idle_bytes.of(segment.pool()) -= segment.idle_bytes();
        let bytes = segment.free.remove(&address).expect("a free range begins there");
        segment.free_bytes -= bytes;
        let range = FreeRange { bin: segment.bin, bytes, address };
        self.free.remove(&range);
        range
    }
}

/// It is no method, so that the other fields of `Segments` can be changed meanwhile.
fn segment_mut(by_address: &mut BTreeMap<usize, Segment>, address: usize) -> &mut Segment {
    let (_, segment) = by_address.range_mut(..=address).next_back().expect(IN_A_SEGMENT);
    segment
}
