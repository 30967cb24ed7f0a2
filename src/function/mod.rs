//! Packed functions, which all have one C signature: an array of values in, and one value out.
//!
//! A call from C reaches `TVMFFIFunctionCall`, which jumps to the object's `safe_call`:
//!
//! | The function is | Its `safe_call` | Which runs |
//! | --- | --- | --- |
//! | A Rust closure | `object::call_closure` | The closure; `typed` converts its arguments |
//! | A C callback | `object::call_callback` | The callback, with its context |
//! | A library's export, or a wrapper | `named::call_named` | The `watcher` if there is one, or else the code |
//!
//! # What a call trusts
//!
//! Calling is safe in Rust's terms, and this is the one argument for it. A function object is made
//! only of a safe closure, or by an `unsafe` constructor or a C caller, who vouches that it keeps to
//! the calling convention. Types cannot check the rest: native code may take an int or a pointer
//! argument for an address, as kernels and `tenon.TensorWrap` do. So Tenon calls only functions
//! whose contract it knows, and those that a caller supplied for the very values that they get.

mod callback;
mod lend;
mod name;
mod named;
mod object;
pub(crate) mod registry;
mod typed;
pub(crate) mod watcher;

pub(crate) use named::{Contract, Named, Origin, UNNAMED};
pub(crate) use object::{Function, FunctionObj, SafeCall, arguments};
pub(crate) use typed::Typed;
