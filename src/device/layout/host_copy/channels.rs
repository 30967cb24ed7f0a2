//! Copies with a small constant stride at one end, such as an image's channels or a reversed axis.
//!
//! With the stride a constant, the compiler turns these plain loops into vector loads and shuffles.

use super::Plane;
use std::mem::MaybeUninit;

/// Below this many elements, a vector loop costs more to enter than it saves.
const SHORTEST: usize = 16;
/// Rows that share their source's cache lines take turns, each writing this many bytes.
const STRIP: usize = 4096;

/// This and each loop below give false, having copied nothing, unless the plane has their strides.
#[inline(always)]
pub(super) fn try_copy<T>(plane: &Plane, separates_at_once: bool) -> bool {
    if plane.dims().iter().all(|dim| dim.extent < SHORTEST) {
        return false;
    }
    if separates_at_once
        && (separate::<T, 2>(plane) || separate::<T, 3>(plane) || separate::<T, 4>(plane))
    {
        return true;
    }
    gather::<T, -1>(plane)
        || gather::<T, 0>(plane)
        || gather::<T, 2>(plane)
        || gather::<T, 3>(plane)
        || gather::<T, 4>(plane)
        || interleave::<T, 2>(plane)
        || interleave::<T, 3>(plane)
        || interleave::<T, 4>(plane)
}

/// The source's columns are `STRIDE` elements apart.
#[inline(always)]
fn gather<T, const STRIDE: isize>(plane: &Plane) -> bool {
    let [rows, columns] = plane.dims();
    let size = size_of::<T>() as isize;
    if !plane.writes_rows_of::<T>() || columns.extent < SHORTEST || columns.from != STRIDE * size {
        return false;
    }
    let strip = if plane.is_transposed() { STRIP / size_of::<T>() } else { columns.extent };
    for left in (0..columns.extent).step_by(strip) {
        for row in 0..rows.extent {
            let (from, to) = plane.at(row, left);
            let from = from.cast::<MaybeUninit<T>>();
            let to = to.cast::<MaybeUninit<T>>();
            for column in 0..strip.min(columns.extent - left) {
                // SAFETY: by the strides checked above, this is one element of the plane.
                unsafe {
                    let element = from.offset(column as isize * STRIDE).read_unaligned();
                    to.add(column).write_unaligned(element);
                }
            }
        }
    }
    true
}

/// The whole source is dense, and the target is `CHANNELS` rows.
#[inline(always)]
fn separate<T, const CHANNELS: usize>(plane: &Plane) -> bool {
    let [rows, columns] = plane.dims();
    let size = size_of::<T>() as isize;
    let is_dense = rows.from == size && columns.from == size * CHANNELS as isize;
    if !plane.writes_rows_of::<T>()
        || !is_dense
        || rows.extent != CHANNELS
        || columns.extent < SHORTEST
    {
        return false;
    }
    let channels: [*mut MaybeUninit<T>; CHANNELS] =
        std::array::from_fn(|row| plane.target_at(row, 0).cast());
    let from = plane.source_at(0, 0).cast::<MaybeUninit<T>>();
    for column in 0..columns.extent {
        // SAFETY: by the strides checked above, this is one column of the plane.
        unsafe {
            let pixel: [_; CHANNELS] =
                std::array::from_fn(|row| from.add(column * CHANNELS + row).read_unaligned());
            for (to, element) in channels.into_iter().zip(pixel) {
                to.add(column).write_unaligned(element);
            }
        }
    }
    true
}

/// The source is `CHANNELS` dense columns, and the whole target is dense.
#[inline(always)]
fn interleave<T, const CHANNELS: usize>(plane: &Plane) -> bool {
    let [rows, columns] = plane.dims();
    let size = size_of::<T>() as isize;
    let is_dense = rows.from == size && rows.to == size * CHANNELS as isize;
    if !plane.writes_rows_of::<T>()
        || !is_dense
        || columns.extent != CHANNELS
        || rows.extent < SHORTEST
    {
        return false;
    }
    let channels: [*const MaybeUninit<T>; CHANNELS] =
        std::array::from_fn(|column| plane.source_at(0, column).cast());
    let to = plane.target_at(0, 0).cast::<MaybeUninit<T>>();
    for row in 0..rows.extent {
        for (column, from) in channels.into_iter().enumerate() {
            // SAFETY: by the strides checked above, this is one element of the plane.
            unsafe {
                let element = from.add(row).read_unaligned();
                to.add(row * CHANNELS + column).write_unaligned(element);
            }
        }
    }
    true
}
