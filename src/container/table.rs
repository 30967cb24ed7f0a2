//! What Map and Dict share: reading a table of either form.
//!
//! The small form is up to four pairs in order of insertion; `dense` has the other.

use super::dense::{Dense, LinkedPair};
use super::key::Key;
use crate::error::{Error, Lossy, Result, TryPush};
use crate::object::{Body, Release, whole};
use crate::value::{Any, Value};
use smallvec::SmallVec;
use std::cell::Cell;

/// Set in `slots` for the small form.
pub(super) const SMALL: usize = 1 << 63;
/// Inlined code cannot add to a small table with more slots than this.
pub(super) const SMALL_SLOTS: usize = 4;

/// A key and its value.
#[repr(C)]
#[derive(Clone)]
pub(crate) struct Pair {
    pub(crate) key: Any,
    pub(crate) value: Any,
}

/// The fields that both forms start with. Callers change a table, and even its form, in place, so
/// every field is read afresh.
#[repr(C)]
pub(crate) struct Table {
    pub(super) data: Cell<*mut u8>,
    pub(super) size: Cell<usize>,
    pub(super) slots: Cell<usize>,
    pub(super) data_deleter: Cell<Release>,
}

/// The body of a Map or of a Dict.
///
/// # Safety
/// It is a transparent wrapper of `Table`.
pub(super) unsafe trait TableBody: Body {}

/// The result of a search.
pub(super) struct Lookup {
    pub(super) slot: Option<usize>,
    /// The key's hash if the table is dense, and meaningless otherwise.
    pub(super) hash: u64,
}

impl Table {
    /// # Safety
    /// `data` has room for the slots, and suits the deleter.
    #[inline]
    pub(super) unsafe fn empty(data: *mut u8, slots: usize, data_deleter: Release) -> Self {
        Self {
            data: data.into(),
            size: 0.into(),
            slots: slots.into(),
            data_deleter: data_deleter.into(),
        }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.size.get()
    }

    /// `None` if the table has the small form.
    #[inline]
    pub(super) fn dense(&self) -> Option<&Dense> {
        // SAFETY: a table without the small tag is the start of a `Dense`.
        (self.slots.get() & SMALL == 0).then(|| unsafe { &*whole(self).cast() })
    }

    #[inline]
    pub(super) fn pair(&self, slot: usize) -> *mut Pair {
        match self.dense() {
            Some(dense) => dense.pair(slot),
            None => self.data.get().cast::<Pair>().wrapping_add(slot),
        }
    }

    #[inline]
    pub(super) fn value(&self, slot: usize) -> *mut Any {
        self.pair(slot).wrapping_byte_add(std::mem::offset_of!(Pair, value)).cast()
    }

    #[inline]
    pub(super) fn is_occupied(&self, slot: usize) -> bool {
        self.dense().map_or(slot < self.len(), |dense| dense.is_occupied(slot))
    }

    /// Starts a walk in order of insertion. A slot that has since been emptied ends the walk, so a
    /// walk is safe however the table changes.
    #[inline]
    pub(crate) fn first_slot(&self) -> Option<usize> {
        self.dense().map_or((self.len() > 0).then_some(0), Dense::first)
    }

    #[inline]
    pub(crate) fn slot_after(&self, slot: usize) -> Option<usize> {
        match self.dense() {
            Some(dense) => dense.after(slot),
            None => slot.checked_add(1).filter(|&next| next < self.len()),
        }
    }

    /// The occupied slots, in order of insertion.
    #[inline]
    pub(super) fn slots_in_order(&self) -> impl Iterator<Item = usize> {
        std::iter::successors(self.first_slot(), |&slot| self.slot_after(slot))
    }

    /// A copy of the pair in a slot, if it still has one.
    #[inline]
    pub(crate) fn pair_at(&self, slot: usize) -> Option<Pair> {
        // SAFETY: the slot is occupied, and cloning runs no caller's code.
        self.is_occupied(slot).then(|| unsafe { (*self.pair(slot)).clone() })
    }

    /// The pairs, in order of insertion.
    ///
    /// # Safety
    /// The table does not change while they are in use. For a Dict, that means running none of a
    /// caller's code, which even dropping a value can do.
    #[inline]
    pub(crate) unsafe fn pairs(&self) -> impl Iterator<Item = &Pair> {
        let dense = self.dense();
        let mut left = self.len();
        let mut next = self.first_slot().map_or(std::ptr::null_mut(), |slot| self.pair(slot));
        std::iter::from_fn(move || {
            left = left.checked_sub(1)?;
            // SAFETY: the table has this many more pairs, and the caller keeps them so. A dense
            // table's pair is the start of a `LinkedPair`.
            unsafe {
                let pair = &*next;
                next = match dense {
                    Some(dense) if left > 0 => {
                        dense.pair((*next.cast::<LinkedPair>()).links.next.get())
                    }
                    _ => next.wrapping_add(1),
                };
                Some(pair)
            }
        })
    }

