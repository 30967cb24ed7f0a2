//! Memory, streams, events, graphs and kernels, on the CPU and on GPUs.
//!
//! `backend` is all that a kind of device must supply; `cpu`, `cuda` and `hip` do, the last two
//! through `driver`. Everything else is written once against it.

mod backend;
mod context;
mod copy;
mod cpu;
mod cuda;
mod driver;
mod event;
mod hip;
mod kernel;
mod memory;
mod runtime;
mod select;
mod stream;

pub(crate) use backend::{Launch, LaunchAttribute};
pub(crate) use context::Device;
pub(crate) use event::Event;
#[cfg(any(test, fuzzing))]
pub(crate) use kernel::format::check as check_image;
pub(crate) use kernel::{Image, Kernel};
pub(crate) use memory::{empty, empty_for_kernel, empty_pinned};
pub(crate) use select::{count, current, default_device, report};
pub(crate) use stream::{Graph, Stream};

use crate::object::Body;
use backend::Family;

/// Every back end, in the order in which the default device is sought.
const FAMILIES: [&Family; 3] = [&hip::FAMILY, &cuda::FAMILY, &cpu::FAMILY];

/// Registers the object types and readies the CPU, at load. No driver is touched.
pub(crate) fn prepare() {
    let types = [
        Stream::type_index,
        Event::type_index,
        Graph::type_index,
        Image::type_index,
        Kernel::type_index,
    ];
    for register in types {
        register();
    }
    Device::host();
}
