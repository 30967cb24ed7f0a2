//! Runs a kernel that Triton has compiled, from the files that it wrote and with no Triton.

mod metadata;

mod signature;

mod plan;

mod files;

mod kernel;

pub(crate) use kernel::TritonKernel;
