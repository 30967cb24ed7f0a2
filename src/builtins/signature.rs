//! The globals that declare functions, or that honour what a library says of its own.
#![forbid(unsafe_code)]

use super::def;
use crate::container::ArrayObj;
use crate::convert::Str;
use crate::error::{Error, Result, TryPush, bounded, try_collect};
use crate::function::{Function, FunctionObj};
use crate::module::ModuleObj;
use crate::signature::Signature;
use crate::value::AnyView;
use smallvec::SmallVec;

pub(super) fn register() {
    def("tenon.FunctionDeclare", |function: &FunctionObj, signature: Str, alias: Option<Str>| {
        let alias = alias.map(|alias| bounded(alias.0, "a name")).transpose()?;
        function.declare(signature.0, alias).map(Function::taking_any_alignment)
    });
    def("tenon.FunctionGetSignature", |function: &FunctionObj| {
        function.signature().map(Signature::to_string)
    });
    def("tenon.SignatureDescribe", |signature: Str| Signature::parse(signature.0)?.describe());
    def("tenon.ModuleGetFunction", |module: &ModuleObj, name: Str| {
        module.function(name.0).map(Function::taking_any_alignment)
    });
    def("tenon.FunctionReorder", reorder);
}

/// A function that passes `function` its arguments at the positions in `order`, or None for a
/// None there. It serves callers, such as XLA's, that put all inputs before all outputs.
fn reorder(function: Function, order: &ArrayObj) -> Result<Function> {
    let order = try_collect(order.items().iter().map(|item| item.cast::<Option<i64>>()))?;
    Ok(Function::packed(move |args| {
        let mut reordered = SmallVec::<[AnyView<'_>; 16]>::new();
        for &position in &order {
            let arg = position.map_or(Some(&AnyView::NONE), |at| args.get(at as usize));
            let arg = arg.ok_or_else(|| Error::wrong_type("an argument is missing"))?;
            reordered.try_push(*arg)?;
        }
        function.call(&reordered)
    }))
}
