//! What each thread keeps between calls: its open `with` blocks, and its spare tensor objects.

use crate::arrays::lent::Pool;
use crate::blocks::OpenBlocks;
use std::cell::Cell;

pub struct Thread {
    pub open_blocks: OpenBlocks,
    pub pool: Pool,
    /// How many callbacks the thread is inside.
    pub callback_depth: Cell<u32>,
}

thread_local! {
    static THREAD: Thread = const { Thread::new() };
}

impl Thread {
    const fn new() -> Self {
        Self { open_blocks: OpenBlocks::new(), pool: Pool::new(), callback_depth: Cell::new(0) }
    }

    /// A thread that is ending, and has lost its state, gets an empty one.
    #[inline(always)]
    pub fn with<T>(work: impl FnOnce(&Self) -> T) -> T {
        let empty;
        let thread = match THREAD.try_with(std::ptr::from_ref) {
            // SAFETY: a thread's locals are not destroyed while it is in this function.
            Ok(thread) => unsafe { &*thread },
            Err(_) => {
                empty = Self::new();
                &empty
            }
        };
        work(thread)
    }
}
