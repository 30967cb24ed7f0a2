//! A device's idle blocks, and what each must wait for before it is used again.
//!
//! Room for a block's entries is reserved before the block is handed out, so that taking it back,
//! which a deleter does and cannot fail, never allocates.

use super::block::{Block, Class};
use super::slabs::Slabs;
use super::sorted_map::SortedMap;
use crate::device::hal::Memory;
use std::cmp::Reverse;
use std::collections::TryReserveError;

const DEFAULT_LIMIT: usize = 256 << 20;

/// Where work that uses an idle block may still be queued.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Users {
    Nowhere,
    /// By the stream's id.
    Stream(u64),
    /// Any stream: the block was stream-ordered, but was then exported or used outside Tenon.
    Escaped,
    Anywhere,
}

/// The cache's logical clock. A wait covers only the blocks that were idle at the epoch before it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Epoch(u64);

impl Epoch {
    /// For a stream that will get no more work.
    pub(crate) const END: Self = Self(u64::MAX);
}

/// Which of the blocks that nothing uses go back to the driver.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Eviction {
    All,
    /// The oldest, down to the limit.
    Excess,
    /// As `Excess`, but only the pool's blocks, which can be freed with no wait.
    PooledExcess,
}

/// The progress of one eviction, which visits the blocks that were idle when it began.
pub(crate) struct Cursor {
    next: Epoch,
    last: Epoch,
}

impl Cursor {
    pub(crate) const START: Self = Self { next: Epoch(0), last: Epoch::END };
}

#[derive(Default)]
pub(crate) struct Cache {
    by_age: SortedMap<(Users, Epoch), Block>,
    by_size: SortedMap<(Users, Class, usize, Reverse<Epoch>), ()>,
    /// How many blocks are in use or being allocated. Both maps have room for them all.
    lent: usize,
    /// The idle bytes under each variant of `Users`.
    idle: [usize; 4],
    now: Epoch,
    slabs: Slabs,
    limit: Option<usize>,
    /// Idle bytes that are kept on top of the limit. Without a pool: all stream-ordered
    /// allocations, since freeing one may synchronize the device. With a pool: the bytes that were
    /// returned to it and then allocated again.
    allowance: usize,
    pool: PoolUse,
    /// Device memory that came from the driver, and the part of it that tensors have.
    reserved: usize,
    used: usize,
}

/// Bytes of the driver's pool.
#[derive(Default)]
struct PoolUse {
    /// What tensors have now, and the most that they have had at once.
    used: usize,
    peak: usize,
    /// What went back to it, and has not been asked for again.
    returned: usize,
}

impl Users {
    fn index(self) -> usize {
        match self {
            Self::Nowhere => 0,
            Self::Stream(_) => 1,
            Self::Escaped => 2,
            Self::Anywhere => 3,
        }
    }
}

impl Cache {
    pub(crate) fn limit(&self) -> usize {
        self.limit.unwrap_or(DEFAULT_LIMIT)
    }

    pub(crate) fn set_limit(&mut self, bytes: usize) {
        (self.limit, self.allowance) = (Some(bytes), 0);
    }

    pub(crate) fn raise_allowance(&mut self, bytes: usize) {
        self.allowance = self.allowance.min(self.reserved) + bytes;
    }

    /// The bytes of device memory that tensors have, and those that are idle.
    pub(crate) fn used_and_cached(&self) -> (usize, usize) {
        (self.used, self.reserved - self.used)
    }

    pub(crate) fn now(&self) -> Epoch {
        self.now
    }

    fn make_room_for_one(&mut self) -> Result<(), TryReserveError> {
        let total = self.by_age.len() + self.lent + 1;
        self.by_age.reserve_total(total)?;
        self.by_size.reserve_total(total)
    }

    /// Called before the driver is asked for a block. `note_allocated` or `cancel_allocation`
    /// follows.
    pub(crate) fn begin_allocation(&mut self) -> Result<(), TryReserveError> {
        self.make_room_for_one().map(|()| self.lent += 1)
    }

    pub(crate) fn cancel_allocation(&mut self) {
        self.lent -= 1;
    }

