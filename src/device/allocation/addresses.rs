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
struct Map {
    /// Tenon's own blocks by their first address, each with its end.
    own: BTreeMap<usize, (usize, Weak<Allocation>)>,
    /// Disjoint ranges of anyone else's memory that streams have used, by their first address.
    imported: BTreeMap<usize, Arc<Allocation>>,
    /// How many imports the last pruning left.
    survivors: usize,
    /// The work of GPUs on memory that the host can reach.
    host_uses: Option<Fences>,
}

static MAP: Mutex<Map> = Mutex::new(Map {
    own: BTreeMap::new(),
    imported: BTreeMap::new(),
    survivors: 0,
    host_uses: None,
});
/// Whether `host_uses` is set, so that work on the host seldom needs the lock.
static HAS_HOST_USES: AtomicBool = AtomicBool::new(false);

pub(super) fn insert(allocation: &Arc<Allocation>) {
    let Range { start, end } = allocation.range;
    MAP.lock().own.insert(start, (end, Arc::downgrade(allocation)));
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
    if map.imported.len() >= map.survivors + PRUNE_INTERVAL.max(map.survivors) {
        map.imported.retain(|_, import| !is_unused(import));
        map.survivors = map.imported.len();
    }
    // An unused import may be of memory that has since been freed and divided anew.
    let unused = map.imports(range).filter(|import| is_unused(import));
    let unused: SmallVec<[usize; 4]> = unused.map(|import| import.range.start).collect();
    for start in unused {
        map.imported.remove(&start);
    }
    let mut found: Allocations = map.imports(range).cloned().collect();
    let mut gaps = SmallVec::<[Range<usize>; 1]>::new();
    let mut end = range.end;
    for known in &found {
        gaps.push(known.range.end..end);
        end = known.range.start;
    }
    gaps.push(range.start..end);
    for gap in gaps.into_iter().filter(|gap| !gap.is_empty()) {
        let import = Arc::new(Allocation::imported(gap));
        map.imported.insert(import.range.start, Arc::clone(&import));
        found.push(import);
    }
    found
}

/// A graph that uses an import has a reference to it.
fn is_unused(import: &Arc<Allocation>) -> bool {
    Arc::strong_count(import) == 1 && import.uses.lock().is_idle()
}

impl Map {
    /// The caller must drop the result with no lock held, since it may be the last reference.
    fn own_block(&self, range: &Range<usize>) -> Option<Allocations> {
        let (_, (end, block)) = self.own.range(..=range.start).next_back()?;
        (range.start < *end).then(|| block.upgrade().into_iter().collect())
    }

    /// From the highest address down.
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
        map.host_uses.take_if(|uses| uses.are_complete());
        HAS_HOST_USES.store(map.host_uses.is_some(), Ordering::Release);
        map.host_uses.is_some()
    }
    HAS_HOST_USES.load(Ordering::Acquire) && check()
}
