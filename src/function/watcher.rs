//! The hook by which a higher layer sees calls. With no watcher, nothing is wrapped.
#![forbid(unsafe_code)]

use super::{Function, FunctionObj, Named, Origin};
use crate::abi::TVMFFIAny;
use crate::error::bounded;
use crate::types::{StaticRef, TypeRecord};
use crate::value::{Any, Value};
use std::ffi::c_int;

pub(crate) struct Watcher {
    /// Whether a function of this name is worth wrapping.
    pub(crate) wants: fn(&[u8], Origin) -> bool,
    /// Receives each call of a named function, and passes it on with `Named::call`. It may require
    /// only what that does.
    pub(crate) call: unsafe extern "C" fn(&Named, *const TVMFFIAny, i32, *mut TVMFFIAny) -> c_int,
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