    /// Counts a new block from the driver as in use.
    pub(crate) fn note_allocated(&mut self, block: Block) {
        self.reserved += block.device_bytes();
        self.note_used(block);
        // The pool unmaps its idle memory at each wait, so a loop that needs more than the default
        // limit would map it anew in every round. A limit that the user has set is not exceeded.
        if block.class.is_pooled && self.limit.is_none() {
            let needed_again = block.bytes.min(self.pool.returned);
            self.pool.returned -= needed_again;
            self.allowance = (self.allowance + needed_again).min(2 * self.pool.peak);
        }
    }

    fn note_used(&mut self, block: Block) {
        self.used += block.device_bytes();
        if block.class.is_pooled {
            self.pool.used += block.bytes;
            self.pool.peak = self.pool.peak.max(self.pool.used);
        }
    }

    /// Cuts a block that counts as in use into pieces, and takes one. After a failure it is idle.
    pub(crate) fn carve(
        &mut self,
        slab: Block,
        bytes: usize,
    ) -> Result<Option<Block>, TryReserveError> {
        self.slabs.add(slab, bytes).inspect_err(|_| self.put(slab, Users::Nowhere))?;
        self.used -= slab.device_bytes();
        self.lent -= 1;
        Ok(self.take(slab.class, bytes, None))
    }

    /// An idle block of `bytes` or up to a quarter more, with no pending work except on `stream`.
    pub(crate) fn take(
        &mut self,
        class: Class,
        bytes: usize,
        stream: Option<u64>,
    ) -> Option<Block> {
        let block = stream
            .and_then(|stream| self.take_fitting(Users::Stream(stream), class, bytes))
            .or_else(|| self.make_room_for_one().ok().and_then(|()| self.slabs.take(class, bytes)))
            .or_else(|| self.take_fitting(Users::Nowhere, class, bytes))?;
        self.lent += 1;
        self.note_used(block);
        Some(block)
    }

    fn take_fitting(&mut self, users: Users, class: Class, bytes: usize) -> Option<Block> {
        let [least, most] = [(bytes, Epoch::END), (bytes + bytes / 4, Epoch(0))]
            .map(|(bytes, since)| (users, class, bytes, Reverse(since)));
        let ((.., Reverse(since)), _) = self.by_size.range(least..=most).next()?;
        self.remove((users, since))
    }

    /// Takes back a block that was in use.
    pub(crate) fn put(&mut self, block: Block, users: Users) {
        self.used -= block.device_bytes();
        if block.class.is_pooled {
            self.pool.used -= block.bytes;
        }
        self.lent -= 1;
        self.insert(block, users);
    }

    fn insert(&mut self, mut block: Block, users: Users) {
        if users == Users::Nowhere && block.is_piece {
            let Some(slab) = self.slabs.give_back(block) else { return };
            block = slab;
        }
        self.now.0 += 1;
        self.idle[users.index()] += block.bytes;
        self.by_size.insert((users, block.class, block.bytes, Reverse(self.now)), ());
        self.by_age.insert((users, self.now), block);
    }

    fn remove(&mut self, key @ (users, since): (Users, Epoch)) -> Option<Block> {
        let block = self.by_age.remove(key)?;
        self.by_size.remove((users, block.class, block.bytes, Reverse(since)));
        self.idle[users.index()] -= block.bytes;
        Some(block)
    }

    fn reassign(&mut self, key: (Users, Epoch), to: Users) {
        if let Some(block) = self.remove(key) {
            self.insert(block, to);
        }
    }

    /// The oldest block that waits for `stream`, and has done so since `epoch` or before.
    fn oldest_of(&self, stream: u64, epoch: Epoch) -> Option<(Users, Epoch)> {
        let stream = Users::Stream(stream);
        Some(self.by_age.range((stream, Epoch(0))..=(stream, epoch)).next()?.0)
    }

    /// Notes that the work which `stream` had at `epoch` is now ordered before any of `users`.
    pub(crate) fn hand_over(&mut self, stream: u64, epoch: Epoch, users: Users) {
        let epoch = epoch.min(self.now);
        while let Some(key) = self.oldest_of(stream, epoch) {
            self.reassign(key, users);
        }
    }

