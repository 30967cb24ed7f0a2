//! Loads an accelerator's code from bytes, and launches its kernels.

mod parameters;

mod arguments;
mod image;

mod launch;

pub(crate) use image::{Image, Kernel};
