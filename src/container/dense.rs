//! The large form of Map and Dict: a hash table whose chains hop between its own slots.
//!
//! Each slot has a metadata byte: whether it heads its chain, and which jump leads to the next
//! slot of the chain. A chain starts in its keys' home slot and holds no other keys. The items are
//! also linked in order of insertion. Nothing here runs a caller's code.
//!
//! The private methods take slot numbers on trust. Each comes from `home` or `jump`, which keep it
//! below `slots`, or from the table's own links. Methods that other files call check their slots.

use super::table::{Pair, Table};
use crate::value::Any;
use smallvec::SmallVec;
use std::cell::Cell;
use std::mem::{MaybeUninit, offset_of};

pub(super) const MIN_SLOTS: usize = 8;
/// More than any address space holds, and few enough that sizes cannot overflow.
const MAX_SLOTS: usize = 1 << 48;
const BLOCK_SLOTS: usize = 16;
const NO_SLOT: usize = usize::MAX;

/// The metadata of a slot with no item.
const EMPTY: u8 = 0xff;
/// The metadata of a slot that `evict` is about to fill.
const RESERVED: u8 = 0xfe;
/// Set in every slot but a chain's head. The other bits index `JUMPS`, where 0 ends the chain.
const FOLLOWER: u8 = 0x80;

/// 0 to 15, then triangular numbers: at first each one, and then ever further apart.
const JUMPS: [usize; 126] = {
    const FAR: [usize; 43] = [
        130, 195, 292, 438, 657, 986, 1478, 2217, 3326, 4988, 7482, 11223, 16835, 25252, 37877,
        56816, 85223, 127835, 191752, 287627, 431440, 647160, 970740, 1456110, 2184165, 3276247,
        4914370, 7371555, 11057333, 16585999, 24878998, 37318497, 55977745, 83966618, 125949926,
        188924889, 283387334, 425081001, 637621501, 956432251, 1434648376, 2151972564, 3227958845,
    ];
    let mut jumps = [0; 126];
    let mut at = 0;
    while at < jumps.len() {
        let n = if at < 83 { at.saturating_sub(10) } else { FAR[at - 83] };
        jumps[at] = if at < 16 { at } else { n * (n + 1) / 2 };
        at += 1;
    }
    jumps
};

/// The item in an occupied slot.
#[repr(C)]
#[derive(Clone)]
pub(super) struct LinkedPair {
    pair: Pair,
    pub(super) links: Links,
}

/// The slots of an item's neighbours in order of insertion, or `NO_SLOT`.
#[repr(C)]
#[derive(Clone)]
pub(super) struct Links {
    previous: Cell<usize>,
    pub(super) next: Cell<usize>,
}

/// A table's buffer is an array of these blocks.
#[repr(C)]
struct SlotGroup {
    meta: [u8; BLOCK_SLOTS],
    items: [MaybeUninit<LinkedPair>; BLOCK_SLOTS],
}

/// One item that `evict` will move.
#[derive(Clone, Copy)]
struct Move {
    from: usize,
    to: usize,
    /// The jump that leads to `to` from the slot before it in the chain.
    jump: usize,
}

/// The whole body of a table whose `slots` has its top bit clear. Dropping it frees nothing.
#[repr(C)]
pub(super) struct Dense {
    pub(super) table: std::mem::ManuallyDrop<Table>,
    shift: Cell<u32>,
    first: Cell<usize>,
    last: Cell<usize>,
}

const _: () = assert!(size_of::<SlotGroup>() == 784 && size_of::<Dense>() == 56);

/// The fewest slots that hold `count` items.
pub(super) fn slots_for(count: usize) -> usize {
    // A table is at most 99% full.
    let least = count.saturating_add(count.div_ceil(99)).max(MIN_SLOTS);
    least.checked_next_power_of_two().unwrap_or(usize::MAX)
}

/// The size of a table's buffer, or one that no allocation can have.
pub(super) fn bytes_for(slots: usize) -> usize {
    if slots > MAX_SLOTS {
        isize::MAX as usize
    } else {
        slots.div_ceil(BLOCK_SLOTS) * size_of::<SlotGroup>()
    }
}

/// The slot that a link leads to, if any.
fn some(slot: usize) -> Option<usize> {
    (slot != NO_SLOT).then_some(slot)
}

