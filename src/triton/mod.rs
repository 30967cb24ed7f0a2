//! Runs a kernel that Triton has compiled, from the files that it wrote and with no Triton.

mod arguments;
mod declaration;
mod files;
mod image;
mod ir;
mod kernel;
mod metadata;

pub(crate) use kernel::TritonKernel;
