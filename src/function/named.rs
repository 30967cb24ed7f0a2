//! Functions that carry their name, and whose calls a watcher can take over.

use super::callback::Callback;
use super::object::state_of;
use super::{Function, FunctionObj, SafeCall, watcher};
use crate::abi::TVMFFIAny;
use crate::error::Result;
use crate::object::{Object, Owner};
use crate::value::{Any, AnyView};
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

/// The name that is shown for a function that has none.
pub(crate) const UNNAMED: &[u8] = b"<callback>";

/// Where a function's name comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// A symbol of a library.
    Export,
    /// A function of a module that is no library, or a bound kernel.
    Module,
    /// A global that a caller registered.
    Global,
    /// One of Tenon's own globals.
    Builtin,
    /// A method of a registered type.
    Method,
    /// A function with no name.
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

/// The state of a function that has a name.
pub(crate) struct Named {
    callback: Callback,
    pub(crate) name: Box<[u8]>,
    pub(crate) origin: Origin,
    /// An address in the code that does the work, from which its library can be found.
    pub(crate) code: usize,
    /// A word that the watcher may use for this function; 0 at first.
    pub(crate) note: AtomicU64,
    pub(crate) contract: Contract,
}

impl Named {
    fn new(name: &[u8], origin: Origin, callback: Callback) -> Self {
        let code = callback.address();
        let contract = Contract::default();
        Self { callback, name: name.into(), origin, code, note: 0.into(), contract }
    }

    fn into_function(self) -> Function {
        // SAFETY: `call_named` expects this state.
        unsafe { Function::with_state(call_named, self) }
    }

    /// Calls the function, unwatched.
    ///
    /// # Safety
    /// `args` holds `count` valid values, and `result` is writable and holds no object.
    #[inline]
    pub(crate) unsafe fn call(
        &self,
        args: *const TVMFFIAny,
        count: i32,
        result: *mut TVMFFIAny,
    ) -> c_int {
        // SAFETY: this function requires what `call_raw` does.
        unsafe { self.callback.call_raw(args, count, result) }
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
        // SAFETY: `symbol` is a packed function, and a library's takes no context.
        let callback = unsafe { Callback::new(symbol, null_mut(), Owner::of(module.to_owned())) };
        Named { contract, ..Named::new(name, Origin::Export, callback) }.into_function()
    }

    /// A caller's unnamed function, whose calls are to be watched.
    #[cold]
    pub(super) fn watched_callback(callback: Callback) -> Self {
        Named::new(UNNAMED, Origin::Callback, callback).into_function()
    }

    /// Has a `watched_callback` pass its own handle to the callback.
    ///
    /// # Safety
    /// The callback accepts that as its context, and no other thread has this function yet.
    #[cold]
    pub(super) unsafe fn with_itself_as_context(self) -> Self {
        if let Some(named) = self.as_named() {
            // SAFETY: the object outlives its own state, and the rest is as this function requires.
            unsafe { named.callback.set_context(self.handle()) };
        }
        self
    }

    /// Another function that calls this one, and is watched under `name`.
    #[cold]
    pub(crate) fn wrapped(self, name: &[u8], origin: Origin) -> Self {
        let callback = match self.as_named() {
            // An unnamed function is bypassed, so that one call is not watched twice.
            Some(inner) if inner.origin == Origin::Callback => {
                let owner = Owner::of(self.as_object().to_owned());
                // SAFETY: the owner keeps this function, which holds the callback.
                Some(unsafe { inner.callback.share(owner) })
            }
            // It is already watched under a name that is as good.
            Some(inner) if *inner.name == *name || origin == Origin::Module => None,
            _ => Callback::of(&self),
        };
        match callback {
            Some(callback) => self.stand_in(name, origin, self.contract(), callback),
            None => self,
        }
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
        let origin = match self.as_named().map(|named| named.origin) {
            None | Some(Origin::Callback) if name.is_some() => Origin::Global,
            origin => origin.unwrap_or(Origin::Callback),
        };
        let callback = Callback::of(&Function::packed(body)).expect("a closure has a `safe_call`");
        self.stand_in(name.as_deref().unwrap_or(UNNAMED), origin, contract, callback)
    }

    /// A function that runs `callback`, and counts as code of this function's library.
    fn stand_in(
        &self,
        name: &[u8],
        origin: Origin,
        contract: Contract,
        callback: Callback,
    ) -> Function {
        let code = match self.as_named() {
            Some(named) => named.code,
            None => self.safe_call.map_or(0, |call| call as usize),
        };
        Named { code, contract, ..Named::new(name, origin, callback) }.into_function()
    }

    /// As `call`, but the watcher does not see it.
    #[inline(always)]
    pub(crate) fn call_unwatched(&self, args: &[AnyView<'_>]) -> Result<Any> {
        match self.as_named() {
            Some(named) => named.callback.call(args),
            None => self.call(args),
        }
    }

    #[inline]
    pub(crate) fn as_named(&self) -> Option<&Named> {
        if !std::ptr::fn_addr_eq(self.safe_call?, call_named as SafeCall) {
            return None;
        }
        // SAFETY: only `Named::into_function` makes functions with that `safe_call`.
        Some(unsafe { state_of(self.handle()) })
    }
}

/// Both branches end in tail calls. Not inlined, so that it has one address for `as_named`.
#[inline(never)]
unsafe extern "C" fn call_named(
    function: *mut c_void,
    args: *const TVMFFIAny,
    count: i32,
    result: *mut TVMFFIAny,
) -> c_int {
    // SAFETY: the calling convention passes the object that `Named::into_function` made, valid
    // arguments, and a result that holds no object.
    unsafe {
        let named = state_of::<Named>(function);
        match watcher::current() {
            None => named.call(args, count, result),
            Some(watcher) => {
                std::hint::cold_path();
                (watcher.call)(named, args, count, result)
            }
        }
    }
}
