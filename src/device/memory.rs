//! When a device's memory is reused, waited for, allocated and freed.
//!
//! Dropping a tensor only hands its block to the allocator. The driver is called later, from here.
#![forbid(unsafe_code)]

use super::allocator::{Evict, Pool, Request, Usage};
use super::capture;
use super::device::Device;
use super::gpu_stream::{Fence, Fences};
use super::hal::{Allocated, Memory};
use super::native::{NativeEvent, NativeStream};
use super::registry::DeviceName;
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

/// What came of asking the driver for memory.
enum Attempt {
    Block(Range<usize>),
    /// It has the driver's own error.
    OutOfMemory(Error),
}

/// Allocating.
impl Device {
    /// Tries each source in turn, from the cheapest to the one that disturbs most.
    pub(super) fn obtain(&self, request: Request) -> Result<Range<usize>> {
        if let Some(block) = self.allocator.lock().take(request, &Fences::default())? {
            return Ok(block);
        }
        self.reclaim(request)?;
        if let Some(block) = self.take_again(request)? {
            return Ok(block);
        }
        // A segment that cannot be freed is no reason to refuse this block.
        let _ = self.free_excess();
        if let Attempt::Block(block) = self.grow(request)? {
            return Ok(block);
        }
        self.obtain_when_full(Request { is_device_full: true, ..request })
    }

    /// Finds out which dropped blocks have finished their work. It waits only past the limit.
    fn reclaim(&self, request: Request) -> Result<()> {
        self.poll_released_streams(BUSY_POLLS);
        let has_many_exports = self.allocator.lock().needs_device_wait_for_exports();
        if has_many_exports {
            self.wait_for_device(Reason::Allocation)?;
        }
        let mut allocator = self.allocator.lock();
        let has_many_waiting = allocator.needs_stream_wait(request.pool);
        let deferred = allocator.deferred_work();
        let to_poll = if allocator.has_excess() {
            allocator.pending_work()
        } else {
            allocator.work_in_the_way(request)
        };
        drop(allocator);
        for fence in to_poll.pending() {
            fence.poll();
        }
        if !has_many_waiting {
            return Ok(());
        }
        // A producer that runs ahead of its consumer would otherwise take all the memory.
        let Some(stream) = request.stream else { return deferred.wait() };
        for fence in deferred.pending().filter(|fence| fence.stream.capture == stream.capture) {
            stream.order_after(fence)?;
        }
        Ok(())
    }

    /// Asks the allocator again, with all that is now known of the streams' work.
    fn take_again(&self, request: Request) -> Result<Option<Range<usize>>> {
        let waited = request.stream.map(|stream| stream.waited()).unwrap_or_default();
        let mut allocator = self.allocator.lock();
        if let Some(stream) = request.stream {
            allocator.note_order(stream, &waited)?;
        }
        allocator.retry_deferred()?;
        allocator.take(request, &waited)
    }

    /// Asks the driver for a segment of the best size, or else for just the block.
    fn grow(&self, request: Request) -> Result<Attempt> {
        let best = self.allocator.lock().segment_bytes(request);
        match self.add_segment(request, best)? {
            Attempt::OutOfMemory(_) if best > request.bytes => {
                self.add_segment(request, request.bytes)
            }
            attempt => Ok(attempt),
        }
    }

    fn add_segment(&self, request: Request, bytes: usize) -> Result<Attempt> {
        let mut taken = None;
        let result = self.context.run_relaxed(|| {
            let address = match self.context.backend().allocate(request.pool.memory(), bytes)? {
                Allocated::At(address) => address,
                Allocated::OutOfMemory(error) => return Ok(Attempt::OutOfMemory(error)),
            };
            let block = self.allocator.lock().add_segment(request, address..address + bytes)?;
            taken = Some(block.clone());
            Ok(Attempt::Block(block))
        });
        // Leaving the context may fail after the block has been taken.
        if result.is_err()
            && let Some(block) = taken
        {
            self.allocator.lock().give_back_unused(block);
        }
        result
    }

