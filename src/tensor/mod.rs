//! Tensors: memory that anyone may own, with a checked description.

mod alloc;
mod dlpack;
mod layout;
mod object;
#[cfg(test)]
mod property_tests;
mod search;

pub(crate) use alloc::allocate_with;
pub(crate) use dlpack::Requirements;
pub(crate) use layout::{Description, Layout};
pub(crate) use object::{Lease, Tensor, TensorObj};
pub(crate) use search::find_in;
