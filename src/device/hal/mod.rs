//! What a back end supplies: a core, and optional parts for graphs and kernels.
//!
//! Every method is safe. What a driver must take on trust arrives as a type whose constructor
//! checks it or is unsafe: `Transfer`, `Fill`, `KernelCall`, `ImageBytes` and the handles. Each
//! handle records its back end, and no other back end's driver is ever given it.

mod handle;

mod graphs;
mod image;
mod memory;

mod kernels;
mod transfer;

mod backend;

mod family;

pub(crate) use backend::*;
pub(crate) use family::*;
pub(crate) use graphs::*;
pub(crate) use handle::*;
pub(crate) use image::*;
pub(crate) use kernels::*;
pub(crate) use memory::*;
pub(crate) use transfer::*;
