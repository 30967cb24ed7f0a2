//! Allocates in a stream's order.
#![forbid(unsafe_code)]

use super::admit::Mode;
use super::object::Stream;
use crate::device::alloc;
use crate::device::device::Device;
use crate::error::{Error, Result};
use crate::tensor::{Layout, Tensor};

impl Stream {
    /// A compact tensor in this stream's order. The prototype is on the stream's device.
    pub(crate) fn empty(&self, prototype: Layout<'_>) -> Result<Tensor> {
        let place = prototype.raw.device;
        let is_here = match Device::accelerator_at(place) {
            Ok(Some(gpu)) => std::ptr::eq(gpu, self.device),
            _ => place.device_type == self.device.id.device_type && self.device.has_host_memory(),
        };
        if !is_here {
            return Err(self.elsewhere(place, "prototype"));
        }
        let ticket = self.admit()?;
        if self.device.has_host_memory() || prototype.elements == 0 {
            return alloc::empty(prototype);
        }
        let is_captured = ticket.mode != Mode::Live;
        if !is_captured && self.inner.is_captured()? {
            return Err(Error::runtime(
                "cannot allocate on a stream during the host's own capture of it, since Tenon \
                 cannot tell how long that graph lives; allocate first",
            ));
        }
        alloc::empty_on(self.device, &self.queue, prototype, is_captured)
    }
}
