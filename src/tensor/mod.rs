//! Tensors: memory that anyone may own, with a checked description.

mod alloc;
mod dlpack;
mod geometry;
mod layout;
mod object;
#[cfg(test)]
mod property_tests;
mod search;
mod view;

pub(crate) use alloc::allocate_with;
pub(crate) use dlpack::Requirements;
pub(crate) use geometry::AxesMut;
pub(crate) use layout::{Description, Layout, MAX_DIMENSIONS};
pub(crate) use object::{Storage, Tensor, TensorObj};
pub(crate) use search::find_in;
