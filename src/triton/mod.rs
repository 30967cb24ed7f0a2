//! Runs a kernel that Triton has compiled, from the files that it wrote and with no Triton.

mod arguments;
mod files;
mod ir;
mod kernel;
mod metadata;

pub(crate) use kernel::TritonKernel;
