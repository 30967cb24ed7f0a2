//! The CUDA and ROCm modules that TVM and TileLang embed in a library.

pub(crate) mod describe;
pub(crate) mod payload;

pub(crate) use describe::describe_library;
