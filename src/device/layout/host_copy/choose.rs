//! Chooses the loop for a plane.
#![forbid(unsafe_code)]

use super::transpose::{self, Simd};
use super::{Plane, channels, runs};

/// This and the loops that it calls are always inlined, so that they are compiled with the caller's
/// instruction set.
#[inline(always)]
pub(super) fn copy(simd: impl Simd, plane: &Plane) {
    let is_done = match plane.run() {
        1 => try_vector_loops::<_, u8>(simd, plane),
        2 => try_vector_loops::<_, u16>(simd, plane),
        4 => try_vector_loops::<_, u32>(simd, plane),
        8 => try_vector_loops::<_, u64>(simd, plane),
        _ => false,
    };
    if !is_done {
        runs::copy(plane);
    }
}

#[inline(always)]
fn try_vector_loops<S: Simd, T>(simd: S, plane: &Plane) -> bool {
    transpose::try_copy::<S, T>(simd, plane) || channels::try_copy::<T>(plane, S::SEPARATES_AT_ONCE)
}
