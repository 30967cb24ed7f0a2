//! Scratch memory on the CPU. Each thread keeps a few returned blocks, since a kernel asks for
//! the same sizes at every call and fresh pages cost a fault each.

use crate::error::{Error, Result};
use crate::os::ThreadExit;
use std::cell::RefCell;
use std::ffi::c_void;
use std::mem::ManuallyDrop;

const MAX_KEPT_BLOCKS: usize = 16;
const MAX_KEPT_BYTES: usize = 256 << 20;

/// The unit of a block, with the alignment that compiled code assumes.
#[repr(C, align(64))]
struct Line(usize);

/// A block, as a vector whose one element is a header that holds its capacity. The kernel gets the
/// spare capacity.
struct Workspace(Vec<Line>);

thread_local! {
    /// Oldest first.
    static KEPT: ManuallyDrop<RefCell<Vec<Workspace>>> =
        const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

static AT_EXIT: ThreadExit = ThreadExit::new(release_kept);

impl Workspace {
    fn new(bytes: usize) -> Option<Self> {
        let mut lines = Vec::new();
        lines.try_reserve_exact(1 + bytes.div_ceil(size_of::<Line>())).ok()?;
        lines.push(Line(lines.capacity()));
        Some(Self(lines))
    }

    /// In bytes.
    fn capacity(&self) -> usize {
        (self.0.capacity() - 1) * size_of::<Line>()
    }
}

fn release_kept() {
    KEPT.with(|kept| drop(kept.take()));
}

/// The smallest kept block that holds `bytes`.
fn take_kept(bytes: usize) -> Option<Workspace> {
    KEPT.with(|kept| {
        let mut kept = kept.borrow_mut();
        let fitting = (0..kept.len()).rev().filter(|&at| kept[at].capacity() >= bytes);
        let best = fitting.min_by_key(|&at| kept[at].capacity())?;
        Some(kept.remove(best))
    })
}

fn keep(block: Workspace) {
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
            || kept.iter().map(Workspace::capacity).sum::<usize>() > MAX_KEPT_BYTES
        {
            kept.remove(0);
        }
    });
}

/// Memory that is not cleared, and never NULL, which compiled code would take for a failure.
pub(crate) fn allocate(bytes: u64) -> Result<*mut c_void> {
    let size = usize::try_from(bytes).unwrap_or(usize::MAX);
    let mut block = take_kept(size).or_else(|| Workspace::new(size));
    if block.is_none() {
        release_kept();
        block = Workspace::new(size);
    }
    let Some(block) = block else {
        return Err(Error::no_memory(format_args!("a workspace of {bytes} bytes")));
    };
    Ok(ManuallyDrop::new(block).0.as_mut_ptr().wrapping_add(1).cast())
}

/// # Safety
/// `memory` is NULL, or came from `allocate`, on any thread, and is not used again.
pub(crate) unsafe fn free(memory: *mut c_void) {
    if !memory.is_null() {
        let header = memory.cast::<Line>().wrapping_sub(1);
        // SAFETY: `memory` came from `allocate`, so the line before it starts a vector of one
        // element, which holds that vector's capacity.
        keep(Workspace(unsafe { Vec::from_raw_parts(header, 1, (*header).0) }));
    }
}
