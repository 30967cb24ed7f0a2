//! Functions that carry their name, and whose calls a watcher can take over.

use super::object::{Callback, WithState};
use super::{Function, FunctionObj, SafeCall, watcher};
use crate::abi::{TVMFFIAny, TVMFFIFunctionCell};
use crate::object::{Obj, Object, Owner};
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};

/// How a function came by its name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// A symbol of a library.
    Export,
    /// A caller's own kind of module gave it.
    Module,
    Global,
    /// One of Tenon's own globals.
    Builtin,
    Method,
    /// It has no name of its own.
    Callback,
}

pub(crate) struct Named {
    call: SafeCall,
    /// Relaxed: it is written only before the function is shared.
    context: AtomicPtr<c_void>,
    pub(crate) name: Box<[u8]>,
    pub(crate) origin: Origin,
    /// An address in the code that does the work, which tells its library.
    pub(crate) code: usize,
    /// The watcher's own note about this function; 0 at first.
    pub(crate) note: AtomicU64,
    _keeper: Owner,
}

impl Named {
    /// Calls the function, unwatched.
    ///
    /// # Safety
    /// The arguments keep to the packed calling convention.
    #[inline]
    pub(crate) unsafe fn call(
        &self,
        args: *const TVMFFIAny,
        count: i32,
        result: *mut TVMFFIAny,
    ) -> c_int {
        // SAFETY: by the caller's promise, and that of whoever made the function.
        unsafe { (self.call)(self.context.load(Ordering::Relaxed), args, count, result) }
    }
}

impl Function {
    /// A library's function, which is called with a NULL `handle` and keeps its module alive.
    ///
    /// # Safety
    /// `symbol` keeps to the packed calling convention, and any thread may call it.
    pub(crate) unsafe fn from_symbol(symbol: SafeCall, name: &[u8], module: &Object) -> Self {
        let _keeper = Owner::of(module.to_owned());
        let callback = Callback { call: symbol, context: null_mut(), _keeper };
        Self::named(name, Origin::Export, symbol as usize, callback)
    }

    /// A caller's function whose calls are to be watched. With no context, it sees this object.
    #[cold]
    pub(super) fn watched_callback(callback: Callback, has_context: bool) -> Self {
        let code = callback.call as usize;
        let function = Self::named(b"<callback>", Origin::Callback, code, callback);
        if let Some(named) = function.as_named().filter(|_| !has_context) {
            named.context.store(function.handle(), Ordering::Relaxed);
        }
        function
    }

    /// Another function that calls this one, and is watched under `name`.
    #[cold]
    pub(super) fn wrapped(self, name: &[u8], origin: Origin) -> Self {
        let ((call, context), code) = match (self.as_named(), self.safe_call) {
            (Some(inner), _) if inner.origin == Origin::Callback => {
                ((inner.call, inner.context.load(Ordering::Relaxed)), inner.code)
            }
            (Some(inner), _) if *inner.name == *name || origin == Origin::Module => return self,
            (Some(inner), Some(call)) => ((call, self.handle()), inner.code),
            (None, Some(call)) => ((call, self.handle()), call as usize),
            (_, None) => return self,
        };
        let _keeper = Owner::of(self.into_object());
        Self::named(name, origin, code, Callback { call, context, _keeper })
    }

    fn named(name: &[u8], origin: Origin, code: usize, callback: Callback) -> Self {
        let Callback { call, context, _keeper } = callback;
        let (context, name, note) = (context.into(), name.into(), 0.into());
        // SAFETY: `call_named` expects this state, which holds a valid `Callback`'s parts.
        unsafe {
            Self::with_state(call_named, Named { call, context, name, origin, code, note, _keeper })
        }
    }
}

impl FunctionObj {
    pub(crate) fn as_named(&self) -> Option<&Named> {
        let cell: &TVMFFIFunctionCell = self;
        let is_named =
            cell.safe_call.is_some_and(|call| std::ptr::fn_addr_eq(call, call_named as SafeCall));
        // SAFETY: only `named` makes functions with that `safe_call`.
        is_named.then(|| &unsafe { self.cast::<WithState<Named>>() }.state)
    }
}

/// Both ways out are tail calls. Not inlined, so that it has one address for `as_named`.
#[inline(never)]
unsafe extern "C" fn call_named(
    function: *mut c_void,
    args: *const TVMFFIAny,
    count: i32,
    result: *mut TVMFFIAny,
) -> c_int {
    // SAFETY: the calling convention passes the object that `named` made, and valid arguments.
    unsafe {
        let named = &(&*function.cast::<Obj<WithState<Named>>>()).state;
        match watcher::current() {
            None => named.call(args, count, result),
            Some(watcher) => {
                std::hint::cold_path();
                (watcher.call)(named, args, count, result)
            }
        }
    }
}
