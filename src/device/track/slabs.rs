//! A slab allocator: small blocks are equal pieces of a larger one.

use super::block::{Block, Class};
use super::sorted_map::SortedMap;
use std::collections::TryReserveError;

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
    by_address: SortedMap<usize, Slab>,
    /// The class, piece size and address of each slab that has a free piece.
    open: SortedMap<(Class, usize, usize), ()>,
}

impl Slabs {
    /// Cuts up a block of `SLAB` bytes or more. No other method allocates.
    pub(super) fn add(&mut self, whole: Block, piece: usize) -> Result<(), TryReserveError> {
        let (mut free, slabs) = (Vec::new(), self.by_address.len() + 1);
        free.try_reserve_exact(SLAB / piece)?;
        self.by_address.reserve_total(slabs)?;
        self.open.reserve_total(slabs)?;
        free.extend((0..(SLAB / piece) as u32).rev());
        self.by_address.insert(whole.address, Slab { whole, free });
        self.open.insert((whole.class, piece, whole.address), ());
        Ok(())
    }

    pub(super) fn take(&mut self, class: Class, bytes: usize) -> Option<Block> {
        let (key @ (_, _, base), _) =
            self.open.range((class, bytes, 0)..=(class, bytes, usize::MAX)).next()?;
        let free = &mut self.by_address.floor_mut(base)?.1.free;
        let address = base + free.pop()? as usize * bytes;
        if free.is_empty() {
            self.open.remove(key);
        }
        Some(Block { address, bytes, class, is_piece: true })
    }

    /// Takes back a piece that nothing uses. Returns its whole slab if all its pieces are now free.
    pub(super) fn give_back(&mut self, piece: Block) -> Option<Block> {
        let (base, slab) = self.by_address.floor_mut(piece.address)?;
        let key = (piece.class, piece.bytes, base);
        if slab.free.is_empty() {
            self.open.insert(key, ());
        }
        slab.free.push(((piece.address - base) / piece.bytes) as u32);
        if slab.free.len() < SLAB / piece.bytes {
            return None;
        }
        self.open.remove(key);
        self.by_address.remove(base).map(|slab| slab.whole)
    }
}
