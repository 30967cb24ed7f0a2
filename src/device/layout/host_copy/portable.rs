//! The copy loops for any processor. The compiler picks the instructions: NEON's on aarch64.

use super::Plane;
use super::transpose::{LANE, Vector};
use std::mem::MaybeUninit;

/// # Safety
/// The plane is valid.
pub(super) unsafe fn copy_plane(plane: &Plane) {
    // SAFETY: by the caller's promise; `Lane` needs no particular instructions.
    unsafe { plane.copy::<Lane>() }
}

#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Lane([MaybeUninit<u8>; LANE]);

impl Vector for Lane {
    const LANES: usize = 1;

    #[inline(always)]
    unsafe fn load(from: *const u8, _between: isize) -> Self {
        // SAFETY: by the caller's promise.
        unsafe { from.cast::<Self>().read_unaligned() }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u8) {
        // SAFETY: by the caller's promise.
        unsafe { to.cast::<Self>().write_unaligned(self) }
    }

    #[inline(always)]
    unsafe fn zip<T>(self, other: Self) -> [Self; 2] {
        let mut zipped = [self; 2];
        let [left, right] =
            [&raw const self, &raw const other].map(|lane| lane.cast::<MaybeUninit<T>>());
        let to = zipped.as_mut_ptr().cast::<MaybeUninit<T>>();
        for i in 0..LANE / size_of::<T>() {
            // SAFETY: a lane holds that many `T`s, and is aligned for them.
            unsafe {
                to.add(2 * i).write(left.add(i).read());
                to.add(2 * i + 1).write(right.add(i).read());
            }
        }
        zipped
    }
}
