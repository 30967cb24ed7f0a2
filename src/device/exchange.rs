//! Hands tensors between Tenon's streams and others: the host, and a consumer's stream.

use super::allocation::{Allocation, Claim};
use super::device::Device;
use super::empty::{empty_uncaptured, pinned_buffer};
use super::layout::{View, copy_on_host};
use super::stream::Stream;
use super::submit::{Access, Use};
use crate::abi::device_type;
use crate::error::Result;
use crate::object::Obj;
use crate::tensor::{Tensor, TensorObj};
use std::sync::Arc;

/// Pageable memory up to this size is uploaded through a pinned copy, with no wait.
const MAX_BUFFERED_UPLOAD: usize = 32 << 20;

/// Has the host wait for the work of Tenon's streams that must come before it reads a tensor, or
/// with `writes` writes it.
pub(crate) fn use_on_host(tensor: &TensorObj, writes: bool) -> Result<()> {
    Allocation::under(tensor).iter().try_for_each(|allocation| allocation.use_on_host(writes))
}

impl Stream {
    /// Queues a copy to a new tensor in this stream's order. Pageable memory may be changed as soon
    /// as this returns.
    pub(crate) fn upload(&self, source: &TensorObj) -> Result<Tensor> {
        let layout = source.layout()?;
        let target = self.empty(layout.description().on(self.device.id).layout()?)?;
        let view = View::of(layout)?;
        if self.is_capturing()? {
            return self.copy(source, &target).map(|()| target);
        }
        self.order_after_uses(source, false)?;
        if !self.is_pageable(&view)? {
            self.copy(source, &target)?;
        } else if layout.compact_bytes()? <= MAX_BUFFERED_UPLOAD {
            let buffer = pinned_buffer(self.device, layout)?;
            use_on_host(source, false)?;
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
        let is_ordinary = view.device.device_type == device_type::CPU;
        Ok(is_ordinary
            && !self.device.is_cpu()
            && !view.is_empty()
            && !self.router().is_pinned(view)?)
    }

    /// Copies to a new tensor on the CPU, after the last write on any of Tenon's streams, and waits.
    pub(crate) fn download(&self, source: &TensorObj) -> Result<Tensor> {
        drop(self.require_uncaptured("download a tensor")?);
        let on_host = source.layout()?.description().on(Device::host().id);
        let target = empty_uncaptured(on_host.layout()?)?;
        self.order_after_uses(source, false)?;
        self.copy(source, &target)?;
        self.synchronize()?;
        Ok(target)
    }

    /// Orders this stream after the known work that a read, or with `writes` a write, must come
    /// after, whatever the kind of memory. A capture cannot wait for outside work, and does not.
    fn order_after_uses(&self, tensor: &TensorObj, writes: bool) -> Result<()> {
        let allocations = Allocation::under(tensor);
        if allocations.is_empty() {
            return Ok(());
        }
        let _in_use = self.state.gpu().map(|gpu| gpu.enter());
        if self.is_capturing()? {
            return Ok(());
        }
        for allocation in &allocations {
            let Some(gpu) = self.state.gpu() else {
                allocation.use_on_host(writes)?;
                continue;
            };
            let conflicts = allocation.conflicts(writes);
            for fence in conflicts.pending().filter(|fence| fence.stream.capture.is_none()) {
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
        let writes = !tensor.is_read_only();
        let Some(gpu) = self.state.gpu() else {
            return use_on_host(tensor, writes).map(|()| tensor.to_owned());
        };
        let is_ordered = Allocation::under(tensor).iter().any(|it| it.is_stream_ordered());
        if !is_ordered && recorder.is_none() {
            return self.order_after_uses(tensor, writes).map(|()| tensor.to_owned());
        }
        let access = if writes { Access::MayWrite } else { Access::Read };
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
