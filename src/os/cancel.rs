//! Defers POSIX thread cancellation, which would unwind Rust's frames and so end the process.

use crate::sync::NoCancel;

/// Calls into another library, such as a driver or a compiler, which may reach a cancellation
/// point. A pending cancellation waits for the next one outside.
///
/// This library's own system calls need no such care: `cancellation.cc` wraps each of them.
#[inline]
pub(crate) fn uncancellable<T>(call: impl FnOnce() -> T) -> T {
    let _no_cancel = NoCancel::new();
    call()
}
