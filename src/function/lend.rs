//! Lends state on the stack to a caller's hook, as a function that it may call back.

use super::{Function, FunctionObj};
use crate::error::{Error, Result};
use crate::types::lock;
use crate::value::{Any, AnyView};
use std::sync::{Arc, Mutex};

type Callback<'a> = dyn FnMut(&[AnyView<'_>]) -> Result<Any> + Send + 'a;

/// Holds the callback while the loan lasts, and takes it back when dropped.
struct Loan(Arc<Mutex<Option<&'static mut Callback<'static>>>>);

impl Drop for Loan {
    fn drop(&mut self) {
        *lock(&self.0) = None;
    }
}

impl Function {
    /// Gives `borrow` a function that runs `callback` on `state`. A caller may keep the function,
    /// but calling it after `borrow` has returned, or while it is already running, is an error.
    pub(crate) fn lend<S: Send, T>(
        state: &mut S,
        callback: impl Fn(&mut S, &[AnyView<'_>]) -> Result<Any> + Send,
        borrow: impl FnOnce(&FunctionObj) -> T,
    ) -> T {
        let callback: &mut Callback<'_> = &mut move |args| callback(state, args);
        // SAFETY: the reference is used only under the lock, and `loan` removes it before it ends.
        let callback: &'static mut Callback<'static> = unsafe { std::mem::transmute(callback) };
        let loan = Loan(Arc::new(Mutex::new(Some(callback))));
        let lent = Arc::clone(&loan.0);
        borrow(&Self::packed(move |args| match lent.try_lock().as_deref_mut() {
            Ok(Some(callback)) => callback(args),
            Ok(None) => Err(Error::runtime("a hook's callback was called after the hook returned")),
            Err(_) => Err(Error::runtime("a hook's callback was called while it was running")),
        }))
    }
}
