//! Lets a walk recurse on a thread with a small stack, and stops one that would never end.

use super::{Error, Result};
use crate::object::thread_words;
use std::cell::Cell;

/// How many levels deep all the walks that are running on one thread may go together.
pub(crate) const MAX_DEPTH: usize = 1 << 17;

thread_words! {
    /// The depth, shared by every walk so that a hook which starts a new one cannot escape the
    /// limit; and where the stack was when a walk that is still running last checked its room.
    fn descent() -> [Cell<usize>; 2]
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
    /// Asking how much room is left costs more than most levels, so it is done once in this much.
    const UNCHECKED_BYTES: usize = 16 << 10;
    struct Restore(&'static Cell<usize>, usize);

    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            self.0.set(self.1);
        }
    }

    let [depth, checked_at] = descent();
    if depth.get() >= MAX_DEPTH {
        return Err(too_deep());
    }
    let level = Restore(depth, depth.replace(depth.get() + levels));
    if checked_at.get().wrapping_sub((&raw const level).addr()) < UNCHECKED_BYTES {
        return body();
    }
    with_stack(|| {
        let mark = Restore(checked_at, checked_at.get());
        checked_at.set((&raw const mark).addr());
        body()
    })
}

#[cold]
fn too_deep() -> Error {
    Error::value(format!(
        "the value is nested more than {MAX_DEPTH} levels deep, or has a cyclic reference"
    ))
}
