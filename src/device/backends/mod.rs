//! The back ends, and what they share. They see only `layout` and `hal`.

mod loader;
mod pieces;

mod cuda_like;

mod ascend;
pub(super) mod cpu;
mod cuda;
mod hip;

pub(crate) use cuda_like::image::check as check_image;

use super::hal::Family;

/// Every back end, in the order in which the default device is sought. The CPU is last.
pub(super) const FAMILIES: &[&Family] =
    &[&hip::FAMILY, &cuda::FAMILY, &ascend::FAMILY, &cpu::FAMILY];
