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
    /// Stands in for each call of a named function, and makes the call itself.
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
    /// What a caller who found this function by `name` is given.
    #[inline]
    pub(crate) fn watched(self, name: &[u8], origin: Origin) -> Self {
        match current() {
            Some(watcher) if (watcher.wants)(name, origin) => self.wrapped(name, origin),
            _ => self,
        }
    }

    /// What to register in place of a caller's method, if it is to be watched.
    pub(crate) fn watched_method(
        owner: &TypeRecord,
        name: Option<&[u8]>,
        method: &Value,
    ) -> Option<Any> {
        current()?;
        let name = [owner.key(), b".", bounded(name?, "a name").ok()?].concat();
        let method: &FunctionObj = method.downcast()?;
        Some(method.to_owned().watched(&name, Origin::Method).into())
    }
}
