//! Routes a copy or a fill: directly by the driver, or through a bounce buffer on the host.
//!
//! The unsafe functions here share one contract. The views are of valid memory, which lasts until
//! the stream has passed the work. A source and a target have one shape and dtype and are disjoint,
//! and a target is writable.

use super::access::Access;
use super::allocation::use_view_on_host;
use super::device::Device;
use super::hal::{CopyPath, CopyPolicy, Fill, Memory, Side, Transfer};
use super::layout::{Plan, Tail, View, copy_on_host};
use super::native::NativeStream;
use super::registry::Registration;
use super::resource::Owned;
use crate::error::{Error, Result};

fn unrecordable(why: &str) -> Error {
    Error::value(format!("a capture cannot record {why}"))
}

/// A native stream, as the carrier of copies and fills.
#[derive(Clone, Copy)]
pub(super) struct Router<'a> {
    pub(super) device: &'static Device,
    pub(super) stream: NativeStream<'a>,
}

impl Router<'_> {
    /// # Safety
    /// See the module's contract.
    pub(super) unsafe fn fill_view(&self, target: &View, element: &[u8]) -> Result<()> {
        let plan = Plan::new(target, target);
        let is_captured = self.stream.is_captured()?;
        let fill = |router: &Router, path| {
            let NativeStream { context, handle } = router.stream;
            // SAFETY: the target is as this function requires, and the path is its own.
            let fill = unsafe { Fill::new(&plan, element, path, handle) };
            context.run(|| context.backend().fill(fill))
        };
        if let Some(path) = self.path(target, target, is_captured)? {
            return fill(self, path);
        }
        if is_captured {
            return Err(unrecordable("a fill of another device's tensor"));
        }
        self.stream.finish()?;
        let Some(gpu) = Device::accelerator_at(target.device)? else {
            use_view_on_host(target, Access::Write)?;
            let stream = NativeStream::default_of(Device::host().context);
            let host = Router { device: Device::host(), stream };
            return fill(&host, host.local_path(target, target));
        };
        self.blocking_on(gpu, |router| {
            router.refuse_if_breaks_capture()?;
            fill(router, router.local_path(target, target))
        })
    }

    /// # Safety
    /// See the module's contract.
    pub(super) unsafe fn copy_views(&self, from: &View, to: &View) -> Result<()> {
        let (from, from_tail) = from.split_tail();
        let (to, to_tail) = to.split_tail();
        // SAFETY: these are parts of the two views, which are as the module's contract requires.
        unsafe {
            if let (Some(from_tail), Some(to_tail)) = (from_tail, to_tail) {
                self.copy_tail(&from_tail, &to_tail)?;
            }
            if to.is_empty() { Ok(()) } else { self.copy_whole_bytes(&from, &to) }
        }
    }

    /// No driver writes a part of a byte, so the host merges the last one.
    ///
    /// # Safety
    /// See the module's contract.
    unsafe fn copy_tail(&self, from: &Tail, to: &Tail) -> Result<()> {
        if self.stream.is_captured()? {
            return Err(unrecordable("a copy that ends inside a byte"));
        }
        self.stream.finish()?;
        let mut source = [0];
        let mut target = [0];
        // SAFETY: the tails are valid memory, and `bounce` is done with each byte when it returns.
        unsafe {
            self.bounce(&from.byte, &View::of_bytes_mut(&mut source))?;
            self.bounce(&to.byte, &View::of_bytes_mut(&mut target))?;
            let merged = [to.merge(source[0], target[0])];
            self.bounce(&View::of_bytes(&merged), &to.byte)
        }
    }

    /// # Safety
    /// See the module's contract.
    unsafe fn copy_whole_bytes(&self, from: &View, to: &View) -> Result<()> {
        let is_captured = self.stream.is_captured()?;
        if let Some(path) = self.path(from, to, is_captured)? {
            let policy =
                if is_captured { CopyPolicy::UnlessByElement } else { CopyPolicy::IfEfficient };
            // SAFETY: the views are as the module's contract requires, and the path is theirs.
            let is_queued = unsafe { self.try_copy(from, to, path, policy) }?;
            if is_queued {
                return Ok(());
            }
        }
        if is_captured {
            return Err(unrecordable("a copy that would bounce through the host"));
        }
        self.stream.finish()?;
        let target_gpu = Device::accelerator_at(to.device)?;
        let source_gpu = Device::accelerator_at(from.device)?;
        let is_ours = |gpu: Option<&Device>| gpu.is_some_and(|gpu| gpu.id == self.device.id);
        // SAFETY: the views are as the module's contract requires, and both ways wait.
        unsafe {
            match target_gpu.or(source_gpu) {
                // A stream of that GPU may be able to do it directly.
                Some(gpu) if !is_ours(source_gpu) && !is_ours(target_gpu) => {
                    self.blocking_on(gpu, |router| router.copy_whole_bytes(from, to))
                }
                _ => self.bounce(from, to),
            }
        }
    }

    /// Copies through host buffers, and waits. The host does any reordering, so each device only
    /// copies to or from a buffer that has its own view's order of axes.
    ///
    /// # Safety
    /// See the module's contract.
    unsafe fn bounce(&self, from: &View, to: &View) -> Result<()> {
        let mut downloaded = Vec::new();
        let mut to_upload = Vec::new();
        // SAFETY: a mirror is new host memory of its view's shape, and each copy is waited for.
        unsafe {
            let source = match Device::accelerator_at(from.device)? {
                Some(gpu) => {
                    let mirror = from.mirror(&mut downloaded)?;
                    self.blocking_on(gpu, |router| router.copy_directly(from, &mirror))?;
                    mirror
                }
                None => {
                    use_view_on_host(from, Access::Read)?;
                    from.clone()
                }
            };
            match Device::accelerator_at(to.device)? {
                Some(gpu) => {
                    let mirror = to.mirror(&mut to_upload)?;
                    copy_on_host(&source, &mirror);
                    self.blocking_on(gpu, |router| router.copy_directly(&mirror, to))
                }
                None => {
                    use_view_on_host(to, Access::Write)?;
                    copy_on_host(&source, to);
                    Ok(())
                }
            }
        }
    }

    /// Queues work on `device` and waits. It uses this stream if it can, and else a temporary one.
    fn blocking_on(
        &self,
        device: &'static Device,
        queue: impl FnOnce(&Router) -> Result<()>,
    ) -> Result<()> {
        let temporary;
        let mut router = *self;
        if device.id != self.device.id {
            temporary = Owned::create(&device.context, |backend| backend.create_stream(0))?;
            let stream = NativeStream { context: device.context, handle: temporary.handle() };
            router = Router { device, stream };
        }
        let queued = queue(&router);
        let finished = router.stream.finish();
        queued.and(finished)
    }

    /// Queues a copy of whole bytes, with no bounce buffer. Each view is on the host or on this
    /// stream's device, and no axis is reversed between them.
    ///
    /// # Safety
    /// See the module's contract.
    pub(super) unsafe fn copy_directly(&self, from: &View, to: &View) -> Result<()> {
        if to.is_empty() {
            return Ok(());
        }
        self.refuse_if_breaks_capture()?;
        let path = self.local_path(from, to);
        // SAFETY: the views are as the module's contract requires, and the path is theirs.
        let is_queued = unsafe { self.try_copy(from, to, path, CopyPolicy::Always) }?;
        if is_queued { Ok(()) } else { Err(Error::internal("the driver declined a plain copy")) }
    }

    /// False if the back end declines.
    ///
    /// # Safety
    /// See the module's contract; `path` is the views' own.
    unsafe fn try_copy(
        &self,
        from: &View,
        to: &View,
        path: CopyPath,
        policy: CopyPolicy,
    ) -> Result<bool> {
        let NativeStream { context, handle } = self.stream;
        let plan = Plan::new(from, to);
        // SAFETY: the views and the path are as this function requires.
        let transfer = unsafe { Transfer::new(&plan, path, handle) };
        context.run(|| context.backend().copy(transfer, policy))
    }

    /// The path between views that are each on the host or on this stream's device.
    fn local_path(&self, from: &View, to: &View) -> CopyPath {
        let from = self.side(from).unwrap_or(Side::Host);
        let to = self.side(to).unwrap_or(Side::Host);
        CopyPath { from, to, device: self.device.id.device_id, is_captured: false }
    }

    /// Where a view is, as this stream's driver sees it. `None` for another back end's device.
    fn side(&self, view: &View) -> Option<Side> {
        let (backend, memory) = Registration::of_memory(view.device.device_type)?;
        match (memory, backend.has(self.device)) {
            _ if backend.family.capabilities.is_cpu => Some(Side::Host),
            (Memory::Device, is_own) => is_own.then_some(Side::Device(view.device.device_id)),
            (Memory::Managed, true) => Some(Side::Managed),
            _ => Some(Side::Host),
        }
    }

    /// The path for a direct copy on this stream. `None` if its driver cannot reach both views.
    fn path(&self, from: &View, to: &View, is_captured: bool) -> Result<Option<CopyPath>> {
        let device = self.device;
        let (Some(source), Some(target)) = (self.side(from), self.side(to)) else {
            return Ok(None);
        };
        let sides = [source, target];
        let own = Side::Device(device.id.device_id);
        let is_reached = match sides {
            _ if sides.contains(&own) => true,
            [Side::Device(_), _] | [_, Side::Device(_)] => false,
            [Side::Host, Side::Host] => device.is_cpu() || is_captured,
            _ => true,
        };
        if !is_reached {
            return Ok(None);
        }
        self.refuse_if_breaks_capture()?;
        for (side, view) in [(source, from), (target, to)] {
            if is_captured && side == Side::Host && !self.is_pinned(view)? {
                return Err(unrecordable("work on pageable host memory; use pinned memory"));
            }
        }
        Ok(Some(CopyPath { is_captured, ..self.local_path(from, to) }))
    }

    /// Asks the driver, since frameworks call their pinned tensors `kDLCPU` too.
    pub(super) fn is_pinned(&self, view: &View) -> Result<bool> {
        let context = &self.stream.context;
        let [low, high] = view.bounds();
        let is_pinned = |address: i128| context.backend().is_pinned(address as usize);
        context.run(|| Ok(is_pinned(low)? && is_pinned(high)?))
    }

    fn refuse_if_breaks_capture(&self) -> Result<()> {
        if self.stream.would_break_capture() {
            return Err(Error::runtime(
                "a copy or a fill on the default stream would break the capture that is under way",
            ));
        }
        Ok(())
    }
}
