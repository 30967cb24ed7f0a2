//! The copy loops for x86-64 processors with AVX2.

use super::transpose::{LANE, Simd};
use super::{Plane, choose};
use std::arch::x86_64::*;

#[derive(Clone, Copy)]
pub(super) struct Avx2(());

impl Avx2 {
    pub(super) fn detect() -> Option<Self> {
        is_x86_feature_detected!("avx2").then_some(Self(()))
    }
}

impl Simd for Avx2 {
    type Vector = __m256i;
    const LANES: usize = 2;
    const SEPARATES_AT_ONCE: bool = false;

    #[inline(always)]
    unsafe fn load(self, from: *const u8, between: isize) -> __m256i {
        // SAFETY: each lane is readable, and `self` proves that the processor has AVX2.
        unsafe { _mm256_loadu2_m128i(from.offset(between).cast(), from.cast()) }
    }

    #[inline(always)]
    unsafe fn store(self, vector: __m256i, to: *mut u8) {
        // SAFETY: a whole vector is writable, and `self` proves that the processor has AVX2.
        unsafe { _mm256_storeu_si256(to.cast(), vector) }
    }

    /// Zipping row `i` with row `i + n / 2` is a perfect shuffle, and log2(n) of those transpose.
    #[inline(always)]
    fn transpose<T>(self, rows: &mut [__m256i; LANE]) {
        let n = LANE / size_of::<T>();
        for _ in 0..n.ilog2() {
            let before = *rows;
            for i in 0..n / 2 {
                // SAFETY: `self` proves that the processor has AVX2.
                [rows[2 * i], rows[2 * i + 1]] = unsafe { zip::<T>(before[i], before[i + n / 2]) };
            }
        }
    }

    fn copy_plane(self, plane: &Plane) {
        #[target_feature(enable = "avx2")]
        fn with_avx2(simd: Avx2, plane: &Plane) {
            choose::copy(simd, plane);
        }
        // SAFETY: `self` proves that the processor has AVX2.
        unsafe { with_avx2(self, plane) }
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
