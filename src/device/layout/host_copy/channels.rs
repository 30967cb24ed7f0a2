//! Copies with a small constant stride at one end, such as an image's channels or a reversed axis.
//!
//! With the stride a constant, the compiler turns these plain loops into vector loads and shuffles.

use super::Plane;
use super::transpose::Vector;
use std::mem::MaybeUninit;

/// Below this many elements, a vector loop costs more to enter than it saves.
const SHORTEST: usize = 16;

/// Gives false, having copied nothing, if the plane has no such stride.
///
/// # Safety
/// The plane is valid, a run is one `T`, and the target's rows are dense.
#[inline(always)]
pub(super) unsafe fn try_copy<V: Vector, T>(plane: &Plane) -> bool {
    let (Plane { rows, columns, .. }, size) = (*plane, size_of::<T>() as isize);
    let is_interleaving = rows.from == size && rows.to == size * columns.extent as isize;
    let is_separating = rows.from == size && columns.from == size * rows.extent as isize;
    // SAFETY: by the caller's promise; each arm's constant is the value that it matched.
    unsafe {
        if columns.extent >= SHORTEST && is_separating && V::SEPARATES_AT_ONCE {
            match rows.extent {
                2 => separate::<T, 2>(plane),
                3 => separate::<T, 3>(plane),
                4 => separate::<T, 4>(plane),
                _ => return false,
            }
        } else if columns.extent >= SHORTEST && columns.from % size == 0 {
            match columns.from / size {
                -1 => gather::<T, -1>(plane),
                0 => gather::<T, 0>(plane),
                2 => gather::<T, 2>(plane),
                3 => gather::<T, 3>(plane),
                4 => gather::<T, 4>(plane),
                _ => return false,
            }
        } else if rows.extent >= SHORTEST && is_interleaving {
            match columns.extent {
                2 => interleave::<T, 2>(plane),
                3 => interleave::<T, 3>(plane),
                4 => interleave::<T, 4>(plane),
                _ => return false,
            }
        } else {
            return false;
        }
    }
    true
}

/// # Safety
/// As for `try_copy`, and the source's columns are `STRIDE` elements apart.
#[inline(always)]
unsafe fn gather<T, const STRIDE: isize>(plane: &Plane) {
    let Plane { rows, columns, .. } = *plane;
    for row in 0..rows.extent {
        let (from, to) = plane.at(row, 0);
        let (from, to) = (from.cast::<MaybeUninit<T>>(), to.cast::<MaybeUninit<T>>());
        for column in 0..columns.extent {
            // SAFETY: by the caller's promise; this is one element of the plane.
            unsafe {
                let element = from.offset(column as isize * STRIDE).read_unaligned();
                to.add(column).write_unaligned(element);
            }
        }
    }
}

/// # Safety
/// As for `try_copy`. The whole source is dense, and the target is `CHANNELS` rows.
#[inline(always)]
unsafe fn separate<T, const CHANNELS: usize>(plane: &Plane) {
    let channels: [*mut MaybeUninit<T>; CHANNELS] =
        std::array::from_fn(|row| plane.at(row, 0).1.cast());
    let from = plane.from as *const MaybeUninit<T>;
    for column in 0..plane.columns.extent {
        // SAFETY: by the caller's promise; this is one column of the plane.
        unsafe {
            let pixel: [_; CHANNELS] =
                std::array::from_fn(|row| from.add(column * CHANNELS + row).read_unaligned());
            for (to, element) in channels.into_iter().zip(pixel) {
                to.add(column).write_unaligned(element);
            }
        }
    }
}

/// # Safety
/// As for `try_copy`. The source is `CHANNELS` dense columns, and the whole target is dense.
#[inline(always)]
unsafe fn interleave<T, const CHANNELS: usize>(plane: &Plane) {
    let channels: [*const MaybeUninit<T>; CHANNELS] =
        std::array::from_fn(|column| plane.at(0, column).0.cast());
    let to = plane.to as *mut MaybeUninit<T>;
    for row in 0..plane.rows.extent {
        for (column, from) in channels.into_iter().enumerate() {
            // SAFETY: by the caller's promise; this is one element of the plane.
            unsafe {
                to.add(row * CHANNELS + column).write_unaligned(from.add(row).read_unaligned())
            };
        }
    }
}
