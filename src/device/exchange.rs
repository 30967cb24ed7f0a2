//! Hands tensors between Tenon's streams and others: the host, and a consumer's stream.

use super::access::Access;
use super::allocation::{Allocation, Claim, use_on_host};
use super::device::Device;
use super::empty::{empty_uncaptured, pinned_buffer};
use super::layout::{View, copy_on_host};
use super::stream::Stream;
use super::submit::Use;
use crate::abi::device_type;
use crate::error::Result;
use crate::object::Obj;
use crate::tensor::{Tensor, TensorObj};
use std::sync::Arc;

/// Pageable memory up to this size is uploaded through a pinned copy, with no wait.
const MAX_BUFFERED_UPLOAD: usize = 32 << 20;

impl Stream {
    /// Queues a copy to a new tensor in this stream's order. Pageable memory may be changed as soon
    /// as this returns.
    pub(crate) fn upload(&self, source: &TensorObj) -> Result<Tensor> {
        let layout = source.layout()?;
        let target = self.empty(layout.description().on(self.device.id).layout()?)?;
        let view = View::of(layout)?;
        if self.is_capturing()? {
            self.copy(source, &target)?;
            return Ok(target);
        }
        self.order_after_uses(source, Access::Read)?;
        if !self.is_pageable(&view)? {
            self.copy(source, &target)?;
        } else if layout.compact_bytes()? <= MAX_BUFFERED_UPLOAD {
            let buffer = pinned_buffer(self.device, layout)?;
            use_on_host(source, Access::Read)?;
            // SAFETY: the source is host memory, and the buffer is new host memory of its shape.
            unsafe { copy_on_host(&view, &View::of(buffer.layout()?)?) };
            self.copy(&buffer, &target)?;
        } else {
            self.copy(source, &target)?;
            self.synchronize()?;
        }
        // Weights are uploaded once and read on many streams. A mark here, and a read that ends the
        // write, save those from waiting for this stream's later work.
        if let Some(gpu) = self.state.gpu() {
            gpu.now().poll();
            self.submit_without_step([Use::tensor(&target, Access::Read)], || Ok(()))?;
        }
        Ok(target)
    }

    fn is_pageable(&self, view: &View) -> Result<bool> {
        if view.device.device_type != device_type::CPU || self.device.is_cpu() || view.is_empty() {
            return Ok(false);
        }
        Ok(!self.router().is_pinned(view)?)
    }

    /// Copies to a new tensor on the CPU, after the last write on any of Tenon's streams, and waits.
    pub(crate) fn download(&self, source: &TensorObj) -> Result<Tensor> {
        self.require_uncaptured("download a tensor")?;
        let on_host = source.layout()?.description().on(Device::host().id);
        let target = empty_uncaptured(on_host.layout()?)?;
        self.order_after_uses(source, Access::Read)?;
        self.copy(source, &target)?;
        self.synchronize()?;
        Ok(target)
    }

    /// Orders this stream after the known work that a use of the tensor must come after, whatever
    /// the kind of memory. A capture cannot wait for outside work, and does not.
    fn order_after_uses(&self, tensor: &TensorObj, access: Access) -> Result<()> {
        let allocations = Allocation::under(tensor);
        if allocations.is_empty() {
            return Ok(());
        }
        let _in_use = self.hold_off_captures();
        if self.is_capturing()? {
            return Ok(());
        }
        for allocation in &allocations {
            let Some(gpu) = self.state.gpu() else {
                allocation.use_on_host(access)?;
                continue;
            };
            let conflicts = allocation.conflicts(access);
            for fence in conflicts.pending().filter(|fence| fence.is_live()) {
                gpu.order_after(fence)?;
            }
        }
        Ok(())
    }
}

impl Obj<Stream> {
    /// Orders this stream after the work that Tenon's streams have on `tensor`'s memory. Exports of
    /// the result count as used on this stream alone.
    pub(crate) fn claim(&self, tensor: &TensorObj) -> Result<Tensor> {
        let recorder = self.recorder()?;
        let access = if tensor.is_read_only() { Access::Read } else { Access::MayWrite };
        let Some(gpu) = self.state.gpu() else {
            use_on_host(tensor, access)?;
            return Ok(tensor.to_owned());
        };
        if !Allocation::has_stream_order(tensor) && recorder.is_none() {
            self.order_after_uses(tensor, access)?;
            return Ok(tensor.to_owned());
        }
        // Tenon may never wait for the consumer's stream, and so never release what that keeps.
        let used = match recorder {
            None => Use::unkept(tensor, access),
            Some(_) => Use::tensor(tensor, access),
        };
        self.submit_without_step([used], || Ok(()))?;
        match Allocation::owned_by(tensor) {
            Some(allocation) if !self.is_capturing()? => {
                let consumer = Arc::clone(gpu);
                let claim = Claim { allocation, consumer, _consumer_object: self.into() };
                // SAFETY: the claim keeps the tensor's allocation.
                unsafe { Tensor::over_storage(tensor.layout()?, tensor.flags(), Arc::new(claim)) }
            }
            _ => Ok(tensor.to_owned()),
        }
    }
}
