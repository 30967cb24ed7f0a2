//! The state that all stream objects for one native stream share.
#![forbid(unsafe_code)]

use super::holds::{Batch, Holds};
use super::marker::{Marker, NativeEvent};
use super::native::NativeStream;
use crate::abi::DLDevice;
use crate::device::context::Context;
use crate::device::hal::{StreamHandle, Unique, kind};
use crate::device::resource::Owned;
use crate::device::track::{Call, Phase, Recent};
use crate::error::{Error, Result};
use crate::object::{KeepAlive, Object};
use crate::sync::lock;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// How long a new capture waits for other threads' work on its stream. It cannot wait for ever,
/// since that work may be a function that needs something which this thread holds.
const BUSY_LIMIT: Duration = Duration::from_secs(1);
/// Past this many markers, those that are done are destroyed.
const MAX_MARKERS: usize = 8;

/// The end of the work that a stream has been given so far, outside any capture.
#[derive(Clone)]
pub(crate) enum Fence {
    Idle,
    After(Marker),
    /// The host is capturing the stream, or was when it was released, or the driver lost it.
    Unknown,
}

/// A synchronous stream's queue takes none of these locks, so a forked child can use it.
pub(crate) struct Queue {
    pub(crate) stream: Arc<NativeStream>,
    /// Its device under the back end's alias type. Calls set the environment's stream for both.
    pub(crate) alias: Option<DLDevice>,
    /// Whether Tenon created the native stream.
    pub(crate) is_own: bool,
    /// How many stream objects it has. Once that is 0 it stays so.
    objects: AtomicUsize,
    /// Set once stream-ordered memory has used this stream. Such memory is not in `holds`.
    has_ordered_memory: AtomicBool,
    /// Set once it is closed and all its work is done.
    is_drained: AtomicBool,
    /// What to wait for while the stream is capturing, lost or closed. The phase leaves `Live` only
    /// under this lock.
    fence: Mutex<Fence>,
    recent: Recent,
    holds: Mutex<Holds>,
    /// How many waits and sweeps have taken objects out of `holds`, and may yet put them back.
    holds_taken: AtomicUsize,
    /// How many pieces of its work may write memory that the host reads, and how many of those are
    /// known to be done.
    host_writes: AtomicU64,
    host_writes_done: AtomicU64,
    /// Tenon's own native stream, until the last object goes.
    owned: Mutex<Option<Owned<Unique<kind::Stream>>>>,
}

/// The holds that a wait will cover. Dropping this gives them back to the queue.
pub(crate) struct TakenHolds<'a> {
    queue: &'a Queue,
    holds: Option<Holds>,
    host_writes: u64,
}

#[cold]
pub(crate) fn other_thread() -> Error {
    Error::runtime("the stream is in a capture that belongs to another thread")
}

impl Queue {
    pub(crate) fn new(
        context: Context,
        handle: StreamHandle<'static>,
        owned: Option<Owned<Unique<kind::Stream>>>,
    ) -> Self {
        let alias = context.runtime.family.alias.as_ref().filter(|alias| (alias.is_active)());
        let device_id = context.device_id;
        Self {
            stream: Arc::new(NativeStream::new(context, handle)),
            alias: alias.map(|alias| DLDevice { device_type: alias.device_type, device_id }),
            is_own: owned.is_some(),
            objects: AtomicUsize::new(1),
            has_ordered_memory: AtomicBool::new(false),
            is_drained: AtomicBool::new(false),
            fence: Mutex::new(Fence::Idle),
            recent: Recent::new(),
            holds: Mutex::new(Holds::new()),
            holds_taken: AtomicUsize::new(0),
            host_writes: AtomicU64::new(0),
            host_writes_done: AtomicU64::new(0),
            owned: Mutex::new(owned),
        }
    }

    /// Counts one more stream object. False if the last one has gone.
    pub(crate) fn add_object(&self) -> bool {
        let unless_gone = |objects: usize| (objects > 0).then_some(objects + 1);
        self.objects.fetch_update(Ordering::AcqRel, Ordering::Acquire, unless_gone).is_ok()
    }

    /// True if that was the last.
    pub(crate) fn remove_object(&self) -> bool {
        self.objects.fetch_sub(1, Ordering::AcqRel) == 1
    }

    pub(crate) fn note_ordered_memory(&self) {
        self.has_ordered_memory.store(true, Ordering::SeqCst);
    }

