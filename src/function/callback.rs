//! A packed C function together with its context.

use super::object::call_packed;
use super::{Function, SafeCall};
use crate::abi::TVMFFIAny;
use crate::error::Result;
use crate::object::Owner;
use crate::value::{Any, AnyView};
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};

/// A packed function that any thread may call, its first argument, and what keeps both valid.
pub(super) struct Callback {
    function: SafeCall,
    /// Relaxed: it is written only before the callback is shared.
    context: AtomicPtr<c_void>,
    _owner: Owner,
}

impl Callback {
    /// # Safety
    /// While `owner` lives, any thread may call `function(context, ...)` as a packed function.
    #[inline]
    pub(super) unsafe fn new(function: SafeCall, context: *mut c_void, owner: Owner) -> Self {
        Self { function, context: context.into(), _owner: owner }
    }

    /// Calls a function object. `None` if it has no `safe_call`.
    pub(super) fn of(object: &Function) -> Option<Self> {
        let function = object.safe_call?;
        let owner = Owner::of(object.as_object().to_owned());
        // SAFETY: a function's `safe_call` takes the function as its context, and `owner` keeps it.
        Some(unsafe { Self::new(function, object.handle(), owner) })
    }

    /// The same function and context, with another owner.
    ///
    /// # Safety
    /// `owner` keeps `self` alive.
    pub(super) unsafe fn share(&self, owner: Owner) -> Self {
        // SAFETY: `owner` keeps `self`, whose own owner keeps the function valid.
        unsafe { Self::new(self.function, self.context(), owner) }
    }

    /// # Safety
    /// The function accepts `context`, which lasts as long as `self`. No other thread has `self` yet.
    pub(super) unsafe fn set_context(&self, context: *mut c_void) {
        self.context.store(context, Ordering::Relaxed);
    }

    #[inline(always)]
    fn context(&self) -> *mut c_void {
        self.context.load(Ordering::Relaxed)
    }

    /// The address of the function's code.
    pub(super) fn address(&self) -> usize {
        self.function as usize
    }

    /// # Safety
    /// `args` holds `count` valid values, and `result` is writable and holds no object.
    #[inline(always)]
    pub(super) unsafe fn call_raw(
        &self,
        args: *const TVMFFIAny,
        count: i32,
        result: *mut TVMFFIAny,
    ) -> c_int {
        // SAFETY: the function takes this context, and the rest is what a packed function takes.
        unsafe { (self.function)(self.context(), args, count, result) }
    }

    /// As `FunctionObj::call`.
    #[inline(always)]
    pub(super) fn call(&self, args: &[AnyView<'_>]) -> Result<Any> {
        // SAFETY: `new` requires a packed function that takes this context.
        unsafe { call_packed(self.function, self.context(), args) }
    }
}
