//! Makes and changes tables, for Dicts and for Maps that are still being built.
//!
//! Dropping a value can run a caller's code, which may use this table. So each change puts the
//! table in order first, and drops what it removed last.

use super::dense::{self, Dense};
use super::key::{Key, has_hash_hook, stored_hash};
use super::table::{Pair, SMALL, SMALL_SLOTS, Table, TableBody, free_buffer};
use crate::error::{Error, Result, TryPush, try_collect};
use crate::object::{Ref, heap, whole};
use crate::os::malloc;
use crate::value::{Any, Value};
use std::ffi::c_void;
use std::mem::ManuallyDrop;

/// What a dense table has after the fields that both forms share.
const DENSE_EXTRA: usize = size_of::<Dense>() - size_of::<Table>();

/// How a table came by its capacity.
///
/// Upstream's tables all start small, and become dense when they are set while holding four pairs.
/// From then on an overwritten key moves to the end. Callers can see that order, so it is kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sizing {
    /// It grew as upstream's does.
    Grown,
    /// It was made for a known number of pairs, and so may be dense while upstream's is still small.
    Reserved,
}

fn no_room(slots: usize) -> Error {
    Error::no_memory(format_args!("a map of {slots} slots"))
}

/// Inlined code insists that a dense table has a deleter, even when its buffer is in the object.
extern "C" fn keep_buffer(_: *mut c_void) {}

/// An empty table object in one allocation, small if `slots` has the tag. Either form leaves room
/// to become dense in place.
#[inline]
fn allocate<T: TableBody>(slots: usize) -> Result<Ref<T>> {
    let is_small = slots & SMALL != 0;
    assert!(if is_small { slots & !SMALL <= 1 << 32 } else { slots.is_power_of_two() });
    let tail = if is_small {
        (slots & !SMALL) * size_of::<Pair>()
    } else {
        DENSE_EXTRA + dense::bytes_for(slots)
    };
    // SAFETY: the tail holds the pairs, or else the rest of the dense header and then its blocks.
    unsafe {
        let body = |tail| Table::empty(tail, slots, None);
        let object = Ref::with_tail(T::type_index(), tail, body).ok_or_else(|| no_room(slots))?;
        if !is_small {
            let blocks = object.data.get().add(DENSE_EXTRA);
            object.become_dense(Dense::empty(Table::empty(blocks, slots, Some(keep_buffer))));
        }
        Ok(object.cast_into())
    }
}

impl Table {
    /// An empty table object with room for `count` pairs.
    #[inline]
    pub(super) fn with_capacity<T: TableBody>(count: usize) -> Result<Ref<T>> {
        let slots = match count {
            ..=SMALL_SLOTS => SMALL | count.max(2),
            _ => dense::slots_for(count).min(SMALL >> 1),
        };
        allocate(slots)
    }

    /// A new object with the same pairs in the same slots. No key is hashed, so no hook runs.
    #[inline]
    pub(super) fn copy<T: TableBody>(&self) -> Result<Ref<T>> {
        let source = self.dense().filter(|_| self.len() > 0);
        // SAFETY: the body is a table. Cloning runs no caller's code, and there is room.
        unsafe {
            let slots = source.map_or(SMALL | self.len().max(2), Dense::slots);
            let copy = allocate::<T>(slots)?.cast_into::<Self>();
            match source.zip(copy.dense()) {
                Some((source, dense)) => dense.copy_from(source),
                None => {
                    for pair in self.pairs() {
                        let pushed = copy.push_small(pair.clone());
                        assert!(pushed.is_ok(), "the copy has room for every pair");
                    }
                }
            }
            Ok(copy.cast_into())
        }
    }

    /// Adds a pair without comparing keys, or gives it back unless the table is small and has room.
    #[inline]
    fn push_small(&self, pair: Pair) -> Result<(), Pair> {
        if self.dense().is_some() || self.len() >= self.slots.get() & !SMALL {
            return Err(pair);
        }
        // SAFETY: the slot is inside the buffer, and holds nothing.
        unsafe { self.pair(self.len()).write(pair) };
        self.size.set(self.len() + 1);
        Ok(())
    }

