//! Hands a tensor to a consumer's stream.

use super::graph::Graph;
use super::layout::View;
use super::lease::{Loan, OrderedLease, OrderedLoan};
use super::registry::ENTRIES;
use super::stream::{Mode, Stream};
use crate::abi::DLTensor;
use crate::error::Result;
use crate::object::{KeepAlive, Obj};
use crate::tensor::{Tensor, TensorObj};
use std::sync::Arc;

/// The addresses of a tensor's lowest and highest bytes. `None` if it has no bytes, or is invalid.
fn bounds(tensor: &TensorObj) -> Option<[i128; 2]> {
    let view = tensor.layout().and_then(View::of).ok()?;
    (!view.is_empty()).then(|| view.bounds())
}

/// Whether an object is a tensor with bytes between these addresses, or a graph that keeps one.
fn reaches(object: &KeepAlive, [low, high]: [i128; 2]) -> bool {
    let overlaps = |object: &KeepAlive| {
        let other = object.downcast::<DLTensor>().and_then(bounds);
        other.is_some_and(|[other_low, other_high]| other_low <= high && low <= other_high)
    };
    match object.downcast::<Graph>() {
        Some(graph) => graph.kept.iter().any(overlaps),
        None => overlaps(object),
    }
}

impl Obj<Stream> {
    /// Orders this stream after the work that Tenon's streams have on `tensor`'s memory. Exports of
    /// the result count as used on this stream alone.
    pub(crate) fn claim(&self, tensor: &TensorObj) -> Result<Tensor> {
        let (ticket, object) = (self.admit()?, tensor.as_object());
        if ticket.mode != Mode::Live || self.inner.is_captured()? {
            // A capture cannot wait for outside work.
            return self.keep(ticket, [object], Ok(tensor.to_owned()));
        }
        let Some(loan) = OrderedLoan::of(tensor) else {
            return self.order_after_users_of(tensor).map(|()| tensor.to_owned());
        };
        loan.order_before(&self.queue)?;
        if !loan.is_kept_by_order(&self.queue) {
            return self.keep(ticket, [object], Ok(tensor.to_owned()));
        }
        let consumer = Some((self.inner.id, self.into()));
        let lease = Arc::new(OrderedLease { loan: Arc::clone(loan), consumer });
        // SAFETY: the loan keeps the tensor's memory.
        unsafe { Tensor::over_storage(tensor.layout()?, tensor.flags(), lease) }
    }

    /// For memory that is not stream-ordered: waits for each stream that holds an overlapping
    /// tensor.
    fn order_after_users_of(&self, tensor: &TensorObj) -> Result<()> {
        let Some(range) = bounds(tensor) else { return Ok(()) };
        let maker = Loan::maker_of(tensor).map(|call| call.stream);
        let devices = ENTRIES.iter().flat_map(|entry| entry.started());
        // In a forked child, another back end's locks may be held for ever.
        let devices = devices.filter(|device| {
            device.runtime().is_alive() && !device.runtime().capabilities.is_synchronous
        });
        for device in devices {
            for queue in device.all_queues()? {
                if !Arc::ptr_eq(&queue, &self.queue)
                    && (maker == Some(queue.stream.id)
                        || queue.may_hold(|held| reaches(held, range)))
                {
                    queue.order_before(&self.inner)?;
                }
            }
        }
        Ok(())
    }
}
