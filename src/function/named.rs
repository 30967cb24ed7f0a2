//! Functions that carry their name, and whose calls a watcher can take over.

use super::object::{Callback, WithState, call_packed};
use super::{Function, FunctionObj, SafeCall, watcher};
use crate::abi::{TVMFFIAny, TVMFFIFunctionCell};
use crate::error::Result;
use crate::object::{Obj, Object, Owner};
use crate::value::{Any, AnyView};
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::Arc;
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

/// What is known of the arguments that a function takes. Its wrappers inherit it.
#[derive(Clone, Default)]
pub(crate) struct Contract {
    /// A `Signature`, which is a higher layer's type.
    pub(crate) signature: Option<Arc<dyn std::any::Any + Send + Sync>>,
    /// Whether its code assumes, unchecked, that each CPU array is aligned to 64 bytes.
    pub(crate) assumes_alignment: bool,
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
    pub(crate) contract: Contract,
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
    pub(crate) unsafe fn from_symbol(
        symbol: SafeCall,
        name: &[u8],
        contract: Contract,
        module: &Object,
    ) -> Self {
        let _keeper = Owner::of(module.to_owned());
        let callback = Callback { call: symbol, context: null_mut(), _keeper };
        Self::named(name, Origin::Export, symbol as usize, contract, callback)
    }

    /// A caller's function whose calls are to be watched. With no context, it sees this object.
    #[cold]
    pub(super) fn watched_callback(callback: Callback, has_context: bool) -> Self {
        let code = callback.call as usize;
        let function =
            Self::named(b"<callback>", Origin::Callback, code, Contract::default(), callback);
        if let Some(named) = function.as_named().filter(|_| !has_context) {
            named.context.store(function.handle(), Ordering::Relaxed);
        }
        function
    }

    /// Another function that calls this one, and is watched under `name`.
    #[cold]
    pub(crate) fn wrapped(self, name: &[u8], origin: Origin) -> Self {
        let Some(mut call) = self.safe_call else { return self };
        let mut context = self.handle();
        let mut code = call as usize;
        if let Some(inner) = self.as_named() {
            code = inner.code;
            if inner.origin == Origin::Callback {
                // It has no name of its own, so it is bypassed, and not watched twice.
                call = inner.call;
                context = inner.context.load(Ordering::Relaxed);
            } else if *inner.name == *name || origin == Origin::Module {
                return self;
            }
        }
        let contract = self.contract();
        let _keeper = Owner::of(self.into_object());
        Self::named(name, origin, code, contract, Callback { call, context, _keeper })
    }

    fn named(
        name: &[u8],
        origin: Origin,
        code: usize,
        contract: Contract,
        callback: Callback,
    ) -> Self {
        let named = Named {
            call: callback.call,
            context: callback.context.into(),
            name: name.into(),
            origin,
            code,
            note: 0.into(),
            contract,
            _keeper: callback._keeper,
        };
        // SAFETY: `call_named` expects this state, which holds a valid `Callback`'s parts.
        unsafe { Self::with_state(call_named, named) }
    }
}

impl FunctionObj {
    pub(crate) fn contract(&self) -> Contract {
        self.as_named().map(|named| named.contract.clone()).unwrap_or_default()
    }

    /// A function with this one's name and origin, whose calls go to `body`. It is watched in this
    /// one's place, so `body` passes them on with `call_unwatched`.
    pub(crate) fn intercepted(
        &self,
        contract: Contract,
        body: impl Fn(&[AnyView<'_>]) -> Result<Any> + Send + Sync + 'static,
    ) -> Function {
        let name = self.name();
        let own_code = self.safe_call.map_or(0, |call| call as usize);
        let code = self.as_named().map_or(own_code, |named| named.code);
        let origin = match self.as_named().map(|named| named.origin) {
            None | Some(Origin::Callback) if name.is_some() => Origin::Global,
            origin => origin.unwrap_or(Origin::Callback),
        };
        let body = Function::packed(body);
        let call = body.safe_call.expect("a packed function has a `safe_call`");
        let context = body.handle();
        let callback = Callback { call, context, _keeper: Owner::of(body.into_object()) };
        Function::named(name.as_deref().unwrap_or(b"<callback>"), origin, code, contract, callback)
    }

    /// As `call`, but the watcher does not see it.
    #[inline(always)]
    pub(crate) fn call_unwatched(&self, args: &[AnyView<'_>]) -> Result<Any> {
        let Some(named) = self.as_named() else { return self.call(args) };
        // SAFETY: a `Named` holds a packed function and its context.
        unsafe { call_packed(named.call, named.context.load(Ordering::Relaxed), args) }
    }

    #[inline]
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