impl Dense {
    /// # Safety
    /// `table.slots` is a power of two, and `table.data` has `bytes_for` that many.
    #[inline]
    pub(super) unsafe fn empty(table: Table) -> Self {
        let shift = 64 - table.slots.get().ilog2();
        let table = std::mem::ManuallyDrop::new(table);
        let dense =
            Self { table, shift: shift.into(), first: NO_SLOT.into(), last: NO_SLOT.into() };
        dense.forget_items();
        dense
    }

    /// Empties the table without dropping anything.
    #[inline]
    pub(super) fn forget_items(&self) {
        for slot in (0..self.slots()).step_by(BLOCK_SLOTS) {
            self.block_meta(slot).set([EMPTY; BLOCK_SLOTS]);
        }
        self.table.size.set(0);
        self.first.set(NO_SLOT);
        self.last.set(NO_SLOT);
    }

    /// 0 in a moved-from table, which inlined C++ leaves behind when it grows one.
    #[inline]
    pub(super) fn slots(&self) -> usize {
        self.table.slots.get()
    }

    #[inline]
    fn block(&self, slot: usize) -> *mut SlotGroup {
        debug_assert!(slot < self.slots());
        self.table.data.get().cast::<SlotGroup>().wrapping_add(slot / BLOCK_SLOTS)
    }

    #[inline]
    fn block_meta(&self, slot: usize) -> &Cell<[u8; BLOCK_SLOTS]> {
        // SAFETY: the block is inside the buffer, and starts with its metadata.
        unsafe { &*self.block(slot).cast() }
    }

    #[inline]
    fn meta(&self, slot: usize) -> &Cell<u8> {
        &self.block_meta(slot).as_array_of_cells()[slot % BLOCK_SLOTS]
    }

    #[inline]
    fn item(&self, slot: usize) -> *mut LinkedPair {
        let items = self.block(slot).wrapping_byte_add(offset_of!(SlotGroup, items));
        items.cast::<LinkedPair>().wrapping_add(slot % BLOCK_SLOTS)
    }

    #[inline]
    pub(super) fn pair(&self, slot: usize) -> *mut Pair {
        self.item(slot).cast()
    }

    /// The links of an occupied slot.
    #[inline]
    fn links(&self, slot: usize) -> &Links {
        // SAFETY: the slot is inside the buffer, and its links are written before they are read.
        unsafe { &(*self.item(slot)).links }
    }

    #[inline]
    pub(super) fn is_occupied(&self, slot: usize) -> bool {
        slot < self.slots() && self.meta(slot).get() < RESERVED
    }

    /// The occupied slots, in no useful order.
    #[inline(always)]
    pub(super) fn occupied(&self) -> impl Iterator<Item = usize> {
        // The first slot of the next block, and a bit for each occupied slot left in this one.
        let mut end = 0;
        let mut bits = 0u32;
        std::iter::from_fn(move || {
            while bits == 0 {
                let count = self.slots().checked_sub(end).filter(|&left| left > 0)?;
                let meta = self.block_meta(end).get();
                bits = (0..BLOCK_SLOTS)
                    .fold(0, |bits, at| bits | u32::from(meta[at] < RESERVED) << at);
                bits &= (1 << count.min(BLOCK_SLOTS)) - 1;
                end += BLOCK_SLOTS;
            }
            let slot = end - BLOCK_SLOTS + bits.trailing_zeros() as usize;
            bits &= bits - 1;
            Some(slot)
        })
    }

    #[inline]
    pub(super) fn first(&self) -> Option<usize> {
        some(self.first.get()).filter(|_| self.table.len() > 0)
    }

    /// The next slot in order of insertion, if this one is occupied.
    #[inline]
    pub(super) fn after(&self, slot: usize) -> Option<usize> {
        if self.is_occupied(slot) { some(self.links(slot).next.get()) } else { None }
    }

    /// Where a hash's chain starts, by Fibonacci hashing.
    #[inline]
    fn home(&self, hash: u64) -> usize {
        (hash.wrapping_mul(11_400_714_819_323_198_485) >> self.shift.get()) as usize
    }

    #[inline]
    fn jump(&self, slot: usize, jump: usize) -> usize {
        slot.wrapping_add(JUMPS[jump]) & (self.slots() - 1)
    }

    #[inline]
    fn next_in_chain(&self, slot: usize) -> Option<usize> {
        let jump = usize::from(self.meta(slot).get() & !FOLLOWER);
        (jump != 0).then(|| self.jump(slot, jump))
    }

