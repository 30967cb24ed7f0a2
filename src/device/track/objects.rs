//! Sets of objects, by identity.

use crate::object::{KeepAlive, Object};
use foldhash::HashMap;
use std::collections::TryReserveError;
use std::sync::atomic::{AtomicUsize, Ordering};

/// One reference to each object, however often it is inserted.
#[derive(Default)]
pub(crate) struct ObjectSet(HashMap<usize, KeepAlive>);

impl ObjectSet {
    pub(crate) fn with_capacity(objects: usize) -> Self {
        Self(HashMap::with_capacity_and_hasher(objects, Default::default()))
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn contains(&self, object: &Object) -> bool {
        self.0.contains_key(&object.handle().addr())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &KeepAlive> {
        self.0.values()
    }

    /// True if it is new.
    pub(crate) fn insert(&mut self, object: &Object) -> Result<bool, TryReserveError> {
        if self.contains(object) {
            return Ok(false);
        }
        self.0.try_reserve(1)?;
        Ok(self.0.insert(object.handle().addr(), object.into()).is_none())
    }

    /// Moves `objects` into the set, or leaves them all where they are. It runs no deleter, since
    /// any reference that it drops is a duplicate.
    pub(crate) fn append(&mut self, objects: &mut Vec<KeepAlive>) -> Result<(), TryReserveError> {
        self.0.try_reserve(objects.len())?;
        self.0.extend(objects.drain(..).map(|object| (object.handle().addr(), object)));
        Ok(())
    }

    /// Moves another set's objects into this one, and loses none if that fails. The larger table
    /// stays, so a loop of calls and waits allocates nothing.
    pub(crate) fn merge(&mut self, other: &mut Self) -> Result<(), TryReserveError> {
        if self.0.capacity() < other.0.capacity() {
            std::mem::swap(self, other);
        }
        self.0.try_reserve(other.len())?;
        self.0.extend(other.0.drain());
        Ok(())
    }

    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }

    /// Removes the objects that nobody else refers to, or as many as there is memory to list.
    pub(crate) fn take_unshared(&mut self) -> Vec<KeepAlive> {
        let mut unshared = self.0.extract_if(|_, object| object.is_unique());
        let mut taken = Vec::new();
        while taken.try_reserve(1).is_ok()
            && let Some((_, object)) = unshared.next()
        {
            taken.push(object);
        }
        taken
    }
}

/// A direct-mapped cache of a set's members, which is read with no lock. It is written under the
/// set's lock, and cleared whenever the set loses a member.
///
/// One thread queues work and then reads a slot; another clears the slots and then waits for the
/// stream. Either the first sees the cleared slot, or the wait covers its work. That needs a full
/// barrier on each side: the sequentially consistent release of the gate's pass and load in
/// `contains`, and the fence in `clear`, which is why the stores there can be relaxed.
pub(crate) struct Recent([AtomicUsize; 64]);

impl Recent {
    pub(crate) fn new() -> Self {
        Self([const { AtomicUsize::new(0) }; 64])
    }

    /// Fibonacci hashing.
    #[inline(always)]
    fn slot(&self, object: &Object) -> &AtomicUsize {
        &self.0[object.handle().addr().wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 58]
    }

    #[inline(always)]
    pub(crate) fn contains(&self, object: &Object) -> bool {
        self.slot(object).load(Ordering::SeqCst) == object.handle().addr()
    }

    pub(crate) fn insert(&self, object: &Object) {
        self.slot(object).store(object.handle().addr(), Ordering::Release);
    }

    pub(crate) fn clear(&self) {
        self.0.iter().for_each(|slot| slot.store(0, Ordering::Relaxed));
        std::sync::atomic::fence(Ordering::SeqCst);
    }
}
