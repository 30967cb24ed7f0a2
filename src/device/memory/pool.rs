//! A device's idle blocks, and what each must wait for before it is used again.
#![forbid(unsafe_code)]

use crate::device::backend::Memory;
use crate::device::stream::Holds;

/// The bounds on what stays idle once a device has been trimmed.
const MAX_BYTES: usize = 256 << 20;
const MAX_BLOCKS: usize = 64;
/// How many blocks that would fit must be waiting before a wait for the whole device is worth it.
const BATCH: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Block {
    pub(super) address: usize,
    pub(super) bytes: usize,
    pub(super) memory: Memory,
}

/// Where work that uses an idle block may still be queued.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Users {
    Nowhere,
    /// By the stream's id.
    Stream(u64),
    Anywhere,
}

struct Idle {
    block: Block,
    users: Users,
    since: Mark,
}

/// A moment, taken before a wait, which tells the blocks that the wait covers from later ones.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(in crate::device) struct Mark(u64);

#[derive(Default)]
pub(in crate::device) struct Pool {
    /// The oldest first.
    idle: Vec<Idle>,
    bytes: usize,
    now: Mark,
    /// What released streams could not wait for, which goes after the next wait for the device.
    pub(in crate::device) orphans: Vec<Holds>,
}

impl Block {
    fn fits(&self, memory: Memory, bytes: usize) -> bool {
        self.memory == memory && (bytes..=bytes + bytes / 4).contains(&self.bytes)
    }
}

impl Pool {
    pub(super) fn put(&mut self, block: Block, users: Users) {
        self.now.0 += 1;
        self.bytes += block.bytes;
        self.idle.push(Idle { block, users, since: self.now });
    }

    /// The newest of the blocks that fit. Those past the bound wait to be freed, and are not read.
    fn fitting(&self, memory: Memory, bytes: usize) -> impl Iterator<Item = (usize, &Idle)> {
        let newest = self.idle.iter().enumerate().rev().take(2 * MAX_BLOCKS);
        newest.filter(move |(_, idle)| idle.block.fits(memory, bytes))
    }

    /// A block that nothing uses, or that only work ahead on `stream` does.
    pub(super) fn take(
        &mut self,
        memory: Memory,
        bytes: usize,
        stream: Option<u64>,
    ) -> Option<Block> {
        let ordered = stream.map_or(Users::Nowhere, Users::Stream);
        let is_usable = |idle: &Idle| [Users::Nowhere, ordered].contains(&idle.users);
        let (at, _) = self.fitting(memory, bytes).find(|(_, idle)| is_usable(idle))?;
        let block = self.idle.remove(at).block;
        self.bytes -= block.bytes;
        Some(block)
    }

    /// Whether a request that `take` could not serve should wait for the device instead of growing.
    pub(super) fn is_worth_a_wait(&self, memory: Memory, bytes: usize) -> bool {
        let waiting = self.fitting(memory, bytes).count();
        waiting >= BATCH || waiting > 0 && self.bytes.saturating_add(bytes) > MAX_BYTES
    }

    pub(in crate::device) fn mark(&self) -> Mark {
        self.now
    }

    /// Notes that a stream has done all that was queued before `mark`.
    pub(in crate::device) fn settle_stream(&mut self, stream: u64, mark: Mark) {
        self.settle(mark, |idle| idle.users == Users::Stream(stream));
    }

    /// Notes the same of the whole device, and with `all_devices` of the others too.
    pub(super) fn settle_device(&mut self, mark: Mark, all_devices: bool) {
        self.settle(mark, |idle| all_devices || idle.block.memory == Memory::Device);
    }

    fn settle(&mut self, mark: Mark, is_covered: impl Fn(&Idle) -> bool) {
        for idle in self.idle.iter_mut().filter(|idle| idle.since <= mark && is_covered(idle)) {
            idle.users = Users::Nowhere;
        }
    }

    /// The kinds of the blocks that are still waiting.
    pub(super) fn unsettled(&self) -> impl Iterator<Item = Memory> {
        self.idle.iter().filter(|idle| idle.users != Users::Nowhere).map(|idle| idle.block.memory)
    }

    pub(super) fn is_over_bound(&self) -> bool {
        self.bytes > MAX_BYTES || self.idle.len() > MAX_BLOCKS
    }

    /// Gives up blocks that nothing uses: `all` of them, or the oldest until it is within bounds.
    pub(super) fn evict(&mut self, all: bool) -> Vec<Block> {
        let mut count = self.idle.len();
        let evicted = self.idle.extract_if(.., |idle| {
            let goes = idle.users == Users::Nowhere
                && (all || self.bytes > MAX_BYTES || count > MAX_BLOCKS);
            if goes {
                self.bytes -= idle.block.bytes;
                count -= 1;
            }
            goes
        });
        evicted.map(|idle| idle.block).collect()
    }
}
