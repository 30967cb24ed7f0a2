//! The copy loops for x86-64 processors with AVX2.

use super::Plane;
use super::transpose::{LANE, Vector};
use std::arch::x86_64::*;

/// # Safety
/// The plane is valid, and the processor has AVX2.
#[target_feature(enable = "avx2")]
pub(super) unsafe fn copy_plane(plane: &Plane) {
    // SAFETY: by the caller's promise.
    unsafe { plane.copy::<__m256i>() }
}

impl Vector for __m256i {
    const LANES: usize = 2;
    const SEPARATES_AT_ONCE: bool = false;

    #[inline(always)]
    unsafe fn load(from: *const u8, between: isize) -> Self {
        // SAFETY: by the caller's promise.
        unsafe { _mm256_loadu2_m128i(from.offset(between).cast(), from.cast()) }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u8) {
        // SAFETY: by the caller's promise.
        unsafe { _mm256_storeu_si256(to.cast(), self) }
    }

    /// Zipping row `i` with row `i + n / 2` is a perfect shuffle, and log2(n) of those transpose.
    #[inline(always)]
    unsafe fn transpose<T>(rows: &mut [Self; LANE]) {
        let n = LANE / size_of::<T>();
        for _ in 0..n.ilog2() {
            let before = *rows;
            for i in 0..n / 2 {
                // SAFETY: by the caller's promise, the processor has AVX2.
                [rows[2 * i], rows[2 * i + 1]] = unsafe { zip::<T>(before[i], before[i + n / 2]) };
            }
        }
    }
}

/// In each lane, alternates the two vectors' `T`s: those of the low halves, then of the high.
#[inline]
#[target_feature(enable = "avx2")]
fn zip<T>(a: __m256i, b: __m256i) -> [__m256i; 2] {
    match size_of::<T>() {
        1 => [_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b)],
        2 => [_mm256_unpacklo_epi16(a, b), _mm256_unpackhi_epi16(a, b)],
        4 => [_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b)],
        _ => [_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b)],
    }
}
