//! Copies a plane of any strides, a run at a time.

use super::Plane;
use std::ptr::copy_nonoverlapping;

/// A transposing copy works on squares of this many runs a side, which stay in the cache.
const TILE: usize = 16;

#[inline(always)]
pub(super) fn copy(plane: &Plane) {
    match plane.run() {
        1 => copy_runs::<1, 0>(plane),
        2 => copy_runs::<2, 0>(plane),
        3 => copy_runs::<2, 1>(plane),
        4 => copy_runs::<4, 0>(plane),
        5..8 => copy_runs::<4, 4>(plane),
        8 => copy_runs::<8, 0>(plane),
        9..16 => copy_runs::<8, 8>(plane),
        16 => copy_runs::<16, 0>(plane),
        17..=32 => copy_runs::<16, 16>(plane),
        33..=64 => copy_runs::<32, 32>(plane),
        65..=128 => copy_runs::<64, 64>(plane),
        129..=256 => copy_runs::<128, 128>(plane),
        _ => copy_runs::<0, 0>(plane),
    }
}

/// Moves each run as its first `HEAD` and last `TAIL` bytes, which may overlap. Sizes that the
/// compiler knows need no call of `memcpy`; a `HEAD` of 0 makes that call.
#[inline(always)]
fn copy_runs<const HEAD: usize, const TAIL: usize>(plane: &Plane) {
    let plane = *plane;
    let run = plane.run();
    let [rows, columns] = plane.dims();
    assert!(HEAD + TAIL == 0 || (HEAD.max(TAIL)..=HEAD + TAIL).contains(&run));
    let tile = if plane.is_transposed() { TILE } else { usize::MAX };
    for first_row in (0..rows.extent).step_by(tile) {
        for first_column in (0..columns.extent).step_by(tile) {
            let width = tile.min(columns.extent - first_column);
            for row in first_row..first_row + tile.min(rows.extent - first_row) {
                for column in first_column..first_column + width {
                    let (from, to) = plane.at(row, column);
                    // SAFETY: by the assertion, both pieces are inside one run of the plane.
                    unsafe {
                        copy_nonoverlapping(from, to, if HEAD == 0 { run } else { HEAD });
                        copy_nonoverlapping(from.add(run - TAIL), to.add(run - TAIL), TAIL);
                    }
                }
            }
        }
    }
}
