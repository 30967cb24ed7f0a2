//! What code compiled by Apache TVM asks of its runtime: scratch memory, parallel loops, and
//! the launch of its GPU kernels.

mod aligned;
pub(crate) mod gpu;
mod group;
pub(crate) mod parallel;
mod pools;
pub(crate) mod workspace;
