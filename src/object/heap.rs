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
    if size > SMALL {
        return null_mut();
    }
    let length = size.div_ceil(CHUNK).max(1);
    for (row, taken) in TAKEN.iter().enumerate() {
        if let Some(column) = take_run(taken, length) {
            let first = row * ROW + column;
            LENGTHS[first].store(length as u8, Ordering::Relaxed);
            CHUNKS_IN_USE.fetch_add(length, Ordering::Relaxed);
            return RESERVE.0.get().cast::<u8>().wrapping_add(first * CHUNK);
        }
    }
    null_mut()
}

/// Sets the first run of `length` clear bits in a row, and gives the position of its first.
fn take_run(row: &AtomicU64, length: usize) -> Option<usize> {
    let mut bits = row.load(Ordering::Relaxed);
    loop {
        let column = (0..=ROW - length).find(|column| bits & (mask(length) << column) == 0)?;
        let taken = bits | (mask(length) << column);
        match row.compare_exchange(bits, taken, Ordering::Acquire, Ordering::Relaxed) {
            Ok(_) => return Some(column),
            Err(changed) => bits = changed,
        }
    }
}

/// # Safety
/// `first` is the first chunk of a block from the reserve, which is not used again.
#[cold]
unsafe fn return_to_reserve(first: usize) {
    let length = LENGTHS[first].load(Ordering::Relaxed).into();
    CHUNKS_IN_USE.fetch_sub(length, Ordering::Relaxed);
    TAKEN[first / ROW].fetch_and(!(mask(length) << (first % ROW)), Ordering::Release);
}

/// The chunk where a block starts, or `None` if the block is not from the reserve.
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
    // SAFETY: the block is unused, and is either the reserve's or `malloc`'s.
    unsafe {
        match chunk_of(block) {
            Some(first) => return_to_reserve(first),
            None => malloc::free(block.cast()),
        }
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
        // SAFETY: `System` has the same contract as this method.
        let block = or_reserve(unsafe { System.alloc_zeroed(layout) }, layout);
        if chunk_of(block).is_some() {
            // SAFETY: the block is new, and has this size.
            unsafe { block.write_bytes(0, layout.size()) };
        }
        block
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: the block came from this allocator, and `System`'s blocks are `malloc`'s.
        unsafe { free(block) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the block is live and has this layout. A failed `realloc` leaves it as it was.
        unsafe {
            if chunk_of(block).is_none() {
                let resized = System.realloc(block, layout, size);
                if !resized.is_null() {
                    return resized;
                }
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
        for (block, _) in blocks {
            // SAFETY: each block came from the reserve, and is freed once.
            unsafe { free(block) };
        }
        assert!(TAKEN.iter().all(|row| row.load(Ordering::Relaxed) == 0));
    }
}
