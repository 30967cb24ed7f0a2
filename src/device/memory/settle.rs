//! Settling: waiting for or polling work, and then releasing the blocks and objects that it used.
#![forbid(unsafe_code)]

use crate::device::captures;
use crate::device::device::{Device, snapshot};
use crate::device::hal::{CaptureStatus, Handle, Memory, StreamHandle};
use crate::device::queue::{Fence, Queue, TakenHolds};
use crate::device::track::{Epoch, Eviction, Users};
use crate::error::{Error, Result, try_collect};
use crate::sync::lock;
use crate::trace;
use std::sync::Arc;

/// Why Tenon waits for a whole device.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reason {
    Allocation,
    /// The environment's stream is not checked for a capture, since a host may have left a stale
    /// handle there when it is not allocating.
    Trim,
}

impl Device {
    /// Releases what a stream's work so far has kept, if `is_done` says that this work is done.
    pub(crate) fn settle_stream(
        &self,
        queue: &Queue,
        is_done: impl FnOnce() -> Result<bool>,
    ) -> Result<bool> {
        let (holds, epoch) = (queue.take_holds(), lock(&self.cache).now());
        if !is_done()? {
            return Ok(false);
        }
        lock(&self.cache).hand_over(queue.stream.id, epoch, Users::Nowhere);
        holds.release();
        Ok(true)
    }

    /// Waits for each stream that Tenon knows, which harms no capture.
    pub(super) fn settle_streams(&self) -> Result<()> {
        for queue in self.all_queues()?.iter().filter(|queue| queue.has_dependents()) {
            self.settle_stream(queue, || match queue.fence()? {
                Fence::Idle => Ok(true),
                Fence::After(marker) => marker.wait().map(|()| true),
                Fence::Unknown => Ok(false),
            })?;
        }
        self.poll_retired(usize::MAX);
        Ok(())
    }

    /// Closes a stream. The objects that it holds are released once `end` is done.
    pub(crate) fn retire(&self, queue: &Arc<Queue>, end: Fence) {
        let is_done = matches!(end, Fence::Idle);
        queue.close(end);
        let mut queues = lock(&self.queues);
        queues.open.retain(|other| !Arc::ptr_eq(other, queue));
        if is_done {
            drop(queues);
            self.finish_retired(queue);
        } else {
            queues.retired.push_back(Arc::clone(queue));
        }
    }

    fn finish_retired(&self, queue: &Arc<Queue>) {
        lock(&self.queues).retired.retain(|other| !Arc::ptr_eq(other, queue));
        queue.note_drained();
        lock(&self.cache).hand_over(queue.stream.id, Epoch::END, Users::Nowhere);
        queue.take_holds().release();
    }

    /// Polls retired streams and cleans up those that are done. Stops after `most_busy` busy ones.
    pub(crate) fn poll_retired(&self, mut most_busy: usize) {
        let count = lock(&self.queues).retired.len();
        for _ in 0..count {
            let Some(queue) = self.next_retired() else { return };
            match queue.fence() {
                Ok(Fence::After(end)) if matches!(end.is_done(), Ok(true)) => {
                    self.finish_retired(&queue)
                }
                _ if most_busy > 1 => most_busy -= 1,
                _ => return,
            }
        }
    }

    /// Round robin, so that one slow stream does not hide the others.
    fn next_retired(&self) -> Option<Arc<Queue>> {
        let retired = &mut lock(&self.queues).retired;
        let next = retired.pop_front()?;
        retired.push_back(Arc::clone(&next));
        Some(next)
    }

    /// Waits for the whole device. False, with no wait, if a capture is known to be under way.
    pub(super) fn settle_device(&self, reason: Reason) -> Result<bool> {
        captures::abandon_orphans();
        let Some(no_capture) = self.runtime().begin_device_wait() else { return Ok(false) };
        let used = || self.siblings().iter().filter(|other| other.is_used());
        // On HIP the wait would invalidate the captures of other devices too.
        for device in used() {
            if device.has_host_capture(reason)? {
                return Ok(false);
            }
        }
        let _span = trace::span("wait", || "for the whole device".into());
        let (open, retired) = {
            let queues = lock(&self.queues);
            (snapshot(&queues.open)?, snapshot(&queues.retired)?)
        };
        let holds = try_collect(open.iter().map(|queue| Ok(queue.take_holds())))?;
        let (epoch, has_host_blocks) = {
            let cache = lock(&self.cache);
            (cache.now(), cache.waiting().any(|memory| memory != Memory::Device))
        };
        for other in
            used().filter(|other| has_host_blocks || other.has_access_to(self.id.device_id))
        {
            other.context.run_relaxed(|| other.context.backend().wait_for_device())?;
        }
        // A deleter may begin a capture.
        drop(no_capture);
        lock(&self.cache).settle_all(epoch);
        holds.into_iter().for_each(TakenHolds::release);
        retired.iter().for_each(|queue| self.finish_retired(queue));
        Ok(true)
    }

    /// Whether the host is capturing any stream that Tenon knows of.
    fn has_host_capture(&self, reason: Reason) -> Result<bool> {
        let open = snapshot(&lock(&self.queues).open)?;
        for queue in open {
            if let Some(_pass) = queue.stream.gate.enter()
                && queue.stream.is_captured()?
            {
                return Ok(true);
            }
        }
        StreamHandle::with_environment(self.id, |environment| {
            let environment = environment.capturable().filter(|_| reason == Reason::Allocation);
            for stream in environment.into_iter().chain([Handle::default()]) {
                if self.context.capture_status(stream)? != CaptureStatus::None {
                    return Ok(true);
                }
            }
            Ok(false)
        })
    }

    /// Waits for the device if the blocks that need such a wait have reached the limit.
    pub(crate) fn trim(&self) -> Result<()> {
        let is_full = lock(&self.cache).is_full(&[Users::Escaped, Users::Anywhere]);
        if is_full && self.settle_device(Reason::Trim)? {
            self.evict(Eviction::Excess)?;
        }
        Ok(())
    }

    /// Waits until no block has pending work. The first wait may drop tensors, so it may take two.
    pub(super) fn settle_everything(&self, reason: Reason) -> Result<bool> {
        let is_waiting = || lock(&self.cache).waiting().next().is_some();
        Ok(self.settle_device(reason)? && (!is_waiting() || self.settle_device(reason)?))
    }

    /// Waits for the device, and frees all its idle memory.
    pub(crate) fn release_cache(&self) -> Result<()> {
        if self.has_host_memory() || !self.is_used() {
            return Ok(());
        }
        if !self.settle_everything(Reason::Trim)? {
            return Err(Error::runtime("cannot release a device's cache during a capture"));
        }
        self.free_all()
    }

    pub(crate) fn set_cache_limit(&self, bytes: i64) -> Result<()> {
        let bytes = usize::try_from(bytes)
            .map_err(|_| Error::value(format!("a cache limit of {bytes} bytes is negative")))?;
        if self.has_host_memory() {
            return Ok(());
        }
        lock(&self.cache).set_limit(bytes);
        if self.runtime().is_capturing() { Ok(()) } else { self.evict(Eviction::Excess) }
    }
}