    pub(crate) fn is_drained(&self) -> bool {
        self.is_drained.load(Ordering::SeqCst)
    }

    pub(crate) fn note_drained(&self) {
        self.is_drained.store(true, Ordering::SeqCst);
        self.forget_fence();
    }

    /// Whether the lifetime of anything depends on its work.
    pub(crate) fn has_dependents(&self) -> bool {
        !lock(&self.holds).is_empty()
            || self.holds_taken.load(Ordering::SeqCst) > 0
            || self.has_ordered_memory.load(Ordering::SeqCst)
    }

    /// Whether unfinished work may use an object that is `wanted`; false positives are possible.
    /// `wanted` runs under a lock.
    pub(crate) fn may_hold(&self, wanted: impl Fn(&KeepAlive) -> bool) -> bool {
        let holds = lock(&self.holds);
        self.holds_taken.load(Ordering::SeqCst) > 0 || holds.any(wanted)
    }

    /// Called after queueing work that may write memory which the host reads.
    pub(crate) fn note_write_to_host(&self) {
        self.host_writes.fetch_add(1, Ordering::SeqCst);
    }

    pub(crate) fn writes_host(&self) -> bool {
        self.host_writes_done.load(Ordering::SeqCst) < self.host_writes.load(Ordering::SeqCst)
    }

    /// Keeps an object alive for work that has just been queued. The work must be queued first, so
    /// that any wait which releases the object, on any thread, also covers that work.
    #[inline(always)]
    pub(crate) fn hold(&self, object: &Object) {
        if !self.recent.contains(object) {
            self.hold_new(object);
        }
    }

    #[cold]
    fn hold_new(&self, object: &Object) {
        let mut holds = lock(&self.holds);
        if holds.insert(object).is_err() {
            drop(holds);
            // With no memory to hold it, the work is waited for, or else the object is leaked.
            let NativeStream { context, handle, .. } = &*self.stream;
            let wait = || context.run_relaxed(|| context.backend().wait_for_stream(*handle));
            if !matches!(self.stream.if_uncaptured(wait), Ok(Some(()))) {
                std::mem::forget(object.to_owned());
            }
            return;
        }
        self.recent.insert(object);
        if holds.needs_sweep() {
            self.recent.clear();
            let (dropped, batches) = (holds.sweep(), std::mem::take(&mut holds.batches));
            self.holds_taken.fetch_add(1, Ordering::SeqCst);
            drop(holds);
            self.release_when_done(dropped, batches);
            self.holds_taken.fetch_sub(1, Ordering::SeqCst);
        }
    }

    /// Records an event for the `dropped` objects, and releases earlier batches whose event is
    /// done. This bounds what is held for a caller who never waits through Tenon. If the driver
    /// fails, the objects stay until the next wait.
    fn release_when_done(&self, mut dropped: Vec<KeepAlive>, mut batches: VecDeque<Batch>) {
        let (stream, mut done) = (&*self.stream, 0);
        let mut poll = || {
            while let Some(batch) = batches.get(done)
                && stream.context.backend().is_event_done(batch.event.handle())?
            {
                done += 1;
            }
            if !dropped.is_empty() {
                batches.try_reserve(1)?;
                let event = NativeEvent::new(&stream.context, false)?;
                event.record(stream)?;
                batches.push_back(Batch { event, objects: std::mem::take(&mut dropped) });
            }
            Ok(())
        };
        let _ = stream.if_uncaptured(|| stream.context.run_relaxed(&mut poll));
        batches.drain(..done);
        let mut holds = lock(&self.holds);
        // Count re-inserted objects as survivors; otherwise every call during a host's capture
        // triggers a sweep.
        holds.survivors += dropped.len();
        holds.merge(Holds::of_sweep(dropped, batches));
    }