    /// Overwrites the header, with no regard for the old items or buffer.
    ///
    /// # Safety
    /// The object has room for a dense header, as every Dict and each of our Maps does.
    #[inline]
    unsafe fn become_dense(&self, dense: Dense) {
        // SAFETY: the object has room for the header, and every field of that is in a `Cell`.
        unsafe { whole(self).cast::<Dense>().write(dense) }
    }

    /// Sets a key's value.
    #[inline]
    pub(super) fn set(&self, mut pair: Pair, sizing: Sizing) -> Result<()> {
        loop {
            let found = self.locate(Key::new(&pair.key)?)?;
            let inserted = match (self.dense(), found.slot) {
                // A full small table becomes dense even if it has the key; see `Sizing`.
                (None, _) if self.len() >= SMALL_SLOTS => Err(pair),
                (None, None) => self.push_small(pair),
                (Some(dense), None) => dense.insert(found.hash, pair),
                (dense, Some(slot)) => {
                    // SAFETY: the slot was just found to hold a pair, and nobody is borrowing it.
                    unsafe { self.value(slot).swap(&mut pair.value) };
                    if let Some(dense) = dense
                        && (sizing == Sizing::Grown || self.len() >= SMALL_SLOTS)
                    {
                        dense.move_to_end(slot);
                    }
                    return Ok(());
                }
            };
            let Err(unplaced) = inserted else { return Ok(()) };
            pair = unplaced;
            self.grow()?;
        }
    }

    /// Moves the pairs to a larger buffer. A failure changes nothing.
    #[cold]
    fn grow(&self) -> Result<()> {
        let old = self.data.get();
        let old_deleter = self.data_deleter.get();
        if self.dense().is_none() && self.len() < SMALL_SLOTS {
            let grown = buffer(SMALL_SLOTS * size_of::<Pair>(), SMALL_SLOTS)?;
            for slot in 0..self.len() {
                // SAFETY: the pair fits the new buffer, which takes it over.
                unsafe { grown.cast::<Pair>().add(slot).write(self.pair(slot).read()) };
            }
            self.data.set(grown);
            self.slots.set(SMALL | SMALL_SLOTS);
            self.data_deleter.set(Some(malloc::free));
        } else {
            self.rehash(&self.hook_hashes()?)?;
        }
        // SAFETY: the old buffer's pairs have moved out, and this is its own deleter.
        unsafe { free_buffer(old, old_deleter) };
        Ok(())
    }

    /// The hashes of the keys that have hooks, in order of slot.
    fn hook_hashes(&self) -> Result<Vec<u64>> {
        let hooked = |slot| {
            // SAFETY: only occupied slots are read, and cloning runs no caller's code.
            let key = unsafe { &(*self.pair(slot)).key };
            has_hash_hook(key).then(|| Ok(key.clone()))
        };
        let keys = match self.dense() {
            Some(dense) => try_collect(dense.occupied().filter_map(hooked))?,
            None => try_collect((0..self.len()).filter_map(hooked))?,
        };
        self.while_unchanged(|| try_collect(keys.into_iter().map(|key| Key::new(&key)?.hash())))
    }

    /// Moves the pairs to a larger dense buffer, and leaves the old one for the caller to free.
    fn rehash(&self, hook_hashes: &[u64]) -> Result<()> {
        let mut slots = self.dense().map_or(0, Dense::slots);
        loop {
            slots = (slots * 2).max(dense::MIN_SLOTS);
            let blocks = buffer(dense::bytes_for(slots), slots)?;
            let mut hook_hashes = hook_hashes.iter().copied();
            let mut hash_of = |key: &Any| {
                if has_hash_hook(key) {
                    hook_hashes.next().unwrap_or_default()
                } else {
                    stored_hash(key)
                }
            };
            // SAFETY: the buffer has the size that this many slots need. The pairs are copied
            // bitwise, and if one finds no place, the buffer is freed without dropping any.
            // Only Dicts and our own Maps are ever changed, and they have room for a dense header.
            unsafe {
                let grown = Dense::empty(Self::empty(blocks, slots, Some(malloc::free)));
                let fits = match self.dense() {
                    Some(old) => grown.refill(old, hash_of).is_some(),
                    None => (0..self.len()).all(|slot| {
                        let pair = self.pair(slot).read();
                        // A pair that is given back still belongs to the old buffer.
                        let inserted = ManuallyDrop::new(grown.insert(hash_of(&pair.key), pair));
                        inserted.is_ok()
                    }),
                };
                if fits {
                    self.become_dense(grown);
                    return Ok(());
                }
                malloc::free(blocks.cast());
            }
        }
    }

