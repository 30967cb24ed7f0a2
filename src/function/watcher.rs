//! The hook by which a higher layer sees calls. With no watcher, nothing is wrapped.

use super::{Function, FunctionObj, Named, Origin};
use crate::abi::TVMFFIAny;
use crate::error::bounded;
use crate::types::{StaticRef, TypeRecord};
use crate::value::{Any, Value};
use std::ffi::c_int;

/// Receives each call of a named function, and passes it on with `Named::call`.
type WatchCall = unsafe extern "C" fn(&Named, *const TVMFFIAny, i32, *mut TVMFFIAny) -> c_int;

pub(crate) struct Watcher {
    /// Whether a function of this name is worth wrapping.
    wants: fn(&[u8], Origin) -> bool,
    pub(super) call: WatchCall,
}

impl Watcher {
    /// # Safety
    /// `call` keeps to the packed calling convention, and any thread may call it.
    pub(crate) const unsafe fn new(wants: fn(&[u8], Origin) -> bool, call: WatchCall) -> Self {
        Self { wants, call }
    }
}

static WATCHER: StaticRef<Watcher> = StaticRef::none();

pub(crate) fn set(watcher: Option<&'static Watcher>) {
    WATCHER.set(watcher);
}

#[inline(always)]
pub(crate) fn current() -> Option<&'static Watcher> {
    WATCHER.get()
}

impl Function {
    /// Wraps the function if the watcher wants to see calls under this name.
    #[inline]
    pub(crate) fn watched(self, name: &[u8], origin: Origin) -> Self {
        match current() {
            Some(watcher) if (watcher.wants)(name, origin) => self.wrapped(name, origin),
            _ => self,
        }
    }

    /// The function to register in place of a caller's method. `None` if there is no watcher, or if
    /// the method is malformed, which registering it then reports.
    pub(crate) fn watched_method(
        owner: &TypeRecord,
        name: Option<&[u8]>,
        method: &Value,
    ) -> Option<Any> {
        current()?;
        let name = bounded(name?, "a name").ok()?;
        let name = [owner.key(), b".", name].concat();
        let method: &FunctionObj = method.downcast()?;
        Some(method.to_owned().watched(&name, Origin::Method).into())
    }
}
