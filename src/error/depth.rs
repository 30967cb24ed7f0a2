//! Lets a walk recurse on a thread with a small stack.
#![forbid(unsafe_code)]

/// Runs `body` with room for a few levels of a walk or for a caller's hook, moving to a new stack
/// segment if this one is nearly full.
#[inline]
pub(crate) fn with_stack<T>(body: impl FnOnce() -> T) -> T {
    const ROOM: usize = 96 << 10;
    const SEGMENT: usize = 4 << 20;
    stacker::maybe_grow(ROOM, SEGMENT, body)
}
