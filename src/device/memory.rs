//! When a device's memory is reused, waited for, allocated and freed.
//!
//! Dropping a tensor only hands its block to the allocator. The driver is called later, from here.
#![forbid(unsafe_code)]

use super::allocator::{Pool, Request};
use super::capture;
use super::device::Device;
use super::gpu_stream::Fences;
use super::hal::{Allocated, Memory};
use super::native::{NativeEvent, NativeStream};
use super::registry::Named;
use crate::error::{Error, Lossy, Result, try_collect};
use crate::trace;
use std::ops::Range;

/// An allocation polls released streams until this many have proved busy.
pub(super) const BUSY_POLLS: usize = 2;

/// Why Tenon waits for a whole device.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reason {
    Allocation,
    /// The environment's stream is not checked for a capture, since a host may have left a stale
    /// handle there when it is not allocating.
    Trim,
}

/// A block, or else the driver's error that it has no memory left.
type Attempt = Result<Range<usize>>;

/// Allocating.
impl Device {
    /// Tries each source in turn, from the cheapest to the one that disturbs most.
    pub(super) fn obtain(&self, request: Request) -> Result<Range<usize>> {
        if let Some(block) = self.allocator.lock().take(request, &Fences::default(), false)? {
            return Ok(block);
        }
        if let Some(block) = self.reclaim(request)? {
            return Ok(block);
        }
        // A segment that cannot be freed is no reason to refuse this block.
        let _ = self.free_excess();
        if let Ok(block) = self.grow(request)? {
            return Ok(block);
        }
        self.obtain_when_full(request)
    }

    /// Looks among the dropped blocks whose work may have finished since.
    fn reclaim(&self, request: Request) -> Result<Option<Range<usize>>> {
        self.poll_released_streams(BUSY_POLLS);
        let has_many_escaped = self.allocator.lock().needs_device_wait(false);
        if has_many_escaped {
            self.wait_for_device(Reason::Allocation)?;
        }
        let mut allocator = self.allocator.lock();
        let has_many_waiting = allocator.needs_stream_wait(request.pool);
        let deferred = allocator.deferred_work();
        let fences = if allocator.has_excess() {
            allocator.pending_work()
        } else {
            allocator.fences_in_the_way(request)
        };
        drop(allocator);
        fences.pending().for_each(|fence| _ = fence.poll());
        // A producer that runs ahead of its consumer would otherwise take all the memory.
        match request.stream {
            Some(stream) if has_many_waiting => {
                for fence in deferred.pending().filter(|it| it.stream.capture == stream.capture) {
                    stream.order_after(fence)?;
                }
            }
            None if has_many_waiting => wait_for_all(&deferred)?,
            _ => {}
        }
        self.take_again(request, false)
    }

    fn take_again(&self, request: Request, is_full: bool) -> Result<Option<Range<usize>>> {
        let waited = request.stream.map(|stream| stream.waited()).unwrap_or_default();
        let mut allocator = self.allocator.lock();
        allocator.retry_deferred(request.stream.map(|stream| (stream, &waited)))?;
        allocator.take(request, &waited, is_full)
    }

    /// Asks the driver for a segment of the best size, or else for just the block.
    fn grow(&self, request: Request) -> Result<Attempt> {
        let best = self.allocator.lock().segment_bytes(request);
        match self.add_segment(request, best)? {
            Err(_) if best > request.bytes => self.add_segment(request, request.bytes),
            attempt => Ok(attempt),
        }
    }

    fn add_segment(&self, request: Request, bytes: usize) -> Result<Attempt> {
        let mut block = None;
        let result = self.context.run_relaxed(|| {
            let address = match self.context.backend().allocate(request.pool.memory(), bytes)? {
                Allocated::At(address) => address,
                Allocated::OutOfMemory(error) => return Ok(Err(error)),
            };
            let mut allocator = self.allocator.lock();
            let taken = allocator.add_segment(request, address, bytes)?;
            block = Some(taken.clone());
            Ok(Ok(taken))
        });
        // Only leaving the context failed.
        if let Some(range) = block.filter(|_| result.is_err()) {
            self.allocator.lock().give_back_unused(range);
        }
        result
    }

    #[cold]
    fn obtain_when_full(&self, request: Request) -> Result<Range<usize>> {
        let retry = || match self.take_again(request, true)? {
            Some(block) => Ok(Ok(block)),
            None => self.free_segments(true).and_then(|()| self.grow(request)),
        };
        // Unlike a wait for the device, this breaks no capture.
        let is_all_done = self.wait_for_streams()?;
        let mut attempt = retry()?;
        let is_device_in_the_way = !is_all_done || self.has_blocks_waiting_for_device();
        if attempt.is_err() && is_device_in_the_way {
            if !self.wait_for_everything(Reason::Allocation)? {
                let note = "; the memory of dropped tensors cannot be reused until a capture ends, \
                            unless it came from TenonStreamEmpty";
                return attempt.map_err(|error| self.out_of_memory(request, &error, note));
            }
            attempt = retry()?;
        }
        attempt.map_err(|error| self.out_of_memory(request, &error, ""))
    }

    fn out_of_memory(&self, request: Request, cause: &Error, note: &str) -> Error {
        let device = Named(self.id);
        let bytes = request.bytes;
        let cause = Lossy(cause.message());
        if self.is_cpu() || request.pool == Pool::Plain(Memory::Pinned) {
            return Error::no_memory(format_args!("{bytes} bytes on the host: {cause}{note}"));
        }
        let (used, cached) = self.allocator.lock().used_and_cached();
        let free = self.context.run_relaxed(|| self.context.backend().free_memory());
        let free = free.map(|free| format!(", and {free} are free")).unwrap_or_default();
        Error::new(
            "MemoryError",
            format!(
                "{device} is out of memory: {bytes} bytes were asked for, Tenon has {used} in use \
                 and {cached} cached{free}; {cause}{note}"
            ),
        )
    }
}

