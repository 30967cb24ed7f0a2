//! Makes and changes tables, for Dicts and for Maps that are still being built.
//!
//! Dropping a value can run a caller's code, which may use this table. So each change puts the
//! table in order first, and drops what it removed last.

use super::dense::{self, Dense};
use super::key::{Key, has_hash_hook, stored_hash};
use super::table::{Pair, SMALL, SMALL_SLOTS, Table, TableBody};
use crate::error::{Error, Result, TryPush, try_collect};
use crate::object::{Ref, heap, whole};
use crate::os::malloc;
use crate::value::{Any, Value};
use std::ffi::c_void;
use std::mem::ManuallyDrop;

/// What a dense table has after the fields that both forms share.
const DENSE_EXTRA: usize = size_of::<Dense>() - size_of::<Table>();

#[derive(Clone, Copy)]
enum Half {
    Key,
    Value,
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
    let tail = match is_small {
        true => (slots & !SMALL) * size_of::<Pair>(),
        false => DENSE_EXTRA + dense::bytes_for(slots),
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
                None => assert!(self.pairs().all(|pair| copy.push_small(pair.clone()).is_ok())),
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

    /// Swaps `with` and one half of the pair in a slot.
    ///
    /// # Panics
    /// If the slot is empty.
    #[inline]
    fn swap(&self, slot: usize, half: Half, with: &mut Any) {
        assert!(self.is_occupied(slot));
        // SAFETY: the slot holds a pair. A Dict lends none, and a Map is changed only by its maker.
        unsafe { self.pair(slot).cast::<Any>().add(half as usize).swap(with) };
    }

    /// Overwrites the header, with no regard for the old items or buffer.
    ///
    /// # Safety
    /// The object has room for a dense header, as every Dict and each of our Maps does.
    #[inline]
    unsafe fn become_dense(&self, dense: Dense) {
        // SAFETY: by the caller's promise; every field is in a `Cell`.
        unsafe { whole(self).cast::<Dense>().write(dense) }
    }

    /// Sets a key's value. As upstream's does, a table that has ever been set while it had four
    /// pairs moves an overwritten key to the end; `is_presized` hides that it was dense before that.
    #[inline]
    pub(super) fn set(&self, mut pair: Pair, is_presized: bool) -> Result<()> {
        loop {
            let place = self.locate(Key::new(&pair.key)?)?;
            match (self.dense(), place.slot) {
                (None, _) if self.len() >= SMALL_SLOTS => {}
                (dense, Some(slot)) => {
                    self.swap(slot, Half::Value, &mut pair.value);
                    let moves = !is_presized || self.len() >= SMALL_SLOTS;
                    dense.filter(|_| moves).inspect(|dense| dense.move_to_end(slot));
                    return Ok(());
                }
                (None, None) => match self.push_small(pair) {
                    Ok(()) => return Ok(()),
                    Err(unplaced) => pair = unplaced,
                },
                (Some(dense), None) => match dense.insert(place.hash, pair) {
                    Ok(()) => return Ok(()),
                    Err(unplaced) => pair = unplaced,
                },
            }
            self.grow()?;
        }
    }

    /// Moves the pairs to a larger buffer. A failure changes nothing.
    #[cold]
    fn grow(&self) -> Result<()> {
        let old = self.data.get();
        let delete = self.data_deleter.get();
        if self.dense().is_none() && self.len() < SMALL_SLOTS {
            let pairs =
                buffer(SMALL_SLOTS * size_of::<Pair>()).ok_or_else(|| no_room(SMALL_SLOTS))?;
            // SAFETY: the pairs fit the new buffer, which takes them over.
            (0..self.len()).for_each(|slot| unsafe {
                pairs.cast::<Pair>().add(slot).write(self.pair(slot).read())
            });
            self.data.set(pairs);
            self.slots.set(SMALL | SMALL_SLOTS);
            self.data_deleter.set(Some(malloc::free));
        } else {
            self.rehash(&self.hook_hashes()?)?;
        }
        if let Some(delete) = delete.filter(|_| !old.is_null()) {
            // SAFETY: the old buffer's pairs have moved out, and this is its own deleter.
            unsafe { delete(old.cast()) };
        }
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
            let blocks = buffer(dense::bytes_for(slots)).ok_or_else(|| no_room(slots))?;
            let mut hook_hashes = hook_hashes.iter().copied();
            let mut hash_of = |key: &Any| match has_hash_hook(key) {
                true => hook_hashes.next().unwrap_or_default(),
                false => stored_hash(key),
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
                        grown.insert(hash_of(&pair.key), pair).map_err(ManuallyDrop::new).is_ok()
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
                    drop((&raw mut (*self.pair(slot)).value).replace(value));
                }
            }
            next = self.slot_after(slot);
        }
        if new_keys.is_empty() { Ok(()) } else { self.rekey(new_keys) }
    }

    fn rekey(&self, mut keys: Vec<(usize, Any)>) -> Result<()> {
        for (slot, key) in keys.iter_mut().filter(|(slot, _)| self.is_occupied(*slot)) {
            // Nothing searches the table until it is refilled.
            self.swap(*slot, Half::Key, key);
        }
        self.take_all()?.into_iter().try_for_each(|pair| self.set(pair, true))
    }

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

    pub(super) fn take_all(&self) -> Result<Vec<Pair>> {
        let mut pairs = Vec::new();
        pairs.try_reserve_exact(self.len())?;
        // SAFETY: the pairs move out, and the table forgets them before anything else runs.
        unsafe { pairs.extend(self.pairs().map(|pair| std::ptr::read(pair))) };
        self.dense().map_or_else(|| self.size.set(0), Dense::forget_items);
        Ok(pairs)
    }
}

fn buffer(bytes: usize) -> Option<*mut u8> {
    Some(heap::allocate(bytes)).filter(|block| !block.is_null())
}
