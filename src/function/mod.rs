//! Packed functions.

mod lend;
mod name;
mod named;
mod object;
pub(crate) mod registry;
mod typed;
pub(crate) mod watcher;

pub(crate) use named::{Contract, Named, Origin};
pub(crate) use object::{Function, FunctionObj, SafeCall, arguments};
pub(crate) use typed::Typed;
