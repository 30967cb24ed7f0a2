//! Lends state on the stack to a caller's hook, as a function that it may call back.

use super::object::{serve_call, state_of};
use super::{Function, FunctionObj};
use crate::abi::TVMFFIAny;
use crate::error::{Error, Result};
use crate::sync::thread_mark;
use crate::value::{Any, AnyView};
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};

/// The state of a function that `lend` made.
struct BorrowedClosure<F> {
    /// The lending thread's mark, or 0 once `closure` is gone. Relaxed: only that thread can find
    /// its own mark here, and no other goes on to use the remaining fields.
    thread: AtomicUsize,
    is_running: Cell<bool>,
    closure: *mut F,
}

/// Disables a lent function when `lend` returns or unwinds.
struct Revoke<'a>(&'a AtomicUsize);

impl Drop for Revoke<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.store(0, Ordering::Relaxed);
    }
}

impl Function {
    /// Gives `borrow` a function that runs `callback` on `state`. A caller may keep the function,
    /// but calling it after `borrow` has returned, while it is already running, or on another
    /// thread is an error. Walks do this for node after node, so it takes no lock.
    #[inline]
    pub(crate) fn lend<S, T>(
        state: &mut S,
        callback: impl Fn(&mut S, &[AnyView<'_>]) -> Result<Any>,
        borrow: impl FnOnce(&FunctionObj) -> T,
    ) -> T {
        lend_closure(move |args| callback(state, args), borrow)
    }
}

#[inline]
fn lend_closure<F, T>(mut closure: F, borrow: impl FnOnce(&FunctionObj) -> T) -> T
where
    F: FnMut(&[AnyView<'_>]) -> Result<Any>,
{
    let borrowed = BorrowedClosure {
        thread: thread_mark().into(),
        is_running: Cell::new(false),
        closure: &raw mut closure,
    };
    // SAFETY: `call_lent::<F>` expects this state, and uses the closure only until it is revoked.
    let function = unsafe { Function::with_state(call_lent::<F>, borrowed) };
    // SAFETY: the function was just made with this state, and outlives the guard.
    let borrowed = unsafe { state_of::<BorrowedClosure<F>>(function.handle()) };
    let _revoke = Revoke(&borrowed.thread);
    borrow(&function)
}

unsafe extern "C" fn call_lent<F: FnMut(&[AnyView<'_>]) -> Result<Any>>(
    function: *mut c_void,
    args: *const TVMFFIAny,
    count: i32,
    result: *mut TVMFFIAny,
) -> c_int {
    let body = |args: &[AnyView<'_>]| {
        // SAFETY: the calling convention passes the object that `lend_closure` made.
        let borrowed = unsafe { state_of::<BorrowedClosure<F>>(function) };
        if borrowed.thread.load(Ordering::Relaxed) != thread_mark() || borrowed.is_running.get() {
            return Err(Error::runtime(
                "a hook's callback was called after the hook returned, \
                 while it was running, or on another thread",
            ));
        }
        borrowed.is_running.set(true);
        // SAFETY: `lend_closure` has not returned, this is its thread, and no other call is running.
        let outcome = unsafe { (*borrowed.closure)(args) };
        borrowed.is_running.set(false);
        outcome
    };
    // SAFETY: the calling convention passes valid arguments, and a result that holds no object.
    unsafe { serve_call(args, count, result, body) }
}
