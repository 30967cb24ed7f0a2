//! Modules of Tenon's own, each of which is a set of named functions.
#![forbid(unsafe_code)]

use super::{Method, Module, ModuleObj};
use crate::container::Array;
use crate::convert::Str;
use crate::error::{Result, require_memory};
use crate::function::Function;
use crate::value::Any;
use std::ffi::CStr;

/// What a module of Tenon's own must supply.
pub(crate) trait Functions: Send + Sync + 'static {
    /// `module` is the one that these functions belong to.
    fn get(&self, module: &ModuleObj, name: &[u8]) -> Result<Option<Function>>;

    fn contains(&self, name: &[u8]) -> bool;

    /// The names, sorted.
    fn names(&self) -> Result<Array>;

    /// A function's documentation as a string, or None.
    fn doc(&self, _module: &ModuleObj, _name: &[u8]) -> Result<Any> {
        Ok(Any::NONE)
    }

    /// A function's metadata as a JSON string, or None.
    fn metadata(&self, _module: &ModuleObj, _name: &[u8]) -> Result<Any> {
        Ok(Any::NONE)
    }
}

impl Module {
    pub(crate) fn with_functions(kind: &'static CStr, functions: impl Functions) -> Result<Self> {
        let dispatch = move |module: &ModuleObj, method: i32, name: Str| {
            let name = name.0;
            // A lookup copies the name a few times.
            require_memory(8 * name.len(), "a function's name")?;
            let is = |other: Method| method == other as i32;
            if is(Method::GetFunction) {
                Ok(functions.get(module, name)?.map_or(Any::NONE, Any::from))
            } else if is(Method::ImplementsFunction) {
                Ok(functions.contains(name).into())
            } else if is(Method::GetFunctionDoc) {
                functions.doc(module, name)
            } else if is(Method::GetFunctionMetadata) {
                functions.metadata(module, name)
            } else {
                functions.names().map(Any::from)
            }
        };
        Self::from_dispatcher(kind, &Function::typed("a module's method", dispatch))
    }
}
