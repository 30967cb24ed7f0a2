//! The copy loops for any processor. They are the ones that aarch64 uses.

use super::transpose::{LANE, Simd};
use super::{Plane, choose};

#[derive(Clone, Copy)]
pub(super) struct Portable;

/// Two little-endian words.
type Lane = [u64; 2];

impl Simd for Portable {
    type Vector = Lane;
    const LANES: usize = 1;
    const SEPARATES_AT_ONCE: bool = true;

    #[inline(always)]
    unsafe fn load(self, from: *const u8, _between: isize) -> Lane {
        // SAFETY: a lane can be read at `from`, as this method requires.
        unsafe { from.cast::<Lane>().read_unaligned() }.map(u64::from_le)
    }

    #[inline(always)]
    unsafe fn store(self, vector: Lane, to: *mut u8) {
        // SAFETY: a vector can be written at `to`, as this method requires.
        unsafe { to.cast::<Lane>().write_unaligned(vector.map(u64::to_le)) }
    }

    /// Swaps the square's two off-diagonal quarters, then those of each quarter, and so on.
    #[inline(always)]
    fn transpose<T>(self, rows: &mut [Lane; LANE]) {
        let half = LANE / size_of::<T>() / 2;
        for i in 0..half {
            (rows[i][1], rows[i + half][0]) = (rows[i + half][0], rows[i][1]);
        }
        swap_quarters::<T, 4>(rows);
        swap_quarters::<T, 2>(rows);
        swap_quarters::<T, 1>(rows);
    }

    #[inline(never)]
    fn copy_plane(self, plane: &Plane) {
        choose::copy(self, plane);
    }
}

/// One step of the transpose, for quarters that are `BYTES` wide: a delta swap between two rows.
#[inline(always)]
fn swap_quarters<T, const BYTES: usize>(rows: &mut [Lane; LANE]) {
    let apart = BYTES / size_of::<T>();
    let bits = 8 * BYTES;
    if apart == 0 {
        return;
    }
    let low_halves = u64::MAX / ((1 << bits) + 1);
    for pair in 0..LANE / size_of::<T>() / 2 {
        let upper = pair / apart * 2 * apart + pair % apart;
        for word in [0, 1] {
            let delta = (rows[upper][word] >> bits ^ rows[upper + apart][word]) & low_halves;
            rows[upper][word] ^= delta << bits;
            rows[upper + apart][word] ^= delta;
        }
    }
}