    /// Takes the held objects, which a wait that starts after this may release.
    pub(crate) fn take_holds(&self) -> TakenHolds<'_> {
        let mut holds = lock(&self.holds);
        let holds = (!holds.is_empty()).then(|| {
            self.holds_taken.fetch_add(1, Ordering::SeqCst);
            self.recent.clear();
            std::mem::take(&mut *holds)
        });
        TakenHolds { queue: self, holds, host_writes: self.host_writes.load(Ordering::SeqCst) }
    }

    /// Records a marker on the stream, which the caller keeps live and uncaptured.
    pub(crate) fn mark(&self) -> Result<Marker> {
        let mut markers = std::mem::take(&mut lock(&self.holds).markers);
        while markers.len() >= MAX_MARKERS && matches!(markers[0].is_done(), Ok(true)) {
            markers.pop_front();
        }
        let reserved = markers.try_reserve(1).map_err(Error::from);
        let marker = reserved.and_then(|()| Marker::record_new(&self.stream));
        markers.extend(marker.as_ref().ok().cloned());
        lock(&self.holds).merge(Holds::of_markers(markers));
        marker
    }

    /// The end of its work so far, in any phase.
    pub(crate) fn fence(&self) -> Result<Fence> {
        self.stream.context.runtime.require_alive()?;
        let Some(_pass) = self.stream.gate.enter() else { return Ok(lock(&self.fence).clone()) };
        Ok(if self.stream.is_captured()? { Fence::Unknown } else { Fence::After(self.mark()?) })
    }

    /// Called when all its work is known to be done.
    pub(crate) fn forget_fence(&self) {
        // A thread that is beginning a capture has the lock, and will set a new fence.
        let old =
            self.fence.try_lock().map(|mut fence| std::mem::replace(&mut *fence, Fence::Idle));
        drop(old.ok());
    }

    /// Orders a live stream's later work after this one's so far. False if that cannot be known.
    pub(crate) fn order_before(&self, later: &NativeStream) -> Result<bool> {
        let (fence, context) = (self.fence()?, &self.stream.context);
        // The same handle usually means the same stream, wrapped again, which needs no event. But a
        // driver may reuse a handle, so use the event anyway unless that would block the host.
        let is_same = context.has_same_device(&later.context) && self.stream.handle == later.handle;
        match fence {
            Fence::Idle => Ok(true),
            Fence::After(_) if is_same && context.runtime.capabilities.events_read_their_stream => {
                Ok(true)
            }
            Fence::After(marker) => marker.order_before(later).map(|()| true),
            Fence::Unknown => Ok(is_same),
        }
    }

    /// Moves a live stream into a capture, once no other thread is in the middle of using it.
    pub(crate) fn begin_capturing(&self) -> Result<()> {
        let NativeStream { gate, id, .. } = &*self.stream;
        let fence = (!self.stream.is_synchronous()).then(|| lock(&self.fence));
        if !gate.change(Phase::Live, Phase::Capturing) {
            return Err(other_thread());
        }
        let Some(mut fence) = fence else { return Ok(()) };
        let mut settle = || {
            if !gate.drain(Call::depth_on(*id), BUSY_LIMIT) {
                return Err(Error::runtime("cannot capture a stream that another thread is using"));
            }
            *fence = if self.has_dependents() { Fence::After(self.mark()?) } else { Fence::Idle };
            Ok(())
        };
        settle().inspect_err(|_| _ = gate.change(Phase::Capturing, Phase::Live))
    }

    pub(crate) fn end_capturing(&self, is_lost: bool) {
        self.stream.gate.change(Phase::Capturing, if is_lost { Phase::Lost } else { Phase::Live });
    }

    /// Stops all use of the handle, and destroys Tenon's own stream if its work is done.
    pub(crate) fn close(&self, end: Fence) {
        let is_done = matches!(end, Fence::Idle);
        {
            let mut fence = lock(&self.fence);
            *fence = end;
            self.stream.gate.change(Phase::Live, Phase::Closed);
        }
        // No stream object is left, so any pass belongs to a brief driver call of Tenon's own.
        self.stream.gate.drain(0, Duration::MAX);
        let owned = lock(&self.owned).take();
        if !is_done {
            // Destroying it would break the host's capture, or crash a driver that has lost it.
            std::mem::forget(owned);
        }
    }

    /// Leaks Tenon's own stream, for when its handle may stay in use.
    pub(crate) fn never_destroy(&self) {
        if !self.stream.is_synchronous() {
            std::mem::forget(lock(&self.owned).take());
        }
    }
}

impl TakenHolds<'_> {
    /// Lets go of the objects, whose work is done. This runs deleters.
    pub(crate) fn release(mut self) {
        self.queue.host_writes_done.fetch_max(self.host_writes, Ordering::SeqCst);
        self.holds.iter_mut().for_each(Holds::clear);
    }
}

impl Drop for TakenHolds<'_> {
    fn drop(&mut self) {
        if let Some(holds) = self.holds.take() {
            lock(&self.queue.holds).merge(holds);
            self.queue.holds_taken.fetch_sub(1, Ordering::SeqCst);
        }
    }
}
