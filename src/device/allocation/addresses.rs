//! Finds allocations by address, for the tensors that do not point to one.

use super::Allocation;
use crate::device::gpu_stream::{Fence, Fences};
use crate::sync::Mutex;
use smallvec::{SmallVec, smallvec};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

/// The fewest new imports between two searches for idle ones.
const PRUNE_INTERVAL: usize = 64;

pub(in crate::device) type Allocations = SmallVec<[Arc<Allocation>; 1]>;

/// Devices and the host share one address space.
struct AddressMap {
    /// Tenon's own blocks by their first address.
    own: BTreeMap<usize, OwnBlock>,
    /// Disjoint ranges of anyone else's memory that streams have used, by their first address.
    imported: BTreeMap<usize, Arc<Allocation>>,
    /// How many imports the last pruning left.
    survivors: usize,
    /// The work of GPUs on memory that the host can reach.
    host_uses: Option<Fences>,
}

struct OwnBlock {
    end: usize,
    allocation: Weak<Allocation>,
}

static MAP: Mutex<AddressMap> = Mutex::new(AddressMap {
    own: BTreeMap::new(),
    imported: BTreeMap::new(),
    survivors: 0,
    host_uses: None,
});
/// Whether `host_uses` is set, so that work on the host seldom needs the lock.
static HAS_HOST_USES: AtomicBool = AtomicBool::new(false);

pub(super) fn insert(allocation: &Arc<Allocation>) {
    let Range { start, end } = allocation.range;
    MAP.lock().own.insert(start, OwnBlock { end, allocation: Arc::downgrade(allocation) });
}

pub(super) fn remove(address: usize) {
    MAP.lock().own.remove(&address);
}

/// The block of Tenon's that contains the range, or else the imports that overlap it.
pub(in crate::device) fn find(range: &Range<usize>) -> Allocations {
    let map = MAP.lock();
    map.own_block(range).unwrap_or_else(|| map.imports(range).cloned().collect())
}

/// As `find`, and it adds imports so that they cover the whole range.
pub(super) fn find_or_import(range: &Range<usize>) -> Allocations {
    let mut map = MAP.lock();
    if let Some(own) = map.own_block(range) {
        return own;
    }
    if let Some(same) = map.imported.get(&range.start).filter(|known| known.range == *range) {
        return smallvec![Arc::clone(same)];
    }
    map.prune_imports(range);
    let mut found: Allocations = map.imports(range).cloned().collect();
    for gap in gaps_between(&found, range) {
        let import = Arc::new(Allocation::imported(gap));
        map.imported.insert(import.range.start, Arc::clone(&import));
        found.push(import);
    }
    found
}

/// The parts of `range` that `imports`, which go from the highest address down, leave uncovered.
fn gaps_between(imports: &Allocations, range: &Range<usize>) -> SmallVec<[Range<usize>; 1]> {
    let mut gaps = SmallVec::new();
    let mut end = range.end;
    for import in imports {
        if import.range.end < end {
            gaps.push(import.range.end..end);
        }
        end = import.range.start;
    }
    if range.start < end {
        gaps.push(range.start..end);
    }
    gaps
}

/// A graph that uses an import has a reference to it.
fn is_unused(import: &Arc<Allocation>) -> bool {
    Arc::strong_count(import) == 1 && import.uses.lock().is_idle()
}

impl AddressMap {
    /// The caller must drop the result with no lock held, since it may be the last reference.
    fn own_block(&self, range: &Range<usize>) -> Option<Allocations> {
        let (_, block) = self.own.range(..=range.start).next_back()?;
        if range.start >= block.end {
            return None;
        }
        // It is empty if the block is just being dropped.
        Some(block.allocation.upgrade().into_iter().collect())
    }

    /// Forgets the unused imports in `range`, whose memory may have been freed and divided anew. Each
    /// time that the imports have doubled, it forgets all unused ones.
    fn prune_imports(&mut self, range: &Range<usize>) {
        if self.imported.len() >= self.survivors + PRUNE_INTERVAL.max(self.survivors) {
            self.imported.retain(|_, import| !is_unused(import));
            self.survivors = self.imported.len();
        }
        let unused = self.imports(range).filter(|import| is_unused(import));
        let starts: SmallVec<[usize; 4]> = unused.map(|import| import.range.start).collect();
        for start in starts {
            self.imported.remove(&start);
        }
    }

    /// The imports that overlap `range`, from the highest address down.
    fn imports(&self, range: &Range<usize>) -> impl Iterator<Item = &Arc<Allocation>> {
        let start = range.start;
        let below_end = self.imported.range(..range.end).rev().map(|(_, import)| import);
        below_end.take_while(move |import| import.range.end > start)
    }
}

pub(in crate::device) fn note_host_use(fence: Fence) {
    let mut map = MAP.lock();
    map.host_uses.get_or_insert_default().add(fence);
    HAS_HOST_USES.store(true, Ordering::Release);
}

/// False if no GPU has unfinished work on any memory that the host can reach.
#[inline]
pub(in crate::device) fn may_have_host_uses() -> bool {
    #[cold]
    fn check() -> bool {
        let mut map = MAP.lock();
        if map.host_uses.as_ref().is_none_or(Fences::are_complete) {
            map.host_uses = None;
            HAS_HOST_USES.store(false, Ordering::Release);
        }
        map.host_uses.is_some()
    }
    HAS_HOST_USES.load(Ordering::Acquire) && check()
}
