//! Bookkeeping that makes no driver call.
#![forbid(unsafe_code)]

mod block;
mod clock;
mod gate;
mod objects;
mod sorted_map;
mod thread;

mod slabs;

mod cache;

pub(super) use block::{Block, Class};
pub(super) use cache::{Cache, Cursor, Epoch, Eviction, Users};
pub(super) use clock::Clock;
pub(super) use gate::{Gate, Pass, Phase};
pub(super) use objects::{ObjectSet, Recent};
pub(super) use slabs::{MAX_PIECE, SLAB};
pub(super) use thread::{Call, ThreadId};
