//! Registers every built-in type, attribute and global function, in one order, at load.

mod compile;
mod core;
mod dataclass;
mod device;
mod float;
mod json;
mod kernel;
mod module;
mod observe;
mod reflect;
mod sequence;
mod signature;
mod structural;
mod table;
mod unchecked;
mod view;
mod weights;

use crate::convert::Schema;
use crate::error::Result;
use crate::function::{Function, Typed, registry};
use crate::types;
use crate::value::{Any, AnyView};

pub(crate) fn register() -> Result<()> {
    types::register_static_types()?;
    core::register()?;
    reflect::register()?;
    sequence::register();
    table::register();
    unchecked::register();
    module::register();
    signature::register();
    structural::register()?;
    json::register()?;
    dataclass::register()?;
    device::register();
    view::register();
    float::register();
    kernel::register();
    weights::register();
    compile::register();
    observe::register();
    // A thread's first lookup registers a destructor, for which glibc aborts if it has no memory.
    registry::get(b"ffi.Array");
    Ok(())
}

/// A global with typed parameters, from which its schema and its argument checks follow.
fn def<S, F: Typed<S>>(name: &'static str, body: F) {
    registry::define_builtin(name, Function::typed(name, body), Some(F::schema));
}

/// A global that takes any number of arguments.
fn def_packed(name: &str, body: impl Fn(&[AnyView<'_>]) -> Result<Any> + Send + Sync + 'static) {
    registry::define_builtin(name, Function::packed(body), Some(|| Schema::named("ffi.Function")));
}

/// A function that only the C++ exports reach, and no global.
fn def_private<S>(name: &'static str, body: impl Typed<S>) {
    registry::define_builtin(name, Function::typed(name, body), None);
}
