//! Devices, and the work that is queued on them.

mod event;
mod graph;
mod id;
mod kernel;
mod stream;

pub use event::Event;
pub use graph::Graph;
pub use id::{Device, Memory};
pub use kernel::{Image, Kernel, Launch, TritonKernel};
pub use stream::Stream;
