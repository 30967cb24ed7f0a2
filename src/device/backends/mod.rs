//! The back ends, and what they share. They see only `layout` and `hal`.
//!
//! A vendor's unsafe code is all in its `sys.rs`, which exports only safe functions.

mod loader;
mod pieces;
mod status;
mod table;

mod cuda_like;

mod ascend;
pub(super) mod cpu;
mod cuda;
mod hip;

use super::hal::Family;

/// Every back end, in the order in which the default device is sought. The CPU is last.
pub(super) const FAMILIES: &[&Family] =
    &[&hip::FAMILY, &cuda::FAMILY, &ascend::FAMILY, &cpu::FAMILY];