    /// Waits for the streams, and then for the whole device, to get the memory of dropped tensors.
    #[cold]
    fn obtain_when_full(&self, request: Request) -> Result<Range<usize>> {
        // Unlike a wait for the device, this breaks no capture.
        let is_all_done = self.wait_for_streams()?;
        let cause = match self.take_or_free_and_grow(request)? {
            Attempt::Block(block) => return Ok(block),
            Attempt::OutOfMemory(cause) => cause,
        };
        if is_all_done && !self.has_blocks_waiting_for_device() {
            return Err(self.out_of_memory(request, &cause, ""));
        }
        let has_waited = self.wait_for_everything(Reason::Allocation)?;
        if !has_waited {
            let note = "; the memory of dropped tensors cannot be reused until a capture ends, \
                        unless it came from TenonStreamEmpty: call TenonDeviceReleaseCache first";
            return Err(self.out_of_memory(request, &cause, note));
        }
        match self.take_or_free_and_grow(request)? {
            Attempt::Block(block) => Ok(block),
            Attempt::OutOfMemory(cause) => Err(self.out_of_memory(request, &cause, "")),
        }
    }

    fn take_or_free_and_grow(&self, request: Request) -> Result<Attempt> {
        if let Some(block) = self.take_again(request)? {
            return Ok(Attempt::Block(block));
        }
        self.free_segments(Evict::All)?;
        self.grow(request)
    }

    fn out_of_memory(&self, request: Request, cause: &Error, note: &str) -> Error {
        let device = DeviceName(self.id);
        let bytes = request.bytes;
        let cause = Lossy(cause.message());
        if self.is_cpu() || request.pool == Pool::Plain(Memory::Pinned) {
            return Error::no_memory(format_args!("{bytes} bytes on the host: {cause}{note}"));
        }
        let Usage { used, cached } = self.allocator.lock().usage();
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
        allocator.retry_deferred()?;
        let fences = allocator.pending_work();
        drop(allocator);
        fences.wait()?;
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
        let has_host_blocks = allocator.waiting_for_device().any(|memory| memory != Memory::Device);
        drop(allocator);
        // Any device may use pinned or managed memory, and a peer may use this device's own.
        let may_use_blocks =
            |other: &&Self| has_host_blocks || other.has_access_to(self.id.device_id);
        let mut waited = Vec::new();
        for device in used().filter(may_use_blocks) {
            let ends =
                try_collect(device.all_streams()?.iter().map(|stream| Ok(stream.close_batch())))?;
            device.context.run_relaxed(|| device.context.backend().wait_for_device())?;
            waited.push((device, ends));
        }
        // A deleter may begin a capture.
        drop(no_capture);
        for (device, ends) in waited {
            for Fence { stream, batch } in ends {
                stream.finish_batch(batch);
                device.forget_if_finished(&stream);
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
    /// False if a capture prevents that.
    fn wait_for_everything(&self, reason: Reason) -> Result<bool> {
        if !self.wait_for_device(reason)? {
            return Ok(false);
        }
        let has_dropped_more = {
            let mut allocator = self.allocator.lock();
            allocator.retry_deferred()?;
            allocator.has_pending_work()
        };
        if has_dropped_more && !self.wait_for_device(reason)? {
            return Ok(false);
        }
        // What is left waits for other devices' streams.
        let fences = self.allocator.lock().pending_work();
        fences.wait()?;
        self.allocator.lock().retry_deferred()?;
        Ok(true)
    }
}

/// Giving memory back.
impl Device {
    /// Waits for the device, if the blocks that need such a wait have reached the limit.
    fn trim_plain(&self, reason: Reason) -> Result<()> {
        let is_full = self.allocator.lock().needs_device_wait();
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
        self.free_segments(Evict::Excess)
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
        self.free_segments(Evict::All)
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
