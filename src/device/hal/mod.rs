//! What a back end supplies: a core, and optional parts for graphs, kernels and a memory pool.

mod handle;

mod graphs;
mod kernels;
mod memory;

mod backend;

mod family;

pub(crate) use backend::*;
pub(crate) use family::*;
pub(crate) use graphs::*;
pub(crate) use handle::*;
pub(crate) use kernels::*;
pub(crate) use memory::*;
