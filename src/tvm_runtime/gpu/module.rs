//! The module that stands for a library's GPU code, where no runtime has registered a loader.
#![forbid(unsafe_code)]

use super::code::Code;
use super::{launch, services};
use crate::container::Array;
use crate::error::Result;
use crate::function::Function;
use crate::module::{Functions, Module, ModuleObj};
use crate::value::Any;

/// `None` if `kind` is not for a GPU. This needs no device: code is loaded at its first launch.
pub(crate) fn load(kind: &[u8], payload: &'static [u8]) -> Result<Option<Module>> {
    let Some(code) = Code::of(kind, payload)? else { return Ok(None) };
    Module::with_functions(code.kind(), code).map(Some)
}

impl Functions for &'static Code {
    /// A library looks in its imports before the globals, so the module also supplies the helpers
    /// that its host code calls. Their global names stay free for the runtime that owns them.
    fn get(&self, _: &ModuleObj, name: &[u8]) -> Result<Option<Function>> {
        let code: &'static Code = self;
        Ok(match code.kernels.iter().find(|kernel| kernel.record.name == name) {
            Some(kernel) => Some(launch::function(code, kernel)),
            None => services::find(name),
        })
    }

    fn contains(&self, name: &[u8]) -> bool {
        self.kernels.iter().any(|kernel| kernel.record.name == name)
    }

    fn names(&self) -> Result<Array> {
        let mut names: Vec<_> = self.kernels.iter().map(|kernel| kernel.record.name).collect();
        names.sort();
        Array::collect(names.into_iter().map(Any::str))
    }
}
