//! Copies and fills the host's memory through strides.
//!
//! A plan is cut into planes of two axes, and each plane goes to the loop that suits its strides.
//! The loops are compiled once for any processor, and on x86-64 once more for AVX2.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod channels;
mod choose;
mod fill;
mod plane;
mod portable;
mod runs;
#[cfg(test)]
mod tests;
mod transpose;

pub(in crate::device) use fill::fill;

use super::{Dim, Plan, walk};
use plane::Plane;
use std::convert::Infallible;
use std::ptr::copy_nonoverlapping;
use transpose::Simd;

/// # Safety
/// The host can read the plan's source and write its target, and they do not overlap.
pub(in crate::device) unsafe fn copy(plan: &Plan) {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = avx2::Avx2::detect() {
        // SAFETY: the plan's two sides are accessible and disjoint, as this function requires.
        return unsafe { copy_by_planes(plan, avx2) };
    }
    // SAFETY: the plan's two sides are accessible and disjoint, as this function requires.
    unsafe { copy_by_planes(plan, portable::Portable) }
}

/// # Safety
/// As for `copy`.
unsafe fn copy_by_planes(plan: &Plan, simd: impl Simd) {
    let mut outer = plan.dims.clone();
    let Some(columns) = outer.pop() else {
        // SAFETY: the plan is one run, whose two sides are accessible and disjoint.
        return unsafe {
            copy_nonoverlapping(plan.from as *const u8, plan.to as *mut u8, plan.run)
        };
    };
    // The target is densest along `columns`. If the source is denser along another axis, that one
    // gives the rows, so that a tile uses the whole of each cache line at both ends.
    let densest = (0..outer.len())
        .filter(|&axis| (1..columns.from.abs()).contains(&outer[axis].from.abs()))
        .min_by_key(|&axis| outer[axis].from.abs());
    let rows = match densest {
        Some(axis) => outer.remove(axis),
        None => outer.pop().unwrap_or(Dim { extent: 1, from: 0, to: 0 }),
    };
    let Ok(()) = walk::<Infallible>(&outer, plan.from, plan.to, &mut |from, to| {
        // SAFETY: the plane is a part of the plan, whose two sides are accessible and disjoint.
        let plane = unsafe { Plane::new(from, to, plan.run, [rows, columns]) };
        simd.copy_plane(&plane);
        Ok(())
    });
}
