//! Allocates in a stream's order, and hands tensors to a consumer's stream.

use super::admit::Mode;
use super::object::Stream;
use crate::device::alloc;
use crate::device::device::Device;
use crate::device::lease::{Loan, OrderedLease, OrderedLoan};
use crate::device::registry::ENTRIES;
use crate::error::{Error, Result};
use crate::object::Obj;
use crate::tensor::{Layout, Tensor, TensorObj};
use std::sync::Arc;

impl Stream {
    /// A compact tensor in this stream's order. The prototype is on the stream's device.
    pub(crate) fn empty(&self, prototype: Layout<'_>) -> Result<Tensor> {
        let place = prototype.raw.device;
        let is_here = match Device::owner_of(place) {
            Ok(Some(owner)) => std::ptr::eq(owner, self.device),
            _ => place.device_type == self.device.id.device_type && self.device.has_host_memory(),
        };
        if !is_here {
            return Err(self.elsewhere(place, "prototype"));
        }
        let ticket = self.admit()?;
        // A graph keeps all that is allocated during its capture, and may be launched anywhere.
        if ticket.mode != Mode::Live || self.device.has_host_memory() || prototype.elements == 0 {
            return alloc::empty(prototype);
        }
        if self.inner.is_captured()? {
            return Err(Error::runtime(
                "cannot allocate on a stream during the host's own capture of it, since Tenon \
                 cannot tell how long that graph lives; allocate first",
            ));
        }
        alloc::empty_on(self.device, &self.queue, prototype)
    }
}

impl Obj<Stream> {
    /// Orders this stream after the work that Tenon's streams have on `tensor`. Exports of the
    /// result count as used on this stream alone.
    pub(crate) fn claim(&self, tensor: &TensorObj) -> Result<Tensor> {
        let (ticket, object) = (self.admit()?, tensor.as_object());
        if ticket.mode != Mode::Live || self.inner.is_captured()? {
            // A capture cannot wait for outside work.
            return self.keep(ticket, [object], Ok(tensor.to_owned()));
        }
        let Some(loan) = OrderedLoan::of(tensor) else {
            let devices = ENTRIES.iter().flat_map(|entry| entry.started());
            let devices = devices.filter(|device| !device.runtime().capabilities.is_synchronous);
            let maker = Loan::maker_of(tensor).map(|call| call.stream);
            for queue in devices.flat_map(Device::all_queues) {
                let uses_it = maker == Some(queue.stream.id) || queue.may_hold(object);
                if uses_it && !Arc::ptr_eq(&queue, &self.queue) {
                    queue.order_before(&self.inner)?;
                }
            }
            return Ok(tensor.to_owned());
        };
        loan.order_before(&self.queue)?;
        if !loan.is_kept_by_order(&self.queue) {
            return self.keep(ticket, [object], Ok(tensor.to_owned()));
        }
        let consumer = Some((self.inner.id, self.as_object().to_owned()));
        let lease = Arc::new(OrderedLease { loan: Arc::clone(loan), consumer });
        // SAFETY: the loan keeps the tensor's memory.
        unsafe { Tensor::wrap_leased(tensor.layout()?, tensor.flags(), lease) }
    }
}
