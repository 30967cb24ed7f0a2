//! A blocked transpose: tiles that fit the cache, made of blocks that fit the vector registers.

use super::Plane;

/// The bytes of a lane, which is the unit within which a vector's elements are shuffled.
pub(super) const LANE: usize = 16;
/// The bytes on each side of a tile: four cache lines.
const TILE: usize = 256;

/// A vector register. Each method needs a processor with the implementation's instructions.
pub(super) trait Vector: Copy {
    const LANES: usize;
    /// Whether one loop should take all of an image's channels apart, which becomes NEON's `ld3`.
    /// With AVX2 the compiler vectorizes only a loop for each channel.
    const SEPARATES_AT_ONCE: bool;

    /// Reads each lane from `between` bytes after the one before.
    unsafe fn load(from: *const u8, between: isize) -> Self;

    /// Writes the lanes next to each other.
    unsafe fn store(self, to: *mut u8);

    /// In each lane, transposes the square of `T`s in the first `LANE / size_of::<T>()` rows.
    unsafe fn transpose<T>(rows: &mut [Self; LANE]);
}

/// Gives false, having copied nothing, unless the source's columns are dense and a block fits.
///
/// # Safety
/// The plane is valid, a run is one `T`, and the target's rows are dense. The processor has `V`'s
/// instructions.
#[inline(always)]
pub(super) unsafe fn try_copy<V: Vector, T>(plane: &Plane) -> bool {
    let (plane, size) = (*plane, size_of::<T>());
    let Plane { rows, columns, .. } = plane;
    let (height, width, tile) = (LANE / size, V::LANES * LANE / size, TILE / size);
    if rows.from != size as isize || rows.extent < height || columns.extent < width {
        return false;
    }
    for top in (0..rows.extent).step_by(tile) {
        for left in (0..columns.extent).step_by(tile) {
            for column in (left..columns.extent.min(left + tile)).step_by(width) {
                for row in (top..rows.extent.min(top + tile)).step_by(height) {
                    // A block that would cross an edge moves back, and copies some elements twice.
                    let (from, to) =
                        plane.at(row.min(rows.extent - height), column.min(columns.extent - width));
                    // SAFETY: by the caller's promise; the block is inside the plane.
                    unsafe { block::<V, T>(from, columns.from, to, rows.to) };
                }
            }
        }
    }
    true
}

/// Transposes one square in each lane. A square has `n` rows, of the `n` `T`s that fill a lane.
///
/// # Safety
/// A lane can be read from each of the `V::LANES * n` rows at `from`, and a vector written to each
/// of the `n` rows at `to`. The processor has `V`'s instructions.
#[inline(always)]
unsafe fn block<V: Vector, T>(from: *const u8, from_pitch: isize, to: *mut u8, to_pitch: isize) {
    let n = LANE / size_of::<T>();
    // SAFETY: by the caller's promise.
    unsafe {
        let between = from_pitch * n as isize;
        let mut rows = [V::load(from, between); LANE];
        for (i, row) in rows[..n].iter_mut().enumerate().skip(1) {
            *row = V::load(from.offset(from_pitch * i as isize), between);
        }
        V::transpose::<T>(&mut rows);
        for (i, row) in rows[..n].iter().enumerate() {
            row.store(to.offset(to_pitch * i as isize));
        }
    }
}
