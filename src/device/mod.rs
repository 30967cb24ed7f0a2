//! Memory, streams, events, graphs and kernels, on the CPU and on accelerators.
//!
//! The modules form a ladder, listed here from the bottom: each uses only those before it.
//! `device.rs` states the order of the locks.

mod access;
mod layout;

mod hal;

mod backends;

mod runtime;

mod context;

mod resource;

mod native;
mod thread;

mod kept;

mod gpu_stream;

mod allocator;
mod cpu_stream;

mod any_stream;

#[allow(clippy::module_inception, reason = "it holds `Device`")]
mod device;

mod registry;

mod allocation;

mod graph_pool;

mod steps;

mod capture;

mod memory;
mod route;
mod submit;

mod stream;

mod declared;
mod empty;

mod call;
mod copy;

mod event;
mod exchange;
mod graph;
pub(crate) mod kernel;
mod probe;
mod report;
mod staged;

pub(crate) use access::Access;
pub(crate) use allocation::use_on_host;
pub(crate) use call::call_ordered;
pub(crate) use device::Device;
pub(crate) use empty::{empty, empty_for_kernel, empty_pinned};
pub(crate) use event::Event;
pub(crate) use graph::Graph;
pub(crate) use hal::check_image;
pub(crate) use hal::{Launch, LaunchAttribute, TensorMap, Tile};
pub(crate) use kernel::{Image, Kernel};
pub(crate) use probe::{Probe, Timestamp};
pub(crate) use registry::{DeviceName, prepare};
pub(crate) use report::{count, current, default_device, from_name, list, of_pointer, report};
pub(crate) use stream::Stream;
