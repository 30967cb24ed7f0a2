//! A table by name that only grows, and that any thread reads without a lock.

use super::Mutex;
use super::atomic::{AtomicPtr, Ordering};
use std::collections::TryReserveError;
use std::hash::Hasher;
use std::ptr::null_mut;

const FIRST_CAPACITY: usize = if cfg!(test) { 2 } else { 64 };

/// One item of a `NameTable`.
pub(super) struct NamedValue<V> {
    name: Box<[u8]>,
    value: V,
}

/// Open addressing, never more than half full, so every search ends at an empty slot.
pub(super) struct Slots<V: 'static> {
    slots: Box<[AtomicPtr<NamedValue<V>>]>,
    /// The smaller table that this one replaced, which a reader may still be searching.
    _superseded: Option<&'static Slots<V>>,
}

/// Names and values stay where they are until the process ends.
pub(crate) struct NameTable<V: 'static> {
    pub(super) current: AtomicPtr<Slots<V>>,
    /// Every entry, in order of insertion. Its lock guards all writes to the table.
    pub(super) entries: Mutex<Vec<&'static NamedValue<V>>>,
}

#[inline]
fn load<T>(pointer: &AtomicPtr<T>) -> Option<&'static T> {
    // SAFETY: `publish` alone writes these pointers, and only with values that are never freed.
    unsafe { pointer.load(Ordering::Acquire).as_ref() }
}

fn publish<T>(pointer: &AtomicPtr<T>, value: &'static T) {
    pointer.store(std::ptr::from_ref(value).cast_mut(), Ordering::Release);
}

impl<V> Slots<V> {
    /// A table of `entries` with twice the slots of `full`.
    fn grown(
        full: Option<&'static Self>,
        entries: &[&'static NamedValue<V>],
    ) -> Result<Self, TryReserveError> {
        let capacity = full.map_or(FIRST_CAPACITY, |full| full.slots.len() * 2);
        let mut slots = Vec::new();
        slots.try_reserve_exact(capacity)?;
        slots.resize_with(capacity, || AtomicPtr::new(null_mut()));
        let grown = Self { slots: slots.into(), _superseded: full };
        for entry in entries {
            grown.insert(entry);
        }
        Ok(grown)
    }

    /// The name's entry, or else the empty slot where it belongs.
    #[inline]
    fn search(&self, name: &[u8]) -> Result<&'static NamedValue<V>, &AtomicPtr<NamedValue<V>>> {
        let seed = foldhash::SharedSeed::global_fixed();
        let mut hasher = foldhash::fast::FoldHasher::with_seed(0, seed);
        hasher.write(name);
        let mut at = hasher.finish() as usize;
        loop {
            let slot = &self.slots[at & (self.slots.len() - 1)];
            match load(slot) {
                Some(entry) if *entry.name == *name => return Ok(entry),
                Some(_) => at = at.wrapping_add(1),
                None => return Err(slot),
            }
        }
    }

    fn insert(&self, entry: &'static NamedValue<V>) {
        if let Err(slot) = self.search(&entry.name) {
            publish(slot, entry);
        }
    }
}

impl<V: Sync> NameTable<V> {
    #[inline]
    pub(crate) fn get(&self, name: &[u8]) -> Option<&'static V> {
        let entry = load(&self.current)?.search(name).ok()?;
        Some(&entry.value)
    }

    /// As `try_get_or_insert`, for names whose number no caller decides.
    pub(crate) fn get_or_insert(&self, name: &[u8], make: impl FnOnce() -> V) -> &'static V {
        self.try_get_or_insert(name, make).expect("there is memory for a small table")
    }

    /// `make` runs under the table's lock, so it must not call a caller's code.
    pub(crate) fn try_get_or_insert(
        &self,
        name: &[u8],
        make: impl FnOnce() -> V,
    ) -> Result<&'static V, TryReserveError> {
        let mut entries = self.entries.lock();
        if let Some(value) = self.get(name) {
            return Ok(value);
        }
        entries.try_reserve(1)?;
        let table = match load(&self.current) {
            Some(current) if entries.len() * 2 < current.slots.len() => current,
            full => {
                let grown = &*Box::leak(Box::new(Slots::grown(full, &entries)?));
                publish(&self.current, grown);
                grown
            }
        };
        let entry = &*Box::leak(Box::new(NamedValue { name: name.into(), value: make() }));
        entries.push(entry);
        table.insert(entry);
        Ok(&entry.value)
    }

    /// The names and values so far, in order of insertion. No lock is held between two items.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (&'static [u8], &'static V)> {
        let count = self.entries.lock().len();
        let entries = (0..count).map(|at| self.entries.lock()[at]);
        entries.map(|entry| (&*entry.name, &entry.value))
    }
}
