//! One device: its context, its allocator and its streams.
//!
//! # Lock order
//!
//! A thread takes these from the top down. It holds none while a caller's code runs, a deleter
//! included, or while it waits for a whole device.
//!
//! | Lock | Guards | Held across |
//! | --- | --- | --- |
//! | `GraphPool::launches` | The order of its graphs' launches | Ordering one, and the driver's launch |
//! | `Image::shared_limits` | Kernels' shared memory | One driver call |
//! | `GpuStream::state` | Its mode, marks and kept objects | Driver calls that do not wait |
//! | `addresses::MAP`, then `Allocation::uses`, then `GraphUses::state` | Last uses | Nothing |
//! | `capture::OPEN`, `CaptureMemory::state`, `Event::state`, `Device::{allocator, streams}`, `Runtime::captures` | Their own data | Nothing |
//!
//! A forked child refuses every call to a started driver before it takes a lock, and the CPU uses
//! only the locks that `fork` waits for.

use super::allocator::{Allocator, Evict};
use super::context::Context;
use super::gpu_stream::GpuStream;
use super::hal::{Handle, Unique};
use super::native::NativeStream;
use super::runtime::Runtime;
use crate::abi::DLDevice;
use crate::env;
use crate::error::{Result, try_collect};
use crate::sync::Mutex;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub(crate) struct Device {
    pub(super) id: DLDevice,
    pub(super) context: Context,
    /// For each device of the back end, whether this one has been given access to its memory.
    pub(super) peers: Box<[AtomicBool]>,
    pub(super) allocator: Mutex<Allocator>,
    streams: Mutex<Streams>,
}

/// Empty on the CPU.
#[derive(Default)]
struct Streams {
    /// The default stream, whose handle is always valid, stays here even with no object.
    open: Vec<OpenStream>,
    /// Released while their work was unfinished. It has room for all the open ones too, so that
    /// releasing a stream never allocates.
    released: VecDeque<Arc<GpuStream>>,
}

struct OpenStream {
    stream: Arc<GpuStream>,
    /// How many `Stream` objects it has.
    objects: usize,
}

impl Streams {
    fn add(&mut self, stream: &Arc<GpuStream>) -> Result<()> {
        self.open.try_reserve(1)?;
        self.released.try_reserve(self.open.len() + 1)?;
        self.open.push(OpenStream { stream: Arc::clone(stream), objects: 1 });
        Ok(())
    }
}

impl Device {
    pub(super) fn new(runtime: &'static Runtime, id: DLDevice) -> Self {
        Self {
            id,
            context: Context::new(runtime, id.device_id),
            peers: (0..runtime.backend.device_count()).map(|_| AtomicBool::new(false)).collect(),
            allocator: Mutex::default(),
            streams: Mutex::default(),
        }
    }

