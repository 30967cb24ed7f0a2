//! What the device layer knows about the calling thread.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

thread_local! {
    static THREAD: Cell<u64> = const { Cell::new(0) };
    static CURRENT: Cell<Call> = const { Cell::new(Call { stream: 0, depth: 0, number: 0 }) };
}

/// Relaxed: the numbers only have to be distinct.
fn next_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// Unlike a `pthread_t`, it is never given to a later thread.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct ThreadId(u64);

impl ThreadId {
    pub(crate) fn current() -> Self {
        if THREAD.get() == 0 {
            THREAD.set(next_number());
        }
        Self(THREAD.get())
    }
}

/// One call of a function on an accelerator's stream.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    /// The stream's id.
    pub(crate) stream: u64,
    /// How many calls on that stream are nested here, this one included.
    depth: usize,
    /// Identifies the call. It is 0 until `current` needs it, which most calls avoid.
    number: u64,
}

impl Call {
    /// Runs `body` as a call on `stream`.
    #[inline(always)]
    pub(crate) fn scope<T>(stream: u64, body: impl FnOnce() -> T) -> T {
        CURRENT.with(|current| {
            let outer = current.get();
            let depth = if outer.stream == stream { outer.depth + 1 } else { 1 };
            current.set(Self { stream, depth, number: 0 });
            let result = body();
            current.set(outer);
            result
        })
    }

    /// This thread's innermost call.
    pub(crate) fn current() -> Option<Self> {
        let mut call = Some(CURRENT.get()).filter(|call| call.depth > 0)?;
        if call.number == 0 {
            call.number = next_number();
            CURRENT.set(call);
        }
        Some(call)
    }

    pub(crate) fn is_current(&self) -> bool {
        CURRENT.get().number == self.number
    }

    /// How many of this thread's innermost calls are on `stream`.
    pub(crate) fn depth_on(stream: u64) -> usize {
        Some(CURRENT.get()).filter(|call| call.stream == stream).map_or(0, |call| call.depth)
    }
}
