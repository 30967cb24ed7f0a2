//! Loads an accelerator's code from bytes, and launches its kernels.

mod arguments;
mod tensor_map;

mod parameters;

mod image;

mod launch;

mod bound;

pub(crate) use bound::{Grid, read_axes};
pub(crate) use image::{Image, Kernel};
pub(crate) use parameters::Parameter;
pub(crate) use tensor_map::{MapOptions, driver_data_type};
