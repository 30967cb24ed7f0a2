//! The strong and weak counts that share a header's first word with callers' inlined code.
#![forbid(unsafe_code)]

use super::atomic::{AtomicU64, Ordering};

const STRONG: u64 = 1;
const WEAK: u64 = 1 << 32;
/// One strong reference, and the weak one that all strong references hold together.
const SOLE_OWNER: u64 = STRONG | WEAK;

/// Says that the last strong reference has been released, and whether weak ones remain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Last {
    /// No weak reference remains, so the object can be destroyed and freed in one step.
    OfAll,
    /// Weak references remain: destroy the contents, then call `release_weak`.
    Strong,
}

/// The strong count in the low 32 bits, and the weak count in the high ones.
#[repr(transparent)]
pub(crate) struct Counts(AtomicU64);

impl Counts {
    #[inline]
    pub(crate) fn new() -> Self {
        Self(AtomicU64::new(SOLE_OWNER))
    }

    #[inline]
    pub(crate) fn retain(&self) {
        // Relaxed, as in `Arc`: the caller has a reference already, so nothing is being published.
        self.0.fetch_add(STRONG, Ordering::Relaxed);
    }

    /// Whether the caller's reference is the only one of either kind.
    #[inline]
    pub(crate) fn is_unique(&self) -> bool {
        self.0.load(Ordering::Acquire) == SOLE_OWNER
    }

    /// Whether there are no more strong references than this, and no weak ones.
    #[inline]
    pub(crate) fn has_at_most(&self, strong: u32) -> bool {
        self.0.load(Ordering::Acquire) <= WEAK + u64::from(strong)
    }

    /// Gives up one strong reference.
    #[inline]
    pub(crate) fn release(&self) -> Option<Last> {
        if self.is_unique() {
            // No other thread can reach the word, so a plain store will do.
            self.0.store(WEAK, Ordering::Relaxed);
            return Some(Last::OfAll);
        }
        let before = self.0.fetch_sub(STRONG, Ordering::Release);
        if before % WEAK != STRONG {
            return None;
        }
        std::hint::cold_path();
        // A load, and not a fence, which ThreadSanitizer cannot follow.
        self.0.load(Ordering::Acquire);
        Some(if before == SOLE_OWNER { Last::OfAll } else { Last::Strong })
    }

    /// Keeps an address in the word, once `release` has answered `Last::OfAll`. Relaxed, here and
    /// in `take_link`: no other thread can reach the word.
    pub(crate) fn set_link(&self, address: usize) {
        self.0.store(address as u64, Ordering::Relaxed);
    }

    /// Undoes `set_link`.
    pub(crate) fn take_link(&self) -> usize {
        self.0.swap(WEAK, Ordering::Relaxed) as usize
    }

    pub(crate) fn retain_weak(&self) {
        // Relaxed, as in `retain`.
        self.0.fetch_add(WEAK, Ordering::Relaxed);
    }

    /// Gives up one weak reference, and says whether the memory can now be freed.
    pub(crate) fn release_weak(&self) -> bool {
        self.0.fetch_sub(WEAK, Ordering::AcqRel) == WEAK
    }
}
