//! Defers POSIX thread cancellation, which would unwind Rust's frames and so end the process.

use std::ffi::c_int;

unsafe extern "C" {
    safe fn pthread_setcancelstate(state: c_int, previous: &mut c_int) -> c_int;
}

const PTHREAD_CANCEL_DISABLE: c_int = 1;

/// Puts back the thread's earlier state, after a panic too.
struct Restore(c_int);

impl Drop for Restore {
    fn drop(&mut self) {
        pthread_setcancelstate(self.0, &mut 0);
    }
}

/// Calls into another library, such as a driver or a compiler, which may reach a cancellation
/// point. A pending cancellation waits for the next one outside.
///
/// This library's own system calls need no such care: `cancellation.cc` wraps each of them.
#[inline]
pub(crate) fn uncancellable<T>(call: impl FnOnce() -> T) -> T {
    let mut restore = Restore(PTHREAD_CANCEL_DISABLE);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut restore.0);
    call()
}