    #[inline]
    pub(super) fn runtime(&self) -> &'static Runtime {
        self.context.runtime
    }

    #[inline]
    pub(super) fn is_cpu(&self) -> bool {
        self.runtime().capabilities.is_cpu
    }

    pub(super) fn is_used(&self) -> bool {
        self.runtime().is_used(self.id.device_id)
    }

    /// Lends this thread's environment stream for the device to `work`.
    #[inline]
    pub(super) fn with_environment_stream<T>(&self, work: impl FnOnce(NativeStream) -> T) -> T {
        let bits = env::stream::get(self.id).addr();
        // SAFETY: `TVMFFIEnvSetStream` requires a stream of this device, which is live while it is
        // set. The handle cannot leave `work`.
        let handle = unsafe { Handle::new(self.runtime().id, bits) };
        work(NativeStream { context: self.context, handle })
    }

    /// Gives idle segments back to the driver. It goes on after a failure, and returns the first.
    pub(super) fn free_segments(&self, which: Evict) -> Result<()> {
        let mut result = Ok(());
        let mut cursor = 0;
        let mut evict = || self.allocator.lock().evict(&mut cursor, which);
        while let Some((memory, address)) = evict() {
            // SAFETY: the allocator had the only record of this device's segment, and evicts one
            // only if no tensor, graph or work uses it.
            let segment = unsafe { Unique::new(self.runtime().id, address) };
            let freed = self.context.run_cleanup(|| self.context.backend().free(memory, segment));
            result = result.and(freed);
        }
        result
    }

    /// The CPU has segments only for its graphs, and caches none.
    pub(super) fn free_unused_host_memory(&self) {
        if self.is_cpu() && self.allocator.lock().has_idle_segments() {
            let _ = self.free_segments(Evict::All);
        }
    }

    /// Lists a stream that Tenon has just created, with one object.
    pub(super) fn add_stream(&self, stream: &Arc<GpuStream>) -> Result<()> {
        self.streams.lock().add(stream)
    }

    /// The state of a host's stream, counted for one more object.
    pub(super) fn share_stream(&self, native: NativeStream<'static>) -> Result<Arc<GpuStream>> {
        let mut streams = self.streams.lock();
        if let Some(open) = streams.open.iter_mut().find(|open| open.stream.native.is_same(&native))
        {
            open.objects += 1;
            return Ok(Arc::clone(&open.stream));
        }
        let stream = Arc::new(GpuStream::new(native, None));
        streams.add(&stream)?;
        Ok(stream)
    }

    /// Counts one object less. True if that was the last.
    pub(super) fn release_stream(&self, stream: &Arc<GpuStream>) -> bool {
        let mut streams = self.streams.lock();
        let at = streams.open.iter().rposition(|open| open.stream.id == stream.id);
        let at = at.expect("a stream with an object is open");
        streams.open[at].objects -= 1;
        let is_last = streams.open[at].objects == 0;
        if is_last && !stream.native.handle.is_null() {
            streams.open.swap_remove(at);
            streams.released.push_back(Arc::clone(stream));
        }
        is_last
    }

    pub(super) fn find_stream(&self, id: u64) -> Option<Arc<GpuStream>> {
        let streams = self.streams.lock();
        let open = streams.open.iter().find(|open| open.stream.id == id)?;
        Some(Arc::clone(&open.stream))
    }

    /// Open and released ones.
    pub(super) fn all_streams(&self) -> Result<Vec<Arc<GpuStream>>> {
        let streams = self.streams.lock();
        let all = streams.open.iter().map(|open| &open.stream).chain(&streams.released);
        try_collect(all.cloned().map(Ok))
    }

    /// Lets go of a released stream and of what it kept, if its work is known to be done.
    pub(super) fn forget_if_finished(&self, stream: &GpuStream) {
        if stream.is_finished() {
            self.streams.lock().released.retain(|other| other.id != stream.id);
            stream.release_completed();
        }
    }

    /// Polls the streams that have no object left, and releases what their finished work kept.
    /// It stops after `max_busy` busy ones, and the next call goes on from there.
    pub(super) fn poll_released_streams(&self, max_busy: usize) {
        let streams = self.streams.lock();
        let count = streams.released.len();
        let default = streams.open.iter().find(|open| open.objects == 0);
        let default = default.map(|open| Arc::clone(&open.stream));
        drop(streams);
        if let Some(default) = default {
            default.poll_kept(|_| true);
        }
        let mut busy = 0;
        for _ in 0..count {
            let Some(stream) = self.next_released() else { return };
            // One that is not closed yet is being released by its last object.
            if !stream.is_closed() {
                continue;
            }
            stream.now().poll();
            self.forget_if_finished(&stream);
            if !stream.is_finished() {
                busy += 1;
            }
            if busy == max_busy {
                return;
            }
        }
    }

    /// Takes the released streams in turn.
    fn next_released(&self) -> Option<Arc<GpuStream>> {
        let released = &mut self.streams.lock().released;
        let next = released.pop_front()?;
        released.push_back(Arc::clone(&next));
        Some(next)
    }
}
