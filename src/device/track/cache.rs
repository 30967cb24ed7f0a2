//! A device's idle blocks, and what each must wait for before it is used again.

use super::block::{Block, Class};
use super::slabs::Slabs;
use crate::device::hal::Memory;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeBounds;

const DEFAULT_LIMIT: usize = 256 << 20;

/// Where work that uses an idle block may still be queued.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Users {
    Nowhere,
    /// By the stream's id.
    Stream(u64),
    /// Anywhere: it was allocated in a stream's order, but then left Tenon's sight.
    Escaped,
    Anywhere,
}

/// A moment, taken before a wait, which tells the blocks that the wait covers from later ones.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Mark(u64);

impl Mark {
    /// For a stream that will get no more work.
    pub(crate) const END: Self = Self(u64::MAX);
}

/// Which of the blocks that nothing uses go back to the driver.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Eviction {
    All,
    /// The oldest, down to the limit.
    Excess,
    /// The same, of those that can be freed with no wait.
    PooledExcess,
}

#[derive(Default)]
pub(crate) struct Cache {
    by_age: BTreeMap<(Users, Mark), Block>,
    by_size: BTreeSet<(Users, Class, usize, Reverse<Mark>)>,
    /// The idle bytes under each variant of `Users`.
    idle: [usize; 4],
    now: Mark,
    slabs: Slabs,
    limit: Option<usize>,
    /// How many idle bytes are kept on top of the limit. With no pool, that is all that has been
    /// allocated in a stream's order, since the driver may wait for the whole device to free it.
    /// With one, it is what went back to the pool and was then needed again.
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

    pub(crate) fn allow(&mut self, bytes: usize) {
        self.allowance = self.allowance.min(self.reserved) + bytes;
    }

    /// The bytes of device memory that tensors have, and those that are idle.
    pub(crate) fn used_and_cached(&self) -> (usize, usize) {
        (self.used, self.reserved - self.used)
    }

    pub(crate) fn mark(&self) -> Mark {
        self.now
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

    /// Cuts a block that counts as in use into pieces, and takes one.
    pub(crate) fn carve(&mut self, slab: Block, bytes: usize) -> Option<Block> {
        self.used -= slab.device_bytes();
        self.slabs.add(slab, bytes);
        self.take(slab.class, bytes, None)
    }

    /// A block at most a quarter too large that nothing uses, or only earlier work on `stream`.
    pub(crate) fn take(
        &mut self,
        class: Class,
        bytes: usize,
        stream: Option<u64>,
    ) -> Option<Block> {
        let block = stream
            .and_then(|stream| self.take_fitting(Users::Stream(stream), class, bytes))
            .or_else(|| self.slabs.take(class, bytes))
            .or_else(|| self.take_fitting(Users::Nowhere, class, bytes))?;
        self.note_used(block);
        Some(block)
    }

    fn take_fitting(&mut self, users: Users, class: Class, bytes: usize) -> Option<Block> {
        let [least, most] = [(bytes, Mark::END), (bytes + bytes / 4, Mark(0))]
            .map(|(bytes, since)| (users, class, bytes, Reverse(since)));
        let &(.., Reverse(since)) = self.by_size.range(least..=most).next()?;
        self.remove((users, since))
    }

    /// Takes back a block that was in use.
    pub(crate) fn put(&mut self, block: Block, users: Users) {
        self.used -= block.device_bytes();
        if block.class.is_pooled {
            self.pool.used -= block.bytes;
        }
        self.insert(block, users);
    }

    fn insert(&mut self, mut block: Block, users: Users) {
        if users == Users::Nowhere && block.is_piece {
            let Some(slab) = self.slabs.give_back(block) else { return };
            block = slab;
        }
        self.now.0 += 1;
        self.idle[users.index()] += block.bytes;
        self.by_size.insert((users, block.class, block.bytes, Reverse(self.now)));
        self.by_age.insert((users, self.now), block);
    }

    fn remove(&mut self, key @ (users, since): (Users, Mark)) -> Option<Block> {
        let block = self.by_age.remove(&key)?;
        self.by_size.remove(&(users, block.class, block.bytes, Reverse(since)));
        self.idle[users.index()] -= block.bytes;
        Some(block)
    }

    fn keys(&self, range: impl RangeBounds<(Users, Mark)>) -> Vec<(Users, Mark)> {
        self.by_age.range(range).map(|(&key, _)| key).collect()
    }

    fn reassign(&mut self, keys: impl IntoIterator<Item = (Users, Mark)>, to: Users) {
        for key in keys {
            self.remove(key).into_iter().for_each(|block| self.insert(block, to));
        }
    }

    /// Notes that the work which `stream` had at `mark` is now ordered before any of `users`.
    pub(crate) fn hand_over(&mut self, stream: u64, mark: Mark, users: Users) {
        let stream = Users::Stream(stream);
        self.reassign(self.keys((stream, Mark(0))..=(stream, mark)), users);
    }

    /// Notes that all work which was queued anywhere at `mark` is done.
    pub(crate) fn settle_all(&mut self, mark: Mark) {
        let waiting = self.keys((Users::Stream(0), Mark(0))..);
        self.reassign(waiting.into_iter().filter(|key| key.1 <= mark), Users::Nowhere);
    }

    /// Whether the blocks that wait for any of these kinds of users have reached the limit.
    pub(crate) fn is_full(&self, kinds: &[Users]) -> bool {
        kinds.iter().map(|users| self.idle[users.index()]).sum::<usize>() >= self.limit().max(1)
    }

    /// Whether the blocks that wait for streams have reached the limit, with a pool's allowance.
    pub(crate) fn are_streams_full(&self, has_pool: bool) -> bool {
        let allowance = if has_pool { self.allowance } else { 0 };
        self.idle[Users::Stream(0).index()] >= (self.limit() + allowance).max(1)
    }

    /// The kind of memory of each block that still waits.
    pub(crate) fn waiting(&self) -> impl Iterator<Item = Memory> {
        self.by_age.range((Users::Stream(0), Mark(0))..).map(|(_, block)| block.class.memory)
    }

    pub(crate) fn has_blocks_of(&self, stream: u64) -> bool {
        let stream = Users::Stream(stream);
        self.by_age.range((stream, Mark(0))..=(stream, Mark::END)).next().is_some()
    }

    /// Gives up a stream's blocks, to be freed in its order. They are all from the pool.
    pub(crate) fn evict_stream(&mut self, stream: u64) -> Vec<Block> {
        let stream = Users::Stream(stream);
        self.evict_keys(self.keys((stream, Mark(0))..=(stream, Mark::END)))
    }

    /// Gives up blocks that nothing uses.
    pub(crate) fn evict(&mut self, which: Eviction) -> Vec<Block> {
        if which == Eviction::All {
            self.allowance = 0;
        }
        let kept = if which == Eviction::All { 0 } else { self.limit() + self.allowance };
        let (mut left, mut keys) = (self.idle[Users::Nowhere.index()], Vec::new());
        for (&key, block) in self.by_age.range(..=(Users::Nowhere, Mark::END)) {
            if left <= kept {
                break;
            }
            if block.class.is_pooled || which != Eviction::PooledExcess {
                left -= block.bytes;
                keys.push(key);
            }
        }
        let blocks = self.evict_keys(keys);
        if which == Eviction::All {
            self.pool = PoolUse { used: self.pool.used, peak: self.pool.used, returned: 0 };
        }
        blocks
    }

    fn evict_keys(&mut self, keys: Vec<(Users, Mark)>) -> Vec<Block> {
        let blocks: Vec<_> = keys.into_iter().filter_map(|key| self.remove(key)).collect();
        self.reserved -= blocks.iter().map(Block::device_bytes).sum::<usize>();
        let pooled = blocks.iter().filter(|block| block.class.is_pooled);
        self.pool.returned =
            pooled.fold(self.pool.returned, |sum, block| sum.saturating_add(block.bytes));
        blocks
    }
}

#[cfg(test)]
mod tests {
    use super::super::slabs::SLAB;
    use super::*;

