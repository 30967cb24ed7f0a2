//! What an allocation asks of the allocator.

use crate::device::gpu_stream::GpuStream;
use crate::device::hal::Memory;
use std::sync::Arc;

/// Sizes are rounded up to this, which is also the alignment of a block within its segment.
pub(super) const GRANULE: usize = 256;
/// Blocks up to this size share segments that hold no others, so they never pin a large one.
pub(super) const MAX_SMALL_BLOCK: usize = 256 << 10;
const SMALL_SEGMENT: usize = 2 << 20;

/// Segments of one pool can stand in for each other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::device) enum Pool {
    Plain(Memory),
    StreamOrdered,
    /// A `GraphPool`, by its id. Its free space still holds the temporaries of graphs.
    Graph(u64),
}

impl Pool {
    pub(in crate::device) fn memory(self) -> Memory {
        if let Self::Plain(memory) = self { memory } else { Memory::Device }
    }

    pub(in crate::device) fn is_plain(self) -> bool {
        matches!(self, Self::Plain(_))
    }

    pub(super) fn is_graph(self) -> bool {
        matches!(self, Self::Graph(_))
    }
}

#[derive(Clone, Copy)]
pub(in crate::device) struct Request<'a> {
    pub(in crate::device) pool: Pool,
    /// A multiple of `GRANULE`.
    pub(in crate::device) bytes: usize,
    /// The stream in whose order the block will be used. With none, it must be unused already.
    pub(in crate::device) stream: Option<&'a Arc<GpuStream>>,
    /// It is for a graph that shares a pool, whose segments are there to be divided.
    pub(in crate::device) is_sharing: bool,
    /// The driver has no memory left, so it may take space that another stream would have reused.
    pub(in crate::device) is_device_full: bool,
}

impl<'a> Request<'a> {
    pub(in crate::device) fn new(
        pool: Pool,
        bytes: usize,
        stream: Option<&'a Arc<GpuStream>>,
    ) -> Self {
        let bytes = bytes.next_multiple_of(GRANULE);
        Self { pool, bytes, stream, is_sharing: false, is_device_full: false }
    }

    pub(super) fn is_small(&self) -> bool {
        self.bytes <= MAX_SMALL_BLOCK
    }

    /// The usual size for a new segment. A stream's is rounded up by at most an eighth, so that a
    /// tensor which grows a little at each step does not need a new one each time.
    pub(super) fn usual_segment_bytes(&self) -> usize {
        if self.is_small() {
            return SMALL_SEGMENT;
        }
        if self.pool != Pool::StreamOrdered {
            return self.bytes;
        }
        let eighth = 1 << (self.bytes.ilog2() - 3);
        self.bytes.next_multiple_of(SMALL_SEGMENT.min(eighth))
    }
}
