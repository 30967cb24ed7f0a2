//! The objects that a stream or a graph keeps alive for its work.
#![forbid(unsafe_code)]

use crate::object::{KeepAlive, Object};
use smallvec::SmallVec;
use std::collections::btree_map::{BTreeMap, Entry};

/// The fewest new objects between two sweeps.
const SWEEP_INTERVAL: usize = 16;
/// A sweep also comes after new tensors of this many bytes, or of 1 MiB for each survivor of the
/// last sweep if that is more.
const SWEEP_BYTES: usize = 256 << 20;
/// How many objects `take_completed` gives at once, with no allocation.
const CHUNK: usize = 16;

#[derive(Default)]
pub(super) struct KeptObjects {
    /// By address.
    objects: BTreeMap<usize, KeptObject>,
    /// How many objects the last sweep left.
    survivors: usize,
    /// The size of the tensors that were added since then.
    new_bytes: usize,
}

struct KeptObject {
    object: KeepAlive,
    /// The last batch that uses it.
    batch: u64,
}

impl KeptObjects {
    /// `bytes` is how much memory the object holds.
    pub(super) fn insert(&mut self, object: &Object, batch: u64, bytes: usize) {
        match self.objects.entry(object.handle().addr()) {
            Entry::Occupied(mut known) => known.get_mut().batch = batch,
            Entry::Vacant(slot) => {
                slot.insert(KeptObject { object: object.into(), batch });
                self.new_bytes = self.new_bytes.saturating_add(bytes);
            }
        }
    }

    /// True once the set has grown by half, so that an object's share of the sweeps is constant.
    pub(super) fn needs_sweep(&self) -> bool {
        self.objects.len() >= self.survivors + SWEEP_INTERVAL.max(self.survivors / 2)
            || self.new_bytes >= SWEEP_BYTES.max(self.survivors << 20)
    }

    pub(super) fn note_sweep(&mut self) {
        self.survivors = self.objects.len();
        self.new_bytes = 0;
    }

    /// The last batch that uses an object which is `wanted`.
    pub(super) fn last_batch(&self, wanted: impl Fn(&KeepAlive) -> bool) -> Option<u64> {
        self.objects.values().filter(|kept| wanted(&kept.object)).map(|kept| kept.batch).max()
    }

    /// Removes the next few objects that are `wanted` and have no use after the batch `completed`.
    /// It starts at the address `cursor`, and advances that. The caller drops them with no lock
    /// held, since that runs deleters.
    pub(super) fn take_completed(
        &mut self,
        completed: u64,
        cursor: &mut usize,
        wanted: impl Fn(&KeepAlive) -> bool,
    ) -> SmallVec<[KeepAlive; CHUNK]> {
        let is_due =
            |_: &usize, kept: &mut KeptObject| kept.batch <= completed && wanted(&kept.object);
        let mut taken = SmallVec::new();
        for (address, kept) in self.objects.extract_if(*cursor.., is_due).take(CHUNK) {
            *cursor = address;
            taken.push(kept.object);
        }
        taken
    }
}
