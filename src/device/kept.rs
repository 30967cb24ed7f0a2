//! The objects that a stream or a graph keeps alive for its work.
#![forbid(unsafe_code)]

use crate::object::{KeepAlive, Object};
use smallvec::SmallVec;
use std::collections::BTreeMap;

/// The fewest new objects between two sweeps.
const SWEEP_INTERVAL: usize = 16;
/// A sweep also comes after new tensors of this many bytes, or of 1 MiB for each survivor of the
/// last sweep if that is more.
const SWEEP_BYTES: usize = 256 << 20;
/// How many objects `take` gives at once, with no allocation.
const CHUNK: usize = 16;

#[derive(Default)]
pub(super) struct Kept {
    /// By address, each with the last batch that uses it.
    objects: BTreeMap<usize, (KeepAlive, u64)>,
    /// How many objects the last sweep left.
    survivors: usize,
    /// The size of the tensors that were added since then.
    new_bytes: usize,
}

impl Kept {
    /// `bytes` is how much memory the object holds.
    pub(super) fn insert(&mut self, object: &Object, batch: u64, bytes: usize) {
        let entry = self.objects.entry(object.handle().addr()).or_insert_with(|| {
            self.new_bytes = self.new_bytes.saturating_add(bytes);
            (object.into(), batch)
        });
        entry.1 = batch;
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
        let found = self.objects.values().filter(|(object, _)| wanted(object));
        found.map(|&(_, batch)| batch).max()
    }

    /// Removes the next few objects that are `wanted`, from the address `cursor` on, and advances
    /// that. The caller drops them with no lock held, since that runs deleters.
    pub(super) fn take(
        &mut self,
        cursor: &mut usize,
        wanted: impl Fn(&KeepAlive, u64) -> bool,
    ) -> SmallVec<[KeepAlive; CHUNK]> {
        let mut taken = SmallVec::new();
        let found = self.objects.extract_if(*cursor.., |_, (object, batch)| wanted(object, *batch));
        for (address, (object, _)) in found.take(CHUNK) {
            *cursor = address;
            taken.push(object);
        }
        taken
    }
}
