//! A slab allocator: small blocks are equal pieces of a larger one.

use super::block::{Block, Class};
use std::collections::{BTreeMap, BTreeSet};

/// The granularity in which drivers map device memory.
pub(crate) const SLAB: usize = 2 << 20;
pub(crate) const MAX_PIECE: usize = SLAB / 8;

struct Slab {
    whole: Block,
    /// The indices of the pieces that nothing uses.
    free: Vec<u32>,
}

#[derive(Default)]
pub(super) struct Slabs {
    by_address: BTreeMap<usize, Slab>,
    /// The class, piece size and address of each slab that has a free piece.
    open: BTreeSet<(Class, usize, usize)>,
}

impl Slabs {
    /// Cuts up a block of `SLAB` bytes or more.
    pub(super) fn add(&mut self, whole: Block, piece: usize) {
        let free = (0..(SLAB / piece) as u32).rev().collect();
        self.by_address.insert(whole.address, Slab { whole, free });
        self.open.insert((whole.class, piece, whole.address));
    }

    pub(super) fn take(&mut self, class: Class, bytes: usize) -> Option<Block> {
        let key @ (_, _, base) =
            *self.open.range((class, bytes, 0)..=(class, bytes, usize::MAX)).next()?;
        let free = &mut self.by_address.get_mut(&base)?.free;
        let address = base + free.pop()? as usize * bytes;
        if free.is_empty() {
            self.open.remove(&key);
        }
        Some(Block { address, bytes, class, is_piece: true })
    }

    /// Takes back a piece that nothing uses. Returns its whole slab if that was the last one out.
    pub(super) fn give_back(&mut self, piece: Block) -> Option<Block> {
        let (&base, slab) = self.by_address.range_mut(..=piece.address).next_back()?;
        slab.free.push(((piece.address - base) / piece.bytes) as u32);
        let key = (piece.class, piece.bytes, base);
        if slab.free.len() < SLAB / piece.bytes {
            self.open.insert(key);
            return None;
        }
        self.open.remove(&key);
        self.by_address.remove(&base).map(|slab| slab.whole)
    }
}
