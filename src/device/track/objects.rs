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

    /// Runs no deleter, since a reference that it drops is a duplicate.
    pub(crate) fn extend(&mut self, objects: impl IntoIterator<Item = KeepAlive>) {
        self.0.extend(objects.into_iter().map(|object| (object.handle().addr(), object)));
    }

    /// Takes over another set. The larger table stays, so a loop of calls and waits allocates
    /// nothing.
    pub(crate) fn merge(&mut self, mut other: Self) {
        if self.0.capacity() < other.0.capacity() {
            std::mem::swap(self, &mut other);
        }
        self.0.extend(other.0);
    }

    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }

    /// Removes the objects that nobody else refers to.
    pub(crate) fn take_unshared(&mut self) -> Vec<KeepAlive> {
        self.0.extract_if(|_, object| object.is_unique()).map(|(_, object)| object).collect()
    }
}

/// A direct-mapped cache of a set's members, which is read with no lock. It is written under the
/// set's lock, and cleared whenever the set loses a member.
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
