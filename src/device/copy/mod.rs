//! Copies and fills on a stream: what is refused, and which way the bytes go.

mod overlap;
mod plan;
mod view;

pub(super) use plan::{Plan, Step, walk};
pub(super) use view::View;

use super::backend::{Insist, Memory, Route, Side};
use super::runtime::Runtime;
use super::stream::Mode;
use super::{Device, Stream, cpu};
use crate::dtype;
use crate::error::{Error, Lossy, Result};
use crate::tensor::TensorObj;

/// Both are on the host, have one shape and dtype, and do not overlap.
pub(super) fn on_host(from: &View, to: &View) {
    if !to.is_empty() {
        // SAFETY: a view's memory is valid while it lives.
        unsafe { cpu::copy(&Plan::new(from, to)) }
    }
}

fn describe(tensor: &TensorObj) -> Result<String> {
    let dtype = dtype::name(tensor.dtype)?;
    Ok(format!("{}{:?}", Lossy(dtype.as_str().unwrap_or_default()), tensor.layout()?.shape))
}

fn writable(tensor: &TensorObj) -> Result<View<'_>> {
    let view = View::of(tensor.layout()?)?;
    if tensor.is_read_only() {
        return Err(Error::value("the target tensor is read-only"));
    }
    if view.overlaps_itself() {
        return Err(Error::value("the target tensor's elements overlap each other"));
    }
    Ok(view)
}

fn unrecordable(why: &str) -> Error {
    Error::value(format!("a capture cannot record {why}"))
}

impl Stream {
    pub(crate) fn copy(&self, from: &TensorObj, to: &TensorObj) -> Result<()> {
        let layout = from.layout()?;
        if layout.shape != to.layout()?.shape || from.dtype != to.dtype {
            let (from, to) = (describe(from)?, describe(to)?);
            return Err(Error::value(format!(
                "cannot copy {from} to {to}: shape or dtype mismatch"
            )));
        }
        let (source, target, mode) = (View::of(layout)?, writable(to)?, self.admit()?);
        if target.is_empty() {
            return Ok(());
        }
        let [source_gpu, target_gpu] =
            [source.gpu()?, target.gpu()?].map(|gpu| gpu.map(|gpu| gpu.id));
        if source_gpu == target_gpu && source.overlaps(&target) {
            return Err(Error::value("cannot copy between tensors that overlap"));
        }
        if mode == Mode::Recording {
            let (from, to) = (from.to_owned(), to.to_owned());
            self.add_step(Box::new(move |stream| stream.copy(&from, &to)));
            return Ok(());
        }
        let result = self.transfer(&source, &target);
        self.keep([from.as_object(), to.as_object()], result)
    }

    /// Gives every element the bytes of `element`.
    pub(crate) fn fill(&self, tensor: &TensorObj, element: &[u8]) -> Result<()> {
        let (target, mode) = (writable(tensor)?, self.admit()?);
        if tensor.layout()?.element_bytes() != Some(element.len()) {
            let (tensor, size) = (describe(tensor)?, element.len());
            return Err(Error::value(format!("cannot fill {tensor} with a value of {size} bytes")));
        }
        if target.is_empty() {
            return Ok(());
        }
        target.gpu()?;
        // The caller's value may be a part of the tensor.
        let element = smallvec::SmallVec::<[u8; 16]>::from_slice(element);
        if mode == Mode::Recording {
            let tensor = tensor.to_owned();
            self.add_step(Box::new(move |stream| stream.fill(&tensor, &element)));
            return Ok(());
        }
        let result = self.fill_view(&target, &element);
        self.keep([tensor.as_object()], result)
    }

    fn fill_view(&self, target: &View, element: &[u8]) -> Result<()> {
        let (plan, is_captured) = (Plan::new(target, target), self.is_captured()?);
        let fill = |stream: &Self, route| {
            let device = stream.device();
            // SAFETY: the route is the view's, whose tensor is kept until the stream has passed.
            device.run(|| unsafe { device.backend.fill(&plan, element, route, stream.handle()) })
        };
        if let Some(route) = self.route(target, target, is_captured)? {
            return fill(self, route);
        }
        if is_captured {
            return Err(unrecordable("a fill of another device's tensor"));
        }
        self.finish()?;
        self.blocking_on(target.gpu()?.unwrap_or(Device::host()), |stream| {
            fill(stream, stream.local_route(target, target))
        })
    }

    fn transfer(&self, from: &View, to: &View) -> Result<()> {
        let is_captured = self.is_captured()?;
        let insist = if is_captured { Insist::UnlessByElement } else { Insist::IfEfficient };
        if let Some(route) = self.route(from, to, is_captured)?
            && self.try_copy(from, to, route, insist)?
        {
            return Ok(());
        }
        if is_captured {
            return Err(unrecordable("a copy that would bounce through the host"));
        }
        self.finish()?;
        let gpus = [to.gpu()?, from.gpu()?];
        match gpus.iter().flatten().next() {
            Some(gpu) if gpus.iter().flatten().all(|gpu| gpu.id != self.device().id) => {
                self.blocking_on(gpu, |stream| stream.transfer(from, to))
            }
            _ => self.bounce(from, to),
        }
    }