    /// Notes that all work which was queued anywhere at `epoch` is done.
    pub(crate) fn settle_all(&mut self, epoch: Epoch) {
        let next_from = |cache: &Self, start| {
            cache.by_age.range(start..).map(|(key, _)| key).find(|key| key.1 <= epoch)
        };
        let mut next = next_from(self, (Users::Stream(0), Epoch(0)));
        while let Some(key) = next {
            self.reassign(key, Users::Nowhere);
            next = next_from(self, key);
        }
    }

    /// Whether the blocks that wait for any of these kinds of users have reached the limit.
    pub(crate) fn is_full(&self, kinds: &[Users]) -> bool {
        kinds.iter().map(|users| self.idle[users.index()]).sum::<usize>() >= self.limit().max(1)
    }

    /// Whether the blocks that wait for streams have reached the limit, with a pool's allowance.
    pub(crate) fn are_streams_full(&self, has_pool: bool) -> bool {
        let allowance = if has_pool { self.allowance } else { 0 };
        self.idle[Users::Stream(0).index()] >= self.limit().saturating_add(allowance).max(1)
    }

    /// The kind of memory of each block that still waits.
    pub(crate) fn waiting(&self) -> impl Iterator<Item = Memory> {
        self.by_age.range((Users::Stream(0), Epoch(0))..).map(|(_, block)| block.class.memory)
    }

    pub(crate) fn has_blocks_of(&self, stream: u64) -> bool {
        self.oldest_of(stream, Epoch::END).is_some()
    }

    /// Removes the next block that waits for a stream, for the pool to free in that stream's order.
    pub(crate) fn evict_of_stream(&mut self, stream: u64, cursor: &mut Cursor) -> Option<Block> {
        cursor.last = cursor.last.min(self.now);
        self.evict_key(self.oldest_of(stream, cursor.last)?)
    }

    /// Removes the next block that nothing uses, for the driver to free.
    pub(crate) fn evict(&mut self, which: Eviction, cursor: &mut Cursor) -> Option<Block> {
        cursor.last = cursor.last.min(self.now);
        let kept =
            if which == Eviction::All { 0 } else { self.limit().saturating_add(self.allowance) };
        if self.idle[Users::Nowhere.index()] > kept {
            let found = (self.by_age)
                .range((Users::Nowhere, cursor.next)..=(Users::Nowhere, cursor.last))
                .find(|(_, block)| block.class.is_pooled || which != Eviction::PooledExcess);
            if let Some((key, _)) = found {
                cursor.next = key.1;
                return self.evict_key(key);
            }
        }
        if which == Eviction::All {
            self.allowance = 0;
            self.pool = PoolUse { used: self.pool.used, peak: self.pool.used, returned: 0 };
            if self.by_age.len() + self.lent == 0 {
                (self.by_age, self.by_size) = Default::default();
            }
        }
        None
    }

    fn evict_key(&mut self, key: (Users, Epoch)) -> Option<Block> {
        let block = self.remove(key)?;
        self.reserved -= block.device_bytes();
        if block.class.is_pooled {
            self.pool.returned = self.pool.returned.saturating_add(block.bytes);
        }
        Some(block)
    }
}

#[cfg(test)]
mod tests {
    use super::super::slabs::SLAB;
    use super::*;

    const PLAIN: Class = Class { memory: Memory::Device, is_pooled: false };

    fn allocate(cache: &mut Cache, address: usize, bytes: usize) -> Block {
        let block = Block { address, bytes, class: PLAIN, is_piece: false };
        cache.begin_allocation().unwrap();
        cache.note_allocated(block);
        block
    }

    fn evict(cache: &mut Cache, which: Eviction) -> Vec<Block> {
        let mut cursor = Cursor::START;
        std::iter::from_fn(|| cache.evict(which, &mut cursor)).collect()
    }

    #[test]
    fn a_stream_s_block_serves_others_only_after_a_wait_that_covers_it() {
        let mut cache = Cache::default();
        let (block, early) = (allocate(&mut cache, 64, 1000), cache.now());
        cache.put(block, Users::Stream(7));
        cache.hand_over(7, early, Users::Nowhere);
        cache.settle_all(early);
        assert_eq!(cache.take(PLAIN, 1000, Some(8)), None);
        assert_eq!(cache.take(PLAIN, 700, Some(7)), None);
        assert_eq!(cache.take(PLAIN, 900, Some(7)), Some(block));
        cache.put(block, Users::Stream(7));
        cache.hand_over(7, cache.now(), Users::Nowhere);
        assert_eq!(cache.take(PLAIN, 1000, None), Some(block));
    }

