//! Defers POSIX thread cancellation.

use std::ffi::c_int;
use std::marker::PhantomData;

unsafe extern "C" {
    safe fn pthread_setcancelstate(state: c_int, previous: &mut c_int) -> c_int;
}

/// While this lives, its thread is not cancelled. Hold one around file access, sleeps and other
/// cancellation points: a cancellation unwinds the stack, which aborts in Rust's frames.
pub(crate) struct NoCancel(c_int, PhantomData<*const ()>);

fn replace_state(state: c_int) -> c_int {
    let mut previous = state;
    pthread_setcancelstate(state, &mut previous);
    previous
}

impl NoCancel {
    pub(crate) fn new() -> Self {
        const PTHREAD_CANCEL_DISABLE: c_int = 1;
        Self(replace_state(PTHREAD_CANCEL_DISABLE), PhantomData)
    }
}

impl Drop for NoCancel {
    fn drop(&mut self) {
        replace_state(self.0);
    }
}