    /// Offers each key and value to `replace`, and stores what that returns, if anything. The table
    /// is hashed again only if a key was replaced.
    ///
    /// # Safety
    /// As for `Sequence::replace_each`, and the table is a Dict or a Map that Tenon made.
    #[inline]
    pub(super) unsafe fn replace_each(
        &self,
        mut replace: impl FnMut(&Value) -> Result<Option<Any>>,
    ) -> Result<()> {
        let mut new_keys = Vec::new();
        let mut next = self.first_slot();
        for _ in 0..self.len() {
            let Some(slot) = next else { break };
            // SAFETY: the slot is checked afresh after each call.
            unsafe {
                let key = replace(Value::from_raw(&(*self.pair(slot)).key.raw()))?;
                if let Some(key) = key {
                    new_keys.try_push((slot, key))?;
                }
                if self.is_occupied(slot)
                    && let Some(value) = replace(Value::from_raw(&(*self.pair(slot)).value.raw()))?
                    && self.is_occupied(slot)
                {
                    drop(self.value(slot).replace(value));
                }
            }
            next = self.slot_after(slot);
        }
        if new_keys.is_empty() { Ok(()) } else { self.rekey(new_keys) }
    }

    /// Gives some slots new keys, and inserts every pair again.
    fn rekey(&self, mut keys: Vec<(usize, Any)>) -> Result<()> {
        let mut pairs = Vec::new();
        // Reserved first, so that no failure leaves a key in a slot that its hash does not lead to.
        pairs.try_reserve_exact(self.len())?;
        for (slot, key) in &mut keys {
            if self.is_occupied(*slot) {
                // SAFETY: the slot holds a pair, and nothing searches the table until it is emptied.
                unsafe { std::ptr::swap(&raw mut (*self.pair(*slot)).key, key) };
            }
        }
        self.move_pairs_to(&mut pairs);
        for pair in pairs {
            self.set(pair, Sizing::Reserved)?;
        }
        Ok(())
    }

    /// Removes a key's pair.
    pub(super) fn take(&self, key: &Value) -> Result<Option<Pair>> {
        let Some(slot) = self.locate(Key::new(key)?)?.slot else { return Ok(None) };
        if let Some(dense) = self.dense() {
            return Ok(Some(dense.remove(slot)));
        }
        self.size.set(self.len() - 1);
        // SAFETY: the slot was just found to be occupied, and the later ones close the gap.
        unsafe {
            let pair = self.pair(slot).read();
            self.pair(slot).copy_from(self.pair(slot + 1), self.len() - slot);
            Ok(Some(pair))
        }
    }

    /// Removes every pair.
    pub(super) fn take_all(&self) -> Result<Vec<Pair>> {
        let mut pairs = Vec::new();
        pairs.try_reserve_exact(self.len())?;
        self.move_pairs_to(&mut pairs);
        Ok(pairs)
    }

    fn move_pairs_to(&self, pairs: &mut Vec<Pair>) {
        // SAFETY: the pairs move out, and the table forgets them before anything else runs.
        unsafe { pairs.extend(self.pairs().map(|pair| std::ptr::read(pair))) };
        match self.dense() {
            Some(dense) => dense.forget_items(),
            None => self.size.set(0),
        }
    }
}

/// A buffer of `bytes` for a table of `slots`, which `malloc::free` frees.
fn buffer(bytes: usize, slots: usize) -> Result<*mut u8> {
    let buffer = heap::allocate(bytes);
    if buffer.is_null() { Err(no_room(slots)) } else { Ok(buffer) }
}
