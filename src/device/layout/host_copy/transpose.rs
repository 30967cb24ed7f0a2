//! A blocked transpose: tiles that fit the cache, made of blocks that fit the vector registers.

use super::Plane;

/// The bytes of a lane, which is the unit within which a vector's elements are shuffled.
pub(super) const LANE: usize = 16;
const CACHE_LINE: usize = 64;
/// Rows that are a multiple of this far apart share a few of the cache's sets, and evict each other.
const CONFLICTING_PITCH: isize = 1024;

/// An instruction set. A value of the type proves that this processor has it.
pub(super) trait Simd: Copy {
    type Vector: Copy;
    const LANES: usize;
    /// Whether one loop should take all of an image's channels apart, which becomes NEON's `ld3`.
    /// With AVX2 the compiler vectorizes only a loop for each channel.
    const SEPARATES_AT_ONCE: bool;

    /// Reads each lane from `between` bytes after the one before.
    ///
    /// # Safety
    /// Each lane is readable.
    unsafe fn load(self, from: *const u8, between: isize) -> Self::Vector;

    /// Writes the lanes next to each other.
    ///
    /// # Safety
    /// A whole vector is writable at `to`.
    unsafe fn store(self, vector: Self::Vector, to: *mut u8);

    /// In each lane, transposes the square of `T`s in the first `LANE / size_of::<T>()` rows.
    fn transpose<T>(self, rows: &mut [Self::Vector; LANE]);

    /// Calls `choose::copy`, compiled for this instruction set.
    fn copy_plane(self, plane: &Plane);
}

/// Gives false, having copied nothing, unless the source's columns and the target's rows are arrays
/// of `T`, and a block fits.
#[inline(always)]
pub(super) fn try_copy<S: Simd, T>(simd: S, plane: &Plane) -> bool {
    let size = size_of::<T>();
    let [rows, columns] = plane.dims();
    let is_dense = plane.writes_rows_of::<T>() && rows.from == size as isize;
    let vector = S::LANES * LANE;
    if !is_dense || rows.extent * size < LANE || columns.extent * size < vector {
        return false;
    }
    // SAFETY: the strides and extents were checked above.
    unsafe {
        if rows.to % CONFLICTING_PITCH == 0 {
            // A target's line would be gone before the next tile came to finish it.
            copy_tiles::<S, T>(simd, *plane, 16 * CACHE_LINE, CACHE_LINE);
        } else {
            copy_tiles::<S, T>(simd, *plane, 4 * CACHE_LINE, vector);
        }
    }
    true
}

/// A tile reads `read` bytes of each of its source's columns, and writes `written` bytes of each of
/// its target's rows.
///
/// # Safety
/// The source's columns and the target's rows are arrays of `T`, and a block fits.
#[inline(always)]
unsafe fn copy_tiles<S: Simd, T>(simd: S, plane: Plane, read: usize, written: usize) {
    let size = size_of::<T>();
    let [rows, columns] = plane.dims();
    let height = LANE / size;
    let width = S::LANES * LANE / size;
    for top in (0..rows.extent).step_by(read / size) {
        for left in (0..columns.extent).step_by(written / size) {
            for row in (top..rows.extent.min(top + read / size)).step_by(height) {
                for column in (left..left + written / size).step_by(width) {
                    // A block that would cross an edge moves back, and copies some elements twice.
                    let (from, to) =
                        plane.at(row.min(rows.extent - height), column.min(columns.extent - width));
                    // SAFETY: a block fits in the plane, and this one was moved back to lie inside it.
                    unsafe { block::<S, T>(simd, from, columns.from, to, rows.to) };
                }
            }
        }
    }
}

/// Transposes one square in each lane. A square has `n` rows, of the `n` `T`s that fill a lane.
///
/// # Safety
/// A lane can be read from each of the `S::LANES * n` rows at `from`, and a vector written to each
/// of the `n` rows at `to`.
#[inline(always)]
unsafe fn block<S: Simd, T>(
    simd: S,
    from: *const u8,
    from_pitch: isize,
    to: *mut u8,
    to_pitch: isize,
) {
    let n = LANE / size_of::<T>();
    // SAFETY: every row can be read or written, as this function requires.
    unsafe {
        let between = from_pitch * n as isize;
        let mut rows = [simd.load(from, between); LANE];
        for (i, row) in rows[..n].iter_mut().enumerate().skip(1) {
            *row = simd.load(from.offset(from_pitch * i as isize), between);
        }
        simd.transpose::<T>(&mut rows);
        for (i, row) in rows[..n].iter().enumerate() {
            simd.store(*row, to.offset(to_pitch * i as isize));
        }
    }
}