    #[test]
    fn a_slab_is_whole_again_when_its_last_piece_is_free() {
        let mut cache = Cache::default();
        let slab = allocate(&mut cache, SLAB, SLAB);
        let mut pieces = vec![cache.carve(slab, SLAB / 8).unwrap().unwrap()];
        pieces.extend(std::iter::from_fn(|| cache.take(PLAIN, SLAB / 8, None)));
        let addresses: Vec<_> = pieces.iter().map(|piece| piece.address).collect();
        assert_eq!(addresses, (8..16).map(|at| at * SLAB / 8).collect::<Vec<_>>());
        let last = pieces.pop().unwrap();
        pieces.into_iter().for_each(|piece| cache.put(piece, Users::Nowhere));
        cache.put(last, Users::Anywhere);
        assert_eq!(
            (evict(&mut cache, Eviction::All), cache.used_and_cached()),
            (vec![], (0, SLAB))
        );
        cache.settle_all(cache.now());
        assert_eq!(
            (evict(&mut cache, Eviction::All), cache.used_and_cached()),
            (vec![slab], (0, 0))
        );
    }

    #[test]
    fn the_limit_bounds_waiting_blocks_and_evicts_the_oldest() {
        let mut cache = Cache::default();
        cache.set_limit(250);
        let blocks = [100, 200, 300].map(|address| allocate(&mut cache, address, 100));
        for block in blocks {
            assert!(!cache.is_full(&[Users::Anywhere]));
            cache.put(block, Users::Anywhere);
        }
        assert!(cache.is_full(&[Users::Anywhere]) && !cache.is_full(&[Users::Escaped]));
        cache.settle_all(cache.now());
        assert_eq!(evict(&mut cache, Eviction::PooledExcess), []);
        assert_eq!(evict(&mut cache, Eviction::Excess), [blocks[0]]);
    }

    /// Uses and drops a block of each size on one stream, and waits. Counts the new blocks.
    fn serve(cache: &mut Cache, mebibytes: &[usize]) -> usize {
        let (class, mut made) = (Class { is_pooled: true, ..PLAIN }, 0);
        for bytes in mebibytes.iter().map(|size| size << 20) {
            let block = cache.take(class, bytes, Some(7)).unwrap_or_else(|| {
                if cache.are_streams_full(true) {
                    while cache.evict_of_stream(7, &mut { Cursor::START }).is_some() {}
                }
                let block = Block { address: 0, bytes, class, is_piece: false };
                cache.begin_allocation().unwrap();
                cache.note_allocated(block);
                made += 1;
                block
            });
            cache.put(block, Users::Stream(7));
        }
        cache.hand_over(7, cache.now(), Users::Nowhere);
        evict(cache, Eviction::Excess);
        made
    }

    #[test]
    fn a_loop_larger_than_the_default_limit_stops_asking_the_pool() {
        for sizes in [&[300][..], &[300, 500, 800], &[100, 150, 200]] {
            let mut cache = Cache::default();
            let made = [(); 5].map(|()| serve(&mut cache, sizes));
            assert_eq!(made[3..], [0, 0], "{sizes:?}");
        }
    }

    #[test]
    fn what_is_kept_past_the_limit_is_bounded() {
        let mut cache = Cache::default();
        serve(&mut cache, &[1000]);
        assert_eq!(cache.used_and_cached(), (0, 0));
        for size in (1..1000).step_by(7) {
            serve(&mut cache, &[size]);
            assert!(cache.used_and_cached().1 <= DEFAULT_LIMIT + (2000 << 20));
        }
        evict(&mut cache, Eviction::All);
        serve(&mut cache, &[1000]);
        assert_eq!(cache.used_and_cached(), (0, 0));
        cache.set_limit(DEFAULT_LIMIT);
        assert_eq!([(); 3].map(|()| serve(&mut cache, &[300])), [1; 3]);
    }
}
