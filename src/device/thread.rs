//! What the device layer knows about the calling thread.
#![forbid(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU64, Ordering};

thread_local! {
    static THREAD: Cell<u64> = const { Cell::new(0) };
    static INNERMOST: Cell<ActiveCall> = const { Cell::new(ActiveCall::NONE) };
    /// The streams of the calls around the innermost. It is freed whenever it becomes empty.
    static OUTER: RefCell<ManuallyDrop<Vec<u64>>> =
        const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

/// A number that is above all earlier ones in the process, and is never 0.
pub(super) fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// Unlike a `pthread_t`, it is never given to a later thread.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct ThreadId(u64);

impl ThreadId {
    pub(super) fn current() -> Self {
        if THREAD.get() == 0 {
            THREAD.set(next_id());
        }
        Self(THREAD.get())
    }
}

/// One call of a function on a GPU's stream.
#[derive(Clone, Copy)]
pub(super) struct ActiveCall {
    /// The stream's id.
    pub(super) stream: u64,
    /// Identifies the call. It is 0 until `current` needs it, which most calls avoid.
    number: u64,
}

impl ActiveCall {
    const NONE: Self = Self { stream: 0, number: 0 };

    /// Begins a call on `stream`. Gives the call around it, for `leave`.
    #[inline(always)]
    pub(super) fn enter(stream: u64) -> Self {
        let outer = INNERMOST.replace(Self { stream, number: 0 });
        if outer.stream != 0 {
            push_outer(outer.stream);
        }
        outer
    }

    #[inline(always)]
    pub(super) fn leave(outer: Self) {
        if outer.stream != 0 {
            pop_outer();
        }
        INNERMOST.set(outer);
    }

    /// This thread's innermost call.
    pub(super) fn current() -> Option<Self> {
        let mut call = INNERMOST.get();
        if call.stream == 0 {
            return None;
        }
        if call.number == 0 {
            call.number = next_id();
            INNERMOST.set(call);
        }
        Some(call)
    }

    pub(super) fn is_current(&self) -> bool {
        INNERMOST.get().number == self.number
    }

    /// How many calls on `stream` this thread is inside.
    pub(super) fn count_on(stream: u64) -> usize {
        let outer = OUTER.with_borrow(|outer| outer.iter().filter(|&&id| id == stream).count());
        outer + usize::from(INNERMOST.get().stream == stream)
    }
}

#[cold]
fn push_outer(stream: u64) {
    OUTER.with_borrow_mut(|outer| outer.push(stream));
}

#[cold]
fn pop_outer() {
    OUTER.with_borrow_mut(|outer| {
        outer.pop();
        if outer.is_empty() {
            outer.shrink_to_fit();
        }
    });
}
