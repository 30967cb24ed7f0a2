//! Lets a walk recurse on a thread with a small stack, and stops one that would never end.
#![forbid(unsafe_code)]

use super::{Error, Result};
use std::cell::Cell;

/// How many levels deep all the walks that are running on one thread may go together.
pub(crate) const MAX_DEPTH: usize = 1 << 17;

thread_local! {
    /// Shared by every walk, so that a hook which starts a new one cannot escape the limit.
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

/// Runs `body` with room for a few levels of a walk or for a caller's hook, moving to a new stack
/// segment if this one is nearly full.
#[inline]
pub(crate) fn with_stack<T>(body: impl FnOnce() -> T) -> T {
    const ROOM: usize = 96 << 10;
    const SEGMENT: usize = 4 << 20;
    stacker::maybe_grow(ROOM, SEGMENT, body)
}

/// Runs one level of a recursive walk, as `with_stack` does, or refuses past `MAX_DEPTH`.
#[inline]
pub(crate) fn descend<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    descend_by(1, body)
}

/// `descend` for a walk that calls it only once in a few `levels`.
#[inline]
pub(crate) fn descend_by<T>(levels: usize, body: impl FnOnce() -> Result<T>) -> Result<T> {
    struct Level<'a>(&'a Cell<usize>, usize);

    impl Drop for Level<'_> {
        #[inline]
        fn drop(&mut self) {
            self.0.set(self.0.get() - self.1);
        }
    }

    DEPTH.with(|depth| {
        // Keeps the compiler from looking the thread-local up again after the call.
        let depth = std::hint::black_box(depth);
        if depth.get() >= MAX_DEPTH {
            return Err(too_deep());
        }
        depth.set(depth.get() + levels);
        let _level = Level(depth, levels);
        with_stack(body)
    })
}

#[cold]
fn too_deep() -> Error {
    Error::value(format!(
        "the value is nested more than {MAX_DEPTH} levels deep, or has a cyclic reference"
    ))
}
