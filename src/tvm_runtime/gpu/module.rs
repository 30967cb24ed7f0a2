//! The module that stands for a library's GPU code, where no runtime has registered a loader.
#![forbid(unsafe_code)]

use super::code::Code;
use super::{launch, services};
use crate::container::Array;
use crate::convert::Str;
use crate::error::Result;
use crate::function::Function;
use crate::module::{Method, Module, ModuleObj};
use crate::value::Any;

/// `None` if `kind` is no GPU's. It needs no GPU: code is loaded at its first launch.
pub(crate) fn load(kind: &[u8], payload: &'static [u8]) -> Result<Option<Module>> {
    let Some(code) = Code::of(kind, payload)? else { return Ok(None) };
    let source = move |_: &ModuleObj, method: i32, name: Str| answer(code, method, name.0);
    Module::from_source(code.kind(), &Function::typed("GPU module", source)).map(Some)
}

/// A library looks in its imports before the globals, so the module also supplies the helpers that
/// its host code calls. Their global names stay free for the runtime that owns them.
fn answer(code: &'static Code, method: i32, name: &[u8]) -> Result<Any> {
    let kernel = code.kernels.iter().find(|kernel| kernel.signature.name == name);
    Ok(if method == Method::GetFunction as i32 {
        match kernel {
            Some(kernel) => Function::packed(move |args| launch::call(code, kernel, args)).into(),
            None => services::find(name).map_or(Any::NONE, Any::from),
        }
    } else if method == Method::ImplementsFunction as i32 {
        kernel.is_some().into()
    } else if method == Method::ListFunctions as i32 {
        let mut names: Vec<_> = code.kernels.iter().map(|kernel| kernel.signature.name).collect();
        names.sort();
        Array::collect(names.into_iter().map(Any::str))?.into()
    } else {
        Any::NONE
    })
}