    #[inline]
    fn set_jump(&self, slot: usize, jump: usize) {
        self.meta(slot).set(self.meta(slot).get() & FOLLOWER | jump as u8);
    }

    #[inline]
    fn chain_end(&self, mut slot: usize) -> usize {
        while let Some(next) = self.next_in_chain(slot) {
            slot = next;
        }
        slot
    }

    /// The slot whose jump lands on this follower. Trying each jump backwards finds it with no
    /// need to hash a key, which could run a hook.
    fn before_in_chain(&self, follower: usize) -> Option<usize> {
        (1..JUMPS.len()).find_map(|jump| {
            let slot = follower.wrapping_sub(JUMPS[jump]) & (self.slots() - 1);
            (usize::from(self.meta(slot).get() & !FOLLOWER) == jump).then_some(slot)
        })
    }

    /// The first jump from `slot` that lands on an empty one.
    #[inline]
    fn vacancy(&self, slot: usize) -> Option<usize> {
        (1..JUMPS.len()).find(|&jump| self.meta(self.jump(slot, jump)).get() == EMPTY)
    }

    /// The first slot, among those where a key with this hash can be, whose key is accepted.
    #[inline(always)]
    pub(super) fn find(&self, hash: u64, mut accept: impl FnMut(&Any) -> bool) -> Option<usize> {
        if self.table.len() == 0 {
            return None;
        }
        let mut slot = self.home(hash);
        if self.meta(slot).get() & FOLLOWER != 0 {
            return None;
        }
        // SAFETY: every slot of a chain is occupied.
        while !accept(unsafe { &(*self.pair(slot)).key }) {
            slot = self.next_in_chain(slot)?;
        }
        Some(slot)
    }

    /// Adds a key that is not there yet, or gives the pair back if the table must grow first.
    #[inline(always)]
    pub(super) fn insert(&self, hash: u64, pair: Pair) -> Result<(), Pair> {
        let Some(slot) = self.claim(hash) else { return Err(pair) };
        // SAFETY: the slot was just claimed, and holds nothing.
        unsafe { self.pair(slot).write(pair) };
        self.link_last(slot);
        self.table.size.set(self.table.len() + 1);
        Ok(())
    }

    /// Adds an empty slot to a hash's chain. `None` if the table is too full.
    #[inline(always)]
    fn claim(&self, hash: u64) -> Option<usize> {
        if (self.table.len() + 1) * 100 > self.slots() * 99 {
            return None;
        }
        let home = self.home(hash);
        match self.meta(home).get() {
            EMPTY => {}
            ..FOLLOWER => return self.extend_chain(home),
            _ => self.evict(home)?,
        }
        self.meta(home).set(0);
        Some(home)
    }

    #[inline]
    fn extend_chain(&self, head: usize) -> Option<usize> {
        let end = self.chain_end(head);
        let jump = self.vacancy(end)?;
        self.set_jump(end, jump);
        let slot = self.jump(end, jump);
        self.meta(slot).set(FOLLOWER);
        Some(slot)
    }

    /// Moves a follower, and the rest of its chain, out of the way. All the new places are
    /// reserved before anything moves, so a failure changes nothing.
    fn evict(&self, follower: usize) -> Option<()> {
        let start = self.before_in_chain(follower)?;
        let mut moves = SmallVec::<[Move; 4]>::new();
        let mut end = start;
        for from in std::iter::successors(Some(follower), |&slot| self.next_in_chain(slot)) {
            let Some(jump) = self.vacancy(end) else {
                for planned in &moves {
                    self.meta(planned.to).set(EMPTY);
                }
                return None;
            };
            end = self.jump(end, jump);
            self.meta(end).set(RESERVED);
            moves.push(Move { from, to: end, jump });
        }
        end = start;
        for &Move { from, to, jump } in &moves {
            self.set_jump(end, jump);
            self.meta(to).set(FOLLOWER);
            self.move_item(from, to);
            end = to;
        }
        Some(())
    }

    /// Moves an item to a slot that holds none, and leaves `from` empty.
    fn move_item(&self, from: usize, to: usize) {
        // SAFETY: both slots are inside the buffer, and the item is in only one afterwards.
        unsafe { self.item(to).copy_from_nonoverlapping(self.item(from), 1) };
        self.meta(from).set(EMPTY);
        let links = self.links(to);
        self.join(links.previous.get(), to);
        self.join(to, links.next.get());
    }