    const PLAIN: Class = Class { memory: Memory::Device, is_pooled: false };

    fn allocate(cache: &mut Cache, address: usize, bytes: usize) -> Block {
        let block = Block { address, bytes, class: PLAIN, is_piece: false };
        cache.note_allocated(block);
        block
    }

    #[test]
    fn a_stream_s_block_serves_others_only_after_a_wait_that_covers_it() {
        let mut cache = Cache::default();
        let (block, early) = (allocate(&mut cache, 64, 1000), cache.mark());
        cache.put(block, Users::Stream(7));
        cache.hand_over(7, early, Users::Nowhere);
        cache.settle_all(early);
        assert_eq!(cache.take(PLAIN, 1000, Some(8)), None);
        assert_eq!(cache.take(PLAIN, 700, Some(7)), None);
        assert_eq!(cache.take(PLAIN, 900, Some(7)), Some(block));
        cache.put(block, Users::Stream(7));
        cache.hand_over(7, cache.mark(), Users::Nowhere);
        assert_eq!(cache.take(PLAIN, 1000, None), Some(block));
    }

    #[test]
    fn a_slab_is_whole_again_when_its_last_piece_is_free() {
        let mut cache = Cache::default();
        let slab = allocate(&mut cache, SLAB, SLAB);
        let mut pieces = vec![cache.carve(slab, SLAB / 8).unwrap()];
        pieces.extend(std::iter::from_fn(|| cache.take(PLAIN, SLAB / 8, None)));
        let addresses: Vec<_> = pieces.iter().map(|piece| piece.address).collect();
        assert_eq!(addresses, (8..16).map(|at| at * SLAB / 8).collect::<Vec<_>>());
        let last = pieces.pop().unwrap();
        pieces.into_iter().for_each(|piece| cache.put(piece, Users::Nowhere));
        cache.put(last, Users::Anywhere);
        assert_eq!((cache.evict(Eviction::All), cache.used_and_cached()), (vec![], (0, SLAB)));
        cache.settle_all(cache.mark());
        assert_eq!((cache.evict(Eviction::All), cache.used_and_cached()), (vec![slab], (0, 0)));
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
        cache.settle_all(cache.mark());
        assert_eq!(cache.evict(Eviction::PooledExcess), []);
        assert_eq!(cache.evict(Eviction::Excess), [blocks[0]]);
    }

    /// Uses and drops a block of each size on one stream, and waits. Counts the new blocks.
    fn serve(cache: &mut Cache, mebibytes: &[usize]) -> usize {
        let (class, mut made) = (Class { is_pooled: true, ..PLAIN }, 0);
        for bytes in mebibytes.iter().map(|size| size << 20) {
            let block = cache.take(class, bytes, Some(7)).unwrap_or_else(|| {
                if cache.are_streams_full(true) {
                    cache.evict_stream(7);
                }
                let block = Block { address: 0, bytes, class, is_piece: false };
                cache.note_allocated(block);
                made += 1;
                block
            });
            cache.put(block, Users::Stream(7));
        }
        cache.hand_over(7, cache.mark(), Users::Nowhere);
        cache.evict(Eviction::Excess);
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
        cache.evict(Eviction::All);
        serve(&mut cache, &[1000]);
        assert_eq!(cache.used_and_cached(), (0, 0));
        cache.set_limit(DEFAULT_LIMIT);
        assert_eq!([(); 3].map(|()| serve(&mut cache, &[300])), [1; 3]);
    }
}
