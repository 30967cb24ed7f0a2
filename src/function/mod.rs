//! Packed functions.

mod lend;
mod object;
pub(crate) mod registry;
mod typed;

pub(crate) use object::{Function, FunctionObj, SafeCall, arguments};
pub(crate) use typed::Typed;
