//! Packed functions.

mod lend;
mod name;
#[expect(dead_code)]
mod named;
mod object;
pub(crate) mod registry;
mod typed;
#[expect(dead_code)]
pub(crate) mod watcher;

pub(crate) use named::{Named, Origin};
pub(crate) use object::{Function, FunctionObj, SafeCall, arguments};
pub(crate) use typed::Typed;
