//! Copies and fills the host's memory through strides.

use crate::device::copy::{Plan, Step, walk};
use std::convert::Infallible;
use std::ptr::copy_nonoverlapping;

/// A transposing copy works on squares of this many runs a side, which stay in the cache.
const TILE: usize = 32;

/// # Safety
/// The host can read the plan's source and write its target, and they do not overlap.
pub(in crate::device) unsafe fn copy(plan: &Plan) {
    // SAFETY: by the caller's promise.
    unsafe {
        match plan.run {
            1 => copy_runs::<1>(plan),
            2 => copy_runs::<2>(plan),
            4 => copy_runs::<4>(plan),
            8 => copy_runs::<8>(plan),
            16 => copy_runs::<16>(plan),
            _ => copy_runs::<0>(plan),
        }
    }
}

/// # Safety
/// As for `copy`; `RUN` is the plan's run, which makes each one a load and a store, or else 0.
unsafe fn copy_runs<const RUN: usize>(plan: &Plan) {
    const ONCE: Step = Step { extent: 1, from: 0, to: 0 };
    let mut outer = plan.steps.clone();
    let inner = outer.pop().unwrap_or(ONCE);
    // The target is written in order along `inner`, and the source is read so along `across`.
    let nearest = (0..outer.len()).min_by_key(|&axis| outer[axis].from.abs());
    let (across, tile) = match nearest {
        Some(axis) if outer[axis].from.abs() < inner.from.abs() => (outer.remove(axis), TILE),
        _ => (outer.pop().unwrap_or(ONCE), usize::MAX),
    };
    let Ok(()) = walk::<Infallible>(&outer, plan.from, plan.to, &mut |from, to| {
        let (inner, run) = (inner, if RUN == 0 { plan.run } else { RUN });
        for first_row in (0..across.extent).step_by(tile) {
            for first_column in (0..inner.extent).step_by(tile) {
                let (from, to) = inner.advance(from, to, first_column);
                for row in (first_row..across.extent).take(tile) {
                    let (from, to) = across.advance(from, to, row);
                    for column in 0..tile.min(inner.extent - first_column) {
                        let (from, to) = inner.advance(from, to, column);
                        // SAFETY: by the caller's promise; this is one run of the plan.
                        unsafe { copy_nonoverlapping(from as *const u8, to as *mut u8, run) };
                    }
                }
            }
        }
        Ok(())
    });
}

/// # Safety
/// The host can write the plan's target, which does not hold `element`.
pub(super) unsafe fn fill(plan: &Plan, element: &[u8]) {
    /// The most that one step of doubling copies, so that its source stays in the cache.
    const PIECE: usize = 16 << 10;
    let first = plan.to as *mut u8;
    // SAFETY: by the caller's promise. Each copy below is from what is written to what is not.
    unsafe {
        if element.iter().all(|&byte| byte == element[0]) {
            first.write_bytes(element[0], plan.run);
        } else {
            copy_nonoverlapping(element.as_ptr(), first, element.len());
            let (mut written, piece) = (element.len(), PIECE.next_multiple_of(element.len()));
            while written < plan.run {
                let more = written.min(plan.run - written).min(piece);
                copy_nonoverlapping(first, first.add(written), more);
                written += more;
            }
        }
        for (axis, step) in plan.steps.iter().enumerate().rev() {
            let rest = Step { extent: step.extent - 1, from: 0, to: step.to };
            let inner = plan.steps[axis + 1..].iter().map(|step| Step { from: 0, ..*step });
            let steps = std::iter::once(rest).chain(inner).collect();
            copy(&Plan { from: plan.to, to: plan.to + step.to as usize, steps, ..*plan });
        }
    }
}