/// Waiting.
impl Device {
    /// Waits for each stream that Tenon knows. False if the host's capture hides one's work.
    fn wait_for_streams(&self) -> Result<bool> {
        let mut is_all_done = true;
        for stream in self.all_streams()?.iter().filter(|stream| stream.has_dependents()) {
            is_all_done &= stream.now().wait()?;
            stream.release_completed();
            self.forget_if_finished(stream);
        }
        let mut allocator = self.allocator.lock();
        allocator.retry_deferred(None)?;
        let fences = allocator.pending_work();
        drop(allocator);
        wait_for_all(&fences)?;
        Ok(is_all_done)
    }

    /// Waits for the whole device. False, with no wait, if a capture is known to be under way.
    fn wait_for_device(&self, reason: Reason) -> Result<bool> {
        capture::abandon_orphans();
        let Some(no_capture) = self.runtime().begin_device_wait() else { return Ok(false) };
        let used = || self.siblings().iter().filter(|other| other.is_used());
        // On HIP the wait would invalidate the captures of other devices too.
        for device in used() {
            if device.has_host_capture(reason)? {
                return Ok(false);
            }
        }
        let _span = trace::span("wait", || "for the whole device".into());
        let allocator = self.allocator.lock();
        let covered = allocator.before_device_wait();
        let has_host_blocks = allocator.waiting_for_device().any(|it| it != Memory::Device);
        drop(allocator);
        let waited = used().filter(|it| has_host_blocks || it.has_access_to(self.id.device_id));
        let mut ends = Vec::new();
        for device in waited {
            let streams = device.all_streams()?;
            ends.push((device, try_collect(streams.iter().map(|it| Ok(it.close_batch())))?));
            device.context.run_relaxed(|| device.context.backend().wait_for_device())?;
        }
        // A deleter may begin a capture.
        drop(no_capture);
        for (device, ends) in ends {
            for end in ends {
                end.complete();
                end.stream.release_completed();
                device.forget_if_finished(&end.stream);
            }
        }
        self.allocator.lock().after_device_wait(covered)?;
        Ok(true)
    }

    /// Whether the host is capturing any stream that Tenon knows of.
    fn has_host_capture(&self, reason: Reason) -> Result<bool> {
        for stream in self.all_streams()? {
            if stream.is_in_host_capture()? {
                return Ok(true);
            }
        }
        let is_environment_captured = |stream: NativeStream| {
            Ok::<_, Error>(!stream.handle.is_default() && stream.is_captured()?)
        };
        if reason == Reason::Allocation && self.with_environment_stream(is_environment_captured)? {
            return Ok(true);
        }
        NativeStream::default_of(self.context).is_captured()
    }

    fn has_blocks_waiting_for_device(&self) -> bool {
        self.allocator.lock().waiting_for_device().next().is_some()
    }

    /// Waits until no block has pending work. The first wait may drop tensors, so it may take two.
    fn wait_for_everything(&self, reason: Reason) -> Result<bool> {
        let has_dropped_more = || {
            let mut allocator = self.allocator.lock();
            allocator.retry_deferred(None).map(|()| allocator.has_pending_work())
        };
        if !self.wait_for_device(reason)? || has_dropped_more()? && !self.wait_for_device(reason)? {
            return Ok(false);
        }
        // What is left waits for other devices' streams.
        let fences = self.allocator.lock().pending_work();
        wait_for_all(&fences)?;
        self.allocator.lock().retry_deferred(None)?;
        Ok(true)
    }
}

fn wait_for_all(fences: &Fences) -> Result<()> {
    fences.pending().try_for_each(|fence| fence.wait().map(drop))
}

/// Giving memory back.
impl Device {
    /// Waits for the device, if the blocks that need such a wait have reached the limit.
    fn trim_plain(&self, reason: Reason) -> Result<()> {
        let is_full = self.allocator.lock().needs_device_wait(true);
        if is_full && self.wait_for_device(reason)? {
            self.free_excess()?;
        }
        Ok(())
    }

    /// Called before each plain allocation, since waiting blocks could otherwise grow without bound
    /// while others are reused.
    pub(super) fn trim_before_allocating(&self) -> Result<()> {
        self.trim_plain(Reason::Allocation)
    }

    /// Applies the limit, at a moment when the caller is waiting anyway.
    pub(super) fn trim(&self) -> Result<()> {
        self.trim_plain(Reason::Trim)?;
        self.free_excess()
    }

    /// Freeing may wait for the device, so nothing is freed while a capture is open.
    fn free_excess(&self) -> Result<()> {
        let has_excess = self.allocator.lock().has_excess();
        if !has_excess || self.runtime().is_capturing() || self.has_host_capture(Reason::Trim)? {
            return Ok(());
        }
        self.free_segments(false)
    }

    /// Waits for the device, and frees all its idle memory.
    pub(crate) fn release_cache(&self) -> Result<()> {
        if self.is_cpu() || !self.is_used() {
            return Ok(());
        }
        if !self.wait_for_everything(Reason::Trim)? {
            return Err(Error::runtime("cannot release a device's cache during a capture"));
        }
        NativeEvent::destroy_spares(&self.context);
        self.free_segments(true)
    }

    pub(crate) fn set_cache_limit(&self, bytes: i64) -> Result<()> {
        let bytes = usize::try_from(bytes)
            .map_err(|_| Error::value(format!("a cache limit of {bytes} bytes is negative")))?;
        if self.is_cpu() {
            return Ok(());
        }
        self.allocator.lock().set_limit(bytes);
        self.free_excess()
    }
}
