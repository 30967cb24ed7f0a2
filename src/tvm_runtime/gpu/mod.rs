//! The CUDA and ROCm modules that TVM and TileLang embed in a library, run on Tenon's devices.

mod code;
mod describe;
mod launch;
mod module;
pub(crate) mod payload;
mod services;
mod tensor_map;
pub(crate) mod workspace;

pub(crate) use describe::describe_library;
pub(crate) use module::load;
pub(crate) use services::{choose_device, chosen_device};