    #[inline(always)]
    fn find(&self, hash: u64, mut accept: impl FnMut(&Any) -> bool) -> Option<usize> {
        match self.dense() {
            Some(dense) => dense.find(hash, accept),
            // SAFETY: a small table's first `size` slots are occupied.
            None => (0..self.len()).find(|&slot| accept(unsafe { &(*self.pair(slot)).key })),
        }
    }

    /// Searches for a key, which runs its type's hooks if it has any.
    #[inline(always)]
    pub(super) fn locate(&self, key: Key<'_>) -> Result<Lookup> {
        if key.has_any_hook() {
            return self.locate_by_hooks(key);
        }
        let hash = if self.dense().is_some() { key.plain_hash() } else { 0 };
        Ok(Lookup { slot: self.find(hash, |other| key.matches(other)), hash })
    }

    /// Hooks may change the table, so they get copies of its keys, and it is searched again after.
    #[inline(never)]
    fn locate_by_hooks(&self, key: Key<'_>) -> Result<Lookup> {
        let hash = if self.dense().is_some() { self.while_unchanged(|| key.hash())? } else { 0 };
        let equal = self.while_unchanged(|| {
            for candidate in self.candidates(&key, hash)? {
                if key.equals(&candidate)? {
                    return Ok(Some(candidate.payload()));
                }
            }
            Ok(None)
        })?;
        let is_equal = |other: &Any| key.may_equal(other) && Some(other.payload()) == equal;
        Ok(Lookup { slot: self.find(hash, is_equal), hash })
    }

    /// Copies of the keys that have `key`'s type and lie where a key with this hash can.
    fn candidates(&self, key: &Key<'_>, hash: u64) -> Result<SmallVec<[Any; 4]>> {
        let mut candidates = SmallVec::new();
        let mut outcome = Ok(());
        self.find(hash, |other| {
            if key.may_equal(other) {
                outcome = candidates.try_push(other.clone());
            }
            outcome.is_err()
        });
        outcome?;
        Ok(candidates)
    }

    /// Runs hooks, and refuses if they changed the table's size or form.
    pub(super) fn while_unchanged<T>(&self, hooks: impl FnOnce() -> Result<T>) -> Result<T> {
        let state = || (self.data.get(), self.size.get(), self.slots.get());
        let before = state();
        let result = hooks()?;
        if state() != before {
            return Err(Error::runtime("a Dict was changed while its keys were being compared"));
        }
        Ok(result)
    }

    #[inline]
    pub(crate) fn contains(&self, key: &Value) -> Result<bool> {
        Ok(self.locate(Key::new(key)?)?.slot.is_some())
    }

    #[inline(always)]
    pub(crate) fn get(&self, key: &Value) -> Result<Option<Any>> {
        let slot = self.locate(Key::new(key)?)?.slot;
        // SAFETY: the slot was just found to be occupied.
        Ok(slot.map(|slot| unsafe { (*self.pair(slot)).value.clone() }))
    }

    /// As `get`, but a missing key is a KeyError.
    #[inline(always)]
    pub(crate) fn require(&self, key: &Value) -> Result<Any> {
        self.get(key)?.ok_or_else(|| missing(key))
    }
}

#[cold]
fn missing(key: &Value) -> Error {
    const MOST_SHOWN: usize = 200;
    let shown = match (key.as_str(), key.as_int()) {
        (Some(text), _) => format!("\"{}\"", Lossy(&text[..text.len().min(MOST_SHOWN)])),
        (_, Some(int)) => int.to_string(),
        _ => format!("a `{}`", key.type_key()),
    };
    Error::new("KeyError", format!("key is not in Map: {shown}"))
}

/// # Safety
/// `data` is NULL, or a table's buffer that holds no pairs any more, and `deleter` came with it.
#[inline]
pub(super) unsafe fn free_buffer(data: *mut u8, deleter: Release) {
    if let Some(delete) = deleter
        && !data.is_null()
    {
        // SAFETY: this is the buffer's own deleter, and nothing in the buffer is needed.
        unsafe { delete(data.cast()) };
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        // SAFETY: the table owns the pairs in its occupied slots, and its buffer if it has a deleter.
        unsafe {
            match self.dense() {
                Some(dense) => dense.occupied().for_each(|slot| dense.pair(slot).drop_in_place()),
                None => (0..self.len()).for_each(|slot| self.pair(slot).drop_in_place()),
            }
            free_buffer(self.data.get(), self.data_deleter.get());
        }
    }
}
