//! Scratch memory on the CPU. Each thread keeps a few returned blocks, since a kernel asks for
//! the same sizes at every call and fresh pages cost a fault each.

use crate::error::{Error, Result};
use crate::object::ThreadExit;
use std::alloc::{Layout, alloc, dealloc};
use std::cell::RefCell;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

const MAX_KEPT_BLOCKS: usize = 16;
const MAX_KEPT_BYTES: usize = 256 << 20;

/// Comes just before a block's memory, and gives it the alignment that compiled code assumes.
#[repr(C, align(64))]
struct Header {
    capacity: usize,
}

struct Block(NonNull<Header>);

thread_local! {
    /// Oldest first.
    static KEPT: ManuallyDrop<RefCell<Vec<Block>>> =
        const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

static AT_EXIT: ThreadExit = ThreadExit::new(release_kept);

impl Block {
    fn layout(capacity: usize) -> Option<Layout> {
        let size = capacity.checked_add(size_of::<Header>())?;
        Layout::from_size_align(size, align_of::<Header>()).ok()
    }

    fn new(capacity: usize) -> Option<Self> {
        let layout = Self::layout(capacity)?;
        // SAFETY: the layout starts with a header, so it is not empty and has room for one.
        unsafe {
            let header = NonNull::new(alloc(layout))?.cast::<Header>();
            header.write(Header { capacity });
            Some(Self(header))
        }
    }

    fn capacity(&self) -> usize {
        // SAFETY: `new` wrote the header, and `self` owns it.
        unsafe { self.0.as_ref() }.capacity
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if let Some(layout) = Self::layout(self.capacity()) {
            // SAFETY: `new` allocated this with the same layout.
            unsafe { dealloc(self.0.as_ptr().cast(), layout) }
        }
    }
}

fn release_kept() {
    KEPT.with(|kept| drop(kept.take()));
}

/// The smallest kept block that holds `bytes`.
fn take_kept(bytes: usize) -> Option<Block> {
    KEPT.with(|kept| {
        let mut kept = kept.borrow_mut();
        let fitting = (0..kept.len()).rev().filter(|&at| kept[at].capacity() >= bytes);
        fitting.min_by_key(|&at| kept[at].capacity()).map(|at| kept.remove(at))
    })
}

fn keep(block: Block) {
    if block.capacity() > MAX_KEPT_BYTES {
        return;
    }
    KEPT.with(|kept| {
        let mut kept = kept.borrow_mut();
        if kept.capacity() == 0 {
            AT_EXIT.arm();
        }
        kept.push(block);
        while kept.len() > MAX_KEPT_BLOCKS
            || kept.iter().map(Block::capacity).sum::<usize>() > MAX_KEPT_BYTES
        {
            kept.remove(0);
        }
    });
}

/// Memory that is not cleared, and never NULL, which compiled code would take for a failure.
pub(crate) fn allocate(bytes: u64) -> Result<*mut c_void> {
    let size = usize::try_from(bytes).unwrap_or(usize::MAX);
    let block = take_kept(size).or_else(|| Block::new(size)).or_else(|| {
        release_kept();
        Block::new(size)
    });
    let block =
        block.ok_or_else(|| Error::no_memory(format_args!("a workspace of {bytes} bytes")))?;
    Ok(ManuallyDrop::new(block).0.as_ptr().wrapping_add(1).cast())
}

/// # Safety
/// `memory` is NULL, or came from `allocate`, on any thread, and is not used again.
pub(crate) unsafe fn free(memory: *mut c_void) {
    if let Some(memory) = NonNull::new(memory) {
        // SAFETY: by the caller's promise, a header comes before it.
        keep(Block(unsafe { memory.cast::<Header>().sub(1) }));
    }
}
