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

use backend::Family;

/// Every back end, in the order in which the default device is sought.
const FAMILIES: [&Family; 3] = [&hip::FAMILY, &cuda::FAMILY, &cpu::FAMILY];

/// Readies the CPU at load, so that no fork can find it half started. No driver is touched.
///
/// The object types register themselves on first use instead, since a program that uses no device
/// must see only upstream's types.
pub(crate) fn prepare() {
    Device::host();
}
