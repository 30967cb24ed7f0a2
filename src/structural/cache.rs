//! Memoises the results for shared nodes, so that sharing cannot make a walk exponential.
//!
//! Only what was costly to walk is kept: most shared parts are quicker to walk than to look up.
#![forbid(unsafe_code)]

use super::descent::NodeIds;
use crate::error::{Result, TryPut};
use crate::object::{Object, ObjectRef};
use foldhash::{HashMap, HashSet};

/// The number of children that must have been looked at for a result to be kept.
const WORTH_KEEPING: usize = 64;

/// Results for `N` nodes at a time. The nodes are held, so that no other can take their address.
pub(super) struct ResultCache<T, const N: usize> {
    known: Option<HashMap<NodeIds, (T, [ObjectRef; N])>>,
    /// How many children the walk has looked at, less those under results that are kept.
    work: usize,
    /// The addresses of the objects that the walk has met only as map keys. `None` until the first.
    unknown_keys: Option<HashSet<u64>>,
    /// Incremented whenever the memo is invalidated.
    generation: u64,
}

/// The state before a walk whose result may be kept.
#[derive(Clone, Copy)]
pub(super) struct CostMark {
    work: usize,
    generation: u64,
}

#[inline]
fn ids_of<const N: usize>(nodes: [&Object; N]) -> NodeIds {
    std::array::from_fn(|at| nodes.get(at).map_or(0, |node| node.handle() as u64))
}

impl<T: Copy, const N: usize> ResultCache<T, N> {
    pub(super) fn new() -> Self {
        Self { known: None, work: 0, unknown_keys: None, generation: 0 }
    }

    #[inline]
    pub(super) fn get(&self, nodes: [&Object; N]) -> Option<T> {
        Some(self.known.as_ref()?.get(&ids_of(nodes))?.0)
    }

    /// Counts work towards the cost of the nodes that the walk is inside.
    #[inline]
    pub(super) fn charge(&mut self, children: usize) {
        self.work = self.work.saturating_add(children);
    }

    #[inline]
    pub(super) fn start(&self) -> CostMark {
        CostMark { work: self.work, generation: self.generation }
    }

    /// Memoises a result if it was costly and nothing has invalidated it since `start`.
    #[inline]
    pub(super) fn offer(&mut self, start: CostMark, nodes: [&Object; N], result: T) -> Result<()> {
        if self.work - start.work >= WORTH_KEEPING && self.generation == start.generation {
            self.keep(nodes, result)?;
            self.reset_cost(start);
        }
        Ok(())
    }

    #[cold]
    fn keep(&mut self, nodes: [&Object; N], result: T) -> Result<()> {
        let entry = (result, nodes.map(ToOwned::to_owned));
        self.known.get_or_insert_default().try_put(ids_of(nodes), entry)?;
        Ok(())
    }

    /// Discounts the work since `start`: it is memoised, so it adds nothing to a parent's cost.
    #[inline]
    pub(super) fn reset_cost(&mut self, start: CostMark) {
        self.work = start.work;
    }

    /// Records a map key that the walk has not met elsewhere. Once it does meet it, walking that
    /// map again would give another result.
    pub(super) fn note_unknown_key(&mut self, address: u64) -> Result<()> {
        let keys = self.unknown_keys.get_or_insert_default();
        keys.try_reserve(1)?;
        keys.insert(address);
        Ok(())
    }

    #[inline]
    pub(super) fn has_unknown_keys(&self) -> bool {
        self.unknown_keys.is_some()
    }

    /// Records that the walk has met a node. If it was an unknown key, every result may be stale.
    #[inline]
    pub(super) fn note_node(&mut self, address: u64) {
        if self.unknown_keys.as_mut().is_some_and(|keys| keys.remove(&address)) {
            self.generation += 1;
            self.known = None;
        }
    }
}