    /// Makes two slots neighbours in order of insertion. `NO_SLOT` stands for an end of the list.
    #[inline]
    fn join(&self, earlier: usize, later: usize) {
        match some(earlier) {
            Some(earlier) => self.links(earlier).next.set(later),
            None => self.first.set(later),
        }
        match some(later) {
            Some(later) => self.links(later).previous.set(earlier),
            None => self.last.set(earlier),
        }
    }

    #[inline]
    fn link_last(&self, slot: usize) {
        self.join(self.last.get(), slot);
        self.join(slot, NO_SLOT);
    }

    fn unlink(&self, slot: usize) {
        let links = self.links(slot);
        self.join(links.previous.get(), links.next.get());
    }

    /// Makes an occupied slot's item the latest.
    pub(super) fn move_to_end(&self, slot: usize) {
        assert!(self.is_occupied(slot));
        self.unlink(slot);
        self.link_last(slot);
    }

    /// Takes the pair out of an occupied slot; the end of its chain fills the hole.
    pub(super) fn remove(&self, slot: usize) -> Pair {
        assert!(self.is_occupied(slot));
        // SAFETY: the slot is occupied, and is emptied or overwritten below.
        let pair = unsafe { self.pair(slot).read() };
        self.unlink(slot);
        let end = self.chain_end(slot);
        if self.meta(end).get() & FOLLOWER != 0
            && let Some(before) = self.before_in_chain(end)
        {
            self.set_jump(before, 0);
        }
        if end == slot {
            self.meta(slot).set(EMPTY)
        } else {
            self.move_item(end, slot)
        }
        self.table.size.set(self.table.len() - 1);
        pair
    }

    /// Fills this empty table with bitwise copies of `old`'s items, in the same order. `hash_of`
    /// is called for each of `old.occupied()` in turn. `None` if some chain has no room to grow.
    ///
    /// Going by slot keeps both tables' memory in sequence, and placing every head before any
    /// follower means that nothing has to move twice.
    ///
    /// Meanwhile each old item's backward link holds its new slot, which saves a table of them.
    /// After a failure `old` is as it was.
    ///
    /// # Safety
    /// After a success `old` is only freed, and after a failure this table is.
    pub(super) unsafe fn refill(
        &self,
        old: &Self,
        mut hash_of: impl FnMut(&Any) -> u64,
    ) -> Option<()> {
        const HOME_IS_TAKEN: usize = 1 << 63;
        let new_slot = |from| &old.links(from).previous;
        for from in old.occupied() {
            // SAFETY: the slot is occupied.
            let home = self.home(hash_of(unsafe { &(*old.pair(from)).key }));
            let is_taken = self.meta(home).replace(0) != EMPTY;
            new_slot(from).set(if is_taken { home | HOME_IS_TAKEN } else { home });
        }
        for slot in old.occupied().map(new_slot).filter(|slot| slot.get() >= HOME_IS_TAKEN) {
            let Some(follower) = self.extend_chain(slot.get() - HOME_IS_TAKEN) else {
                old.restore_backward_links();
                return None;
            };
            slot.set(follower);
        }
        let moved = |from: Option<usize>| from.map_or(NO_SLOT, |from| new_slot(from).get());
        self.join(NO_SLOT, moved(old.first()));
        for from in old.occupied() {
            let to = new_slot(from).get();
            // SAFETY: `from` is occupied, and `to` was claimed for it above.
            unsafe { self.pair(to).copy_from_nonoverlapping(old.pair(from), 1) };
            self.join(to, moved(some(old.links(from).next.get())));
        }
        self.table.size.set(old.table.len());
        Some(())
    }

    fn restore_backward_links(&self) {
        let mut previous = NO_SLOT;
        for slot in std::iter::successors(self.first(), |&slot| self.after(slot)) {
            self.links(slot).previous.set(previous);
            previous = slot;
        }
    }

    /// Makes this empty table, which has as many slots as `source`, a copy of it.
    pub(super) fn copy_from(&self, source: &Self) {
        assert_eq!(self.slots(), source.slots());
        for slot in source.occupied() {
            self.meta(slot).set(source.meta(slot).get());
            // SAFETY: the slot is occupied there, and holds nothing here.
            unsafe { self.item(slot).write((*source.item(slot)).clone()) };
        }
        self.first.set(source.first.get());
        self.last.set(source.last.get());
        self.table.size.set(source.table.len());
    }
}