    /// Copies through the host, and waits. Each GPU sees only a copy in its own view's order.
    fn bounce(&self, from: &View, to: &View) -> Result<()> {
        let (mut downloaded, mut to_upload) = (Vec::new(), Vec::new());
        let mut source = from.clone();
        if let Some(gpu) = from.gpu()? {
            source = from.mirror(&mut downloaded)?;
            self.blocking_on(gpu, |stream| stream.copy_in_order(from, &source))?;
        }
        let Some(gpu) = to.gpu()? else {
            on_host(&source, to);
            return Ok(());
        };
        let mirror = to.mirror(&mut to_upload)?;
        on_host(&source, &mirror);
        self.blocking_on(gpu, |stream| stream.copy_in_order(&mirror, to))
    }

    /// Queues work on `device`, on a stream of its own unless this one is there, and waits.
    fn blocking_on(
        &self,
        device: &'static Device,
        queue: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<()> {
        let other = (device.id != self.device().id).then(|| Self::create(device)).transpose()?;
        let stream = other.as_ref().map_or(self, |other| other);
        let queued = queue(stream);
        queued.and(stream.finish())
    }

    /// Queues a copy between the host and this stream's device, with no axis reversed between the
    /// two views. The caller keeps both until the stream has passed it.
    pub(super) fn copy_in_order(&self, from: &View, to: &View) -> Result<()> {
        if to.is_empty() {
            return Ok(());
        }
        self.spare_other_captures()?;
        self.try_copy(from, to, self.local_route(from, to), Insist::Always).map(drop)
    }

    fn try_copy(&self, from: &View, to: &View, route: Route, insist: Insist) -> Result<bool> {
        let (device, plan) = (self.device(), Plan::new(from, to));
        // SAFETY: the route is the views', which were checked for overlap and which callers keep.
        device.run(|| unsafe { device.backend.copy(&plan, route, insist, self.handle()) })
    }

    /// The route between views that are each on the host or on this stream's device.
    fn local_route(&self, from: &View, to: &View) -> Route {
        let [from, to] = [from, to].map(|view| self.side(view).unwrap_or(Side::Host));
        Route { from, to, device: self.device().id.device_id, is_captured: false }
    }

    /// `None` for another back end's GPU.
    fn side(&self, view: &View) -> Option<Side> {
        let (runtime, memory) = Runtime::of_memory(view.device.device_type)?;
        match (memory, std::ptr::eq(runtime, self.device().runtime)) {
            _ if runtime.family.is_inline => Some(Side::Host),
            (Memory::Device, is_own) => is_own.then_some(Side::Device(view.device.device_id)),
            (Memory::Managed, true) => Some(Side::Managed),
            _ => Some(Side::Host),
        }
    }

    /// How this stream's own back end would go from one view to the other, if it can in order.
    fn route(&self, from: &View, to: &View, is_captured: bool) -> Result<Option<Route>> {
        let device = self.device();
        let (Some(source), Some(target)) = (self.side(from), self.side(to)) else {
            return Ok(None);
        };
        let (sides, own) = ([source, target], Side::Device(device.id.device_id));
        let is_reached = match sides {
            _ if sides.contains(&own) => true,
            [Side::Device(_), _] | [_, Side::Device(_)] => false,
            [Side::Host, Side::Host] => device.is_inline || is_captured,
            _ => true,
        };
        if !is_reached {
            return Ok(None);
        }
        self.spare_other_captures()?;
        for (side, view) in [(source, from), (target, to)] {
            if is_captured && side == Side::Host && !self.is_pinned(view)? {
                return Err(unrecordable("work on pageable host memory; use pinned memory"));
            }
        }
        Ok(Some(Route { is_captured, ..self.local_route(from, to) }))
    }

    /// Asks the driver, since frameworks call their pinned tensors `kDLCPU` too.
    fn is_pinned(&self, view: &View) -> Result<bool> {
        let (backend, [low, high]) = (self.device().backend, view.bounds());
        self.device()
            .run(|| Ok(backend.is_pinned(low as usize)? && backend.is_pinned(high as usize)?))
    }

    fn spare_other_captures(&self) -> Result<()> {
        let Device { backend, runtime, .. } = self.device();
        if backend.breaks_captures(self.handle()) && runtime.captures().open > 0 {
            return Err(Error::runtime(
                "a copy or a fill on the default stream would break the capture that is under way",
            ));
        }
        Ok(())
    }
}
