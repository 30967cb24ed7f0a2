//! Memory, streams, events, graphs and kernels, on the CPU and on accelerators.
//!
//! The modules form a ladder, listed here from the bottom: each uses only those before it.
//! `device.rs` states the order of the locks.

mod layout;

mod hal;

mod backends;

mod runtime;

mod context;

mod resource;

mod track;

mod queue;

mod command;

mod captures;

#[allow(clippy::module_inception, reason = "it holds `Device`")]
mod device;

mod registry;

mod memory;

mod lease;

mod alloc;

mod stream;

mod event;
mod graph;
pub(crate) mod kernel;
mod probe;
mod report;

mod claim;

pub(crate) use alloc::{empty, empty_for_kernel, empty_pinned};
pub(crate) use device::Device;
pub(crate) use event::Event;
pub(crate) use graph::Graph;
pub(crate) use hal::check_image;
pub(crate) use hal::{Launch, LaunchAttribute, TensorMap, Tile};
pub(crate) use kernel::{Image, Kernel};
pub(crate) use probe::{Mark, Probe};
pub(crate) use registry::prepare;
pub(crate) use report::{count, current, default_device, report};
pub(crate) use stream::Stream;
