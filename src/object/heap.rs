//! The global allocator: `malloc`, with a reserve for when that fails.
//!
//! Rust aborts when a `Box` or a message cannot be had. So a small allocation that fails is served
//! from the reserve, and calls and walks ask `is_exhausted` before they start any more work. Only
//! an allocation whose size the caller chose needs `try_reserve`, since it may exceed `SMALL`.

use crate::os::malloc;
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize, Ordering};

const CHUNK: usize = 256;
/// A row of chunks has one word of the bitmap, and an allocation lies within one row.
const ROW: usize = u64::BITS as usize;
const CHUNKS: usize = 64 * ROW;
/// The largest allocation that the reserve serves.
pub(crate) const SMALL: usize = ROW * CHUNK;

#[repr(align(256))]
struct Reserve(UnsafeCell<MaybeUninit<[u8; CHUNKS * CHUNK]>>);

// SAFETY: `TAKEN` gives each chunk one user at a time.
unsafe impl Sync for Reserve {}

/// It takes no memory until it is used.
static RESERVE: Reserve = Reserve(UnsafeCell::new(MaybeUninit::uninit()));
/// A bit for each chunk. A failed update is Relaxed, since it gives no chunk to use.
static TAKEN: [AtomicU64; CHUNKS / ROW] = [const { AtomicU64::new(0) }; CHUNKS / ROW];
/// At an allocation's first chunk, how many it has. Relaxed: it is passed on with the allocation.
static LENGTHS: [AtomicU8; CHUNKS] = [const { AtomicU8::new(0) }; CHUNKS];
/// Relaxed: it is only a warning, and guards no data.
static CHUNKS_IN_USE: AtomicUsize = AtomicUsize::new(0);

fn mask(length: usize) -> u64 {
    u64::MAX >> (ROW - length)
}

/// NULL if there is no room.
#[cold]
fn take_from_reserve(size: usize) -> *mut u8 {
    let length = size.div_ceil(CHUNK).max(1);
    if size > SMALL {
        return null_mut();
    }
    let first_fit = |bits: u64| (0..=ROW - length).find(|at| bits & (mask(length) << at) == 0);
    let claim = |bits| Some(bits | mask(length) << first_fit(bits)?);
    let take = |(row, taken): (usize, &AtomicU64)| {
        let before = taken.try_update(Ordering::Acquire, Ordering::Relaxed, claim).ok()?;
        Some(row * ROW + first_fit(before)?)
    };
    let Some(first) = TAKEN.iter().enumerate().find_map(take) else { return null_mut() };
    LENGTHS[first].store(length as u8, Ordering::Relaxed);
    CHUNKS_IN_USE.fetch_add(length, Ordering::Relaxed);
    RESERVE.0.get().cast::<u8>().wrapping_add(first * CHUNK)
}

#[cold]
fn return_to_reserve(first: usize) {
    let length = LENGTHS[first].load(Ordering::Relaxed).into();
    CHUNKS_IN_USE.fetch_sub(length, Ordering::Relaxed);
    TAKEN[first / ROW].fetch_and(!(mask(length) << (first % ROW)), Ordering::Release);
}

#[inline]
fn chunk_of(block: *mut u8) -> Option<usize> {
    let offset = block.addr().wrapping_sub(RESERVE.0.get().addr());
    (offset < CHUNKS * CHUNK).then_some(offset / CHUNK)
}

/// `malloc`, without the reserve.
#[inline]
pub(crate) fn allocate(size: usize) -> *mut u8 {
    malloc::allocate(size).cast()
}

/// `malloc`, or else the reserve.
#[inline]
pub(crate) fn allocate_with_reserve(size: usize) -> *mut u8 {
    let block = allocate(size);
    if block.is_null() { take_from_reserve(size) } else { block }
}

/// # Safety
/// `block` came from this module, and is not used again.
#[inline]
pub(super) unsafe fn free(block: *mut u8) {
    match chunk_of(block) {
        Some(first) => return_to_reserve(first),
        // SAFETY: the block is `malloc`'s and is not used again, as this function requires.
        None => unsafe { malloc::free(block.cast()) },
    }
}

/// Whether `malloc` has this much at the moment.
#[cold]
pub(crate) fn can_allocate(size: usize) -> bool {
    malloc::probe(size.max(1)) > 0
}

/// Whether `malloc` is Valgrind's or AddressSanitizer's. Unlike any real allocator, they give
/// exactly the size that was asked for.
pub(super) fn is_instrumented() -> bool {
    malloc::probe(1) <= 1
}

/// Whether new work must be refused, so that what is running can end on the rest of the reserve.
#[inline]
pub(crate) fn is_exhausted() -> bool {
    CHUNKS_IN_USE.load(Ordering::Relaxed) > CHUNKS / 4 && !can_allocate(SMALL)
}

struct WithReserve;

#[global_allocator]
static ALLOCATOR: WithReserve = WithReserve;

fn or_reserve(block: *mut u8, layout: Layout) -> *mut u8 {
    if block.is_null() && layout.align() <= CHUNK {
        take_from_reserve(layout.size())
    } else {
        block
    }
}

// SAFETY: each block is the system's, or is chunks that nobody else has, aligned as they are.
unsafe impl GlobalAlloc for WithReserve {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: `System` has the same contract as this method.
        or_reserve(unsafe { System.alloc(layout) }, layout)
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: by the caller's promise; a block from the reserve has that size.
        unsafe {
            let block = or_reserve(System.alloc_zeroed(layout), layout);
            chunk_of(block).inspect(|_| block.write_bytes(0, layout.size()));
            block
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: by the caller's promise. The system's blocks are `malloc`'s.
        unsafe { free(block) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: by the caller's promise. A failed `realloc` leaves the block as it was.
        unsafe {
            let resized =
                chunk_of(block).map_or_else(|| System.realloc(block, layout, size), |_| null_mut());
            if !resized.is_null() {
                return resized;
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                free(block);
            }
            moved
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reserve_gives_disjoint_blocks_until_it_is_empty_and_takes_them_back() {
        assert!(take_from_reserve(SMALL + 1).is_null());
        let sizes = [1, SMALL, 700, CHUNK, 5000].into_iter().cycle();
        let blocks = sizes.map(|size| (take_from_reserve(size), size));
        let mut blocks: Vec<_> = blocks.take_while(|(block, _)| !block.is_null()).collect();
        blocks.sort();
        assert!(blocks.len() > 100 && !is_exhausted());
        assert!(blocks.windows(2).all(|pair| pair[0].0.addr() + pair[0].1 <= pair[1].0.addr()));
        blocks.iter().for_each(|&(block, _)| return_to_reserve(chunk_of(block).unwrap()));
        assert!(TAKEN.iter().all(|row| row.load(Ordering::Relaxed) == 0));
    }
}
