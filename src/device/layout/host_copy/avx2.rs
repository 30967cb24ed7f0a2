//! The copy loops for x86-64 processors with AVX2.

use super::Plane;
use super::transpose::Vector;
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

    #[inline(always)]
    unsafe fn zip<T>(self, other: Self) -> [Self; 2] {
        // SAFETY: by the caller's promise, the processor has AVX2.
        unsafe {
            match size_of::<T>() {
                1 => [_mm256_unpacklo_epi8(self, other), _mm256_unpackhi_epi8(self, other)],
                2 => [_mm256_unpacklo_epi16(self, other), _mm256_unpackhi_epi16(self, other)],
                4 => [_mm256_unpacklo_epi32(self, other), _mm256_unpackhi_epi32(self, other)],
                _ => [_mm256_unpacklo_epi64(self, other), _mm256_unpackhi_epi64(self, other)],
            }
        }
    }
}
