//! What code compiled by Apache TVM asks of its runtime: scratch memory and parallel loops.

mod group;
pub(crate) mod parallel;
mod pools;
pub(crate) mod workspace;
