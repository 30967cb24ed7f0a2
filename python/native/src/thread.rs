//! What each thread keeps between calls: its open `with` blocks, and its spare tensor objects.

use crate::any::Any;
use crate::arrays::lent::Pool;
use crate::environment::Replaced;
use std::cell::{Cell, RefCell};
use tenon_sys::TVMFFIStreamHandle;

/// A `with` block that one of this thread's tasks has open, and so has put in the environment.
pub struct OpenBlock {
    /// The address of its `Block`.
    pub id: usize,
    /// Keeps `native` valid.
    pub stream: Any,
    pub native: TVMFFIStreamHandle,
    pub before: Replaced,
}

pub struct Thread {
    /// Newest last. It is never borrowed while other code runs.
    pub open_blocks: RefCell<Vec<OpenBlock>>,
    pub pool: Pool,
    /// How many callbacks it is inside.
    pub callback_depth: Cell<u32>,
}

thread_local! {
    static THREAD: Thread = const { Thread::new() };
}

impl Thread {
    const fn new() -> Self {
        Self {
            open_blocks: RefCell::new(Vec::new()),
            pool: Pool::new(),
            callback_depth: Cell::new(0),
        }
    }

    /// A thread that is ending, and has lost its state, gets an empty one.
    #[inline(always)]
    pub fn with<T>(work: impl FnOnce(&Self) -> T) -> T {
        let stand_in;
        work(match THREAD.try_with(std::ptr::from_ref) {
            // SAFETY: a thread's locals are not destroyed while it is in this function.
            Ok(thread) => unsafe { &*thread },
            Err(_) => {
                stand_in = Self::new();
                &stand_in
            }
        })
    }
}
