//! An ordered map whose memory can be reserved in advance, which `BTreeMap`'s cannot.
//!
//! It is a treap (a search tree that is balanced by random priorities) with its nodes in a vector.
//! A sorted vector would be quadratic, as a cache can hold a million blocks. An intrusive tree
//! would need unsafe adapters, and a node allocated for every block that is handed out.

use std::collections::TryReserveError;
use std::hash::BuildHasher;
use std::ops::{Bound, RangeBounds};

/// The index of no node.
const NONE: usize = usize::MAX;

struct Node<K, V> {
    key: K,
    /// `None` in a free node.
    value: Option<V>,
    /// No lower than its children's.
    priority: u32,
    /// The subtrees of lesser and of greater keys. In a free node, the first is the next free one.
    children: [usize; 2],
}

pub(super) struct SortedMap<K, V> {
    nodes: Vec<Node<K, V>>,
    root: usize,
    first_free: usize,
    len: usize,
    insertions: u64,
}

impl<K, V> Default for SortedMap<K, V> {
    fn default() -> Self {
        Self { nodes: Vec::new(), root: NONE, first_free: NONE, len: 0, insertions: 0 }
    }
}

impl<K: Copy + Ord, V> SortedMap<K, V> {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Until the map has more than `total` entries, `insert` will not allocate.
    pub(super) fn reserve_total(&mut self, total: usize) -> Result<(), TryReserveError> {
        self.nodes.try_reserve(total.saturating_sub(self.nodes.len()))
    }

    /// The key must be new, and there must be room for it.
    pub(super) fn insert(&mut self, key: K, value: V) {
        debug_assert!(self.len < self.nodes.capacity(), "no room was reserved");
        (self.len, self.insertions) = (self.len + 1, self.insertions + 1);
        let priority = foldhash::quality::FixedState::default().hash_one(self.insertions) as u32;
        let node = Node { key, value: Some(value), priority, children: [NONE; 2] };
        let mut new = self.first_free;
        if let Some(free) = self.nodes.get_mut(new) {
            self.first_free = std::mem::replace(free, node).children[0];
        } else {
            new = self.nodes.len();
            self.nodes.push(node);
        }
        let (parent, below) = self.descend(key, |node| node.priority < priority);
        self.nodes[new].children = self.split(below, key);
        self.link(parent, key, new);
    }

    pub(super) fn remove(&mut self, key: K) -> Option<V> {
        let (parent, at) = self.descend(key, |node| node.key == key);
        let node = self.nodes.get_mut(at)?;
        let (value, children) = (node.value.take(), node.children);
        node.children[0] = std::mem::replace(&mut self.first_free, at);
        self.len -= 1;
        let merged = self.merge(children);
        self.link(parent, key, merged);
        value
    }

    /// The entries in a range of keys, in order. Each takes O(log n) to find.
    pub(super) fn range(&self, keys: impl RangeBounds<K>) -> impl Iterator<Item = (K, &V)> {
        let mut start = keys.start_bound().cloned();
        std::iter::from_fn(move || {
            let is_candidate = |key: &K| (start, Bound::Unbounded).contains(key);
            let node = self.nodes.get(self.closest(0, is_candidate))?;
            start = Bound::Excluded(node.key);
            keys.contains(&node.key).then_some((node.key, node.value.as_ref()?))
        })
    }

    /// The entry with the greatest key that is at most `limit`.
    pub(super) fn floor_mut(&mut self, limit: K) -> Option<(K, &mut V)> {
        let at = self.closest(1, |key| *key <= limit);
        let node = self.nodes.get_mut(at)?;
        Some((node.key, node.value.as_mut()?))
    }

    /// The least (`side` 0) or greatest (1) candidate. Candidates lie at the other end of the
    /// order.
    fn closest(&self, side: usize, is_candidate: impl Fn(&K) -> bool) -> usize {
        let (mut at, mut best) = (self.root, NONE);
        while let Some(node) = self.nodes.get(at) {
            if is_candidate(&node.key) {
                (best, at) = (at, node.children[side]);
            } else {
                at = node.children[1 - side];
            }
        }
        best
    }

    /// Walks towards `key` until `stop` is true of a node. Returns that node's parent, and the
    /// node.
    fn descend(&self, key: K, stop: impl Fn(&Node<K, V>) -> bool) -> (usize, usize) {
        let (mut parent, mut at) = (NONE, self.root);
        while let Some(node) = self.nodes.get(at).filter(|node| !stop(node)) {
            (parent, at) = (at, node.children[usize::from(key > node.key)]);
        }
        (parent, at)
    }

    /// Makes `tree` the root, or else the child of `parent` on the side of `key`.
    fn link(&mut self, parent: usize, key: K, tree: usize) {
        match self.nodes.get_mut(parent) {
            Some(node) => node.children[usize::from(key > node.key)] = tree,
            None => self.root = tree,
        }
    }

    /// Divides a tree into its keys below `key`, and the rest.
    fn split(&mut self, tree: usize, key: K) -> [usize; 2] {
        let Some(node) = self.nodes.get(tree) else { return [NONE; 2] };
        let side = usize::from(key > node.key);
        let mut halves = self.split(node.children[side], key);
        self.nodes[tree].children[side] = std::mem::replace(&mut halves[1 - side], tree);
        halves
    }

    /// The inverse of `split`.
    fn merge(&mut self, mut halves: [usize; 2]) -> usize {
        let [Some(lesser), Some(greater)] = halves.map(|half| self.nodes.get(half)) else {
            return halves[0].min(halves[1]);
        };
        let side = usize::from(greater.priority > lesser.priority);
        let top = halves[side];
        halves[side] = self.nodes[top].children[1 - side];
        self.nodes[top].children[1 - side] = self.merge(halves);
        top
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use std::collections::BTreeMap;

    proptest! {
        #[test]
        fn it_agrees_with_a_b_tree(keys in prop::collection::vec((0..64u8, 0..64u8), 0..300)) {
            let (mut map, mut model) = (SortedMap::default(), BTreeMap::new());
            map.reserve_total(64).unwrap();
            let capacity = map.nodes.capacity();
            for (at, (key, probe)) in keys.into_iter().enumerate() {
                let removed = model.remove(&key);
                prop_assert_eq!(map.remove(key), removed);
                if removed.is_none() {
                    map.insert(key, at);
                    model.insert(key, at);
                }
                let range = probe..=probe + 9;
                let expected = model.range(range.clone()).map(|(&key, value)| (key, value));
                prop_assert!(map.range(range).eq(expected));
                let floor = model.range_mut(..=probe).next_back().map(|(&key, value)| (key, value));
                prop_assert_eq!(map.floor_mut(probe), floor);
                prop_assert_eq!((map.len(), map.nodes.capacity()), (model.len(), capacity));
            }
        }
    }

    #[test]
    fn ascending_keys_make_a_shallow_tree() {
        fn height(map: &SortedMap<u32, ()>, tree: usize) -> usize {
            let below = |node: &Node<_, _>| node.children.map(|child| height(map, child));
            map.nodes.get(tree).map(below).map_or(0, |[left, right]| 1 + left.max(right))
        }
        let mut map = SortedMap::default();
        map.reserve_total(100_000).unwrap();
        (0..100_000).for_each(|key| map.insert(key, ()));
        assert!(height(&map, map.root) < 60);
    }
}
