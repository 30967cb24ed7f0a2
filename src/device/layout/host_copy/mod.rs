//! Copies and fills the host's memory through strides.
//!
//! A plan is cut into planes of two axes, and each plane goes to the loop that suits its strides.
//! The loops are compiled once for any processor, and on x86-64 once more for AVX2.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod channels;
mod fill;
mod plane;
mod portable;
mod runs;
#[cfg(test)]
mod tests;
mod transpose;

pub(in crate::device) use fill::fill;

use super::{Plan, Step, walk};
use plane::Plane;
use std::convert::Infallible;
use std::ptr::copy_nonoverlapping;

/// # Safety
/// The host can read the plan's source and write its target, and they do not overlap.
pub(in crate::device) unsafe fn copy(plan: &Plan) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: by the caller's promise, and the processor has AVX2.
        return unsafe { copy_by_planes(plan, avx2::copy_plane) };
    }
    // SAFETY: by the caller's promise.
    unsafe { copy_by_planes(plan, portable::copy_plane) }
}

/// # Safety
/// As for `copy`, and this processor can run `copy_plane`.
unsafe fn copy_by_planes(plan: &Plan, copy_plane: unsafe fn(&Plane)) {
    let mut outer = plan.steps.clone();
    let Some(columns) = outer.pop() else {
        // SAFETY: by the caller's promise; the plan is one run.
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
        None => outer.pop().unwrap_or(Step { extent: 1, from: 0, to: 0 }),
    };
    let Ok(()) = walk::<Infallible>(&outer, plan.from, plan.to, &mut |from, to| {
        // SAFETY: by the caller's promise; the plane is a part of the plan.
        unsafe { copy_plane(&Plane { from, to, run: plan.run, rows, columns }) };
        Ok(())
    });
}
