//! A range of a device's memory.

use crate::device::hal::Memory;

/// Blocks of one class can stand in for each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Class {
    pub(crate) memory: Memory,
    /// It comes from the driver's stream-ordered pool.
    pub(crate) is_pooled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Block {
    pub(crate) address: usize,
    pub(crate) bytes: usize,
    pub(crate) class: Class,
    /// It is a part of a slab, and no allocation of the driver's.
    pub(crate) is_piece: bool,
}

impl Block {
    /// How much of the device's own memory it takes.
    pub(super) fn device_bytes(&self) -> usize {
        if self.class.memory == Memory::Pinned { 0 } else { self.bytes }
    }
}
