//! The captures that are open, each of which belongs to one thread.
#![forbid(unsafe_code)]

use super::command::Command;
use super::context::Context;
use super::hal::{CaptureStatus, StreamHandle, Unique, kind};
use super::queue::{NativeEvent, NativeStream, Queue, other_thread};
use super::resource::{self, Owned, Reservation};
use super::track::{Clock, ObjectSet, ThreadId};
use crate::abi::DLDevice;
use crate::env;
use crate::error::{Error, ErrorRef, Result};
use crate::object::{KeepAlive, Object, ThreadExit};
use crate::sync::{Mutex, NoCancel};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The oldest first. No deleter runs and no driver is called under the lock.
static OPEN: Mutex<Vec<Capture>> = Mutex::new(Vec::new());
/// Its length, so that an allocation seldom needs the lock. Relaxed: it is written under the lock,
/// and a capture matters to a reader only if it began on that thread or before a call there.
static OPEN_COUNT: AtomicUsize = AtomicUsize::new(0);

/// Thread destructors must not call a driver, so this only marks the captures for
/// `abandon_orphans`.
static AT_THREAD_EXIT: ThreadExit = ThreadExit::new(|| {
    let thread = Some(ThreadId::current());
    OPEN.lock().iter_mut().filter(|open| open.thread == thread).for_each(|open| open.thread = None);
});

pub(super) struct Capture {
    /// `None` once that thread has ended.
    thread: Option<ThreadId>,
    /// The stream that it began on, and then those that were forked from it.
    pub(super) members: Vec<Member>,
    kept: ObjectSet,
    /// Memory ran out while it was tracking some work, so it can give no graph.
    is_incomplete: bool,
    /// Its work may write memory that the host reads.
    pub(super) writes_host: bool,
    /// The work of a synchronous device, in the order of submission, which satisfies every event.
    pub(super) commands: Vec<Command>,
    /// The latest record in this capture of each event.
    pub(super) records: Vec<Record>,
    /// The error that invalidated it. Later calls report this, not the driver's "invalidated".
    pub(super) first_error: Option<ErrorRef>,
    replaced: Vec<Replaced>,
}

pub(super) struct Member {
    pub(super) queue: Arc<Queue>,
    pub(super) clock: Clock,
    /// A forked stream cannot be released until the capture ends.
    pub(super) _object: Option<KeepAlive>,
}

#[derive(Clone)]
pub(super) struct Record {
    pub(super) event: KeepAlive,
    /// A separate native event, so that the event's own still stands for its last real record.
    pub(super) native: Option<Arc<NativeEvent>>,
    pub(super) clock: Arc<Clock>,
    /// The stream that the capture began on.
    pub(super) origin: Arc<Queue>,
}

/// An environment stream that the capture has taken the place of.
struct Replaced {
    slot: env::stream::Slot,
    device: DLDevice,
    outer: usize,
}

/// What a capture has recorded.
pub(super) struct Recording {
    pub(super) executable: Option<Owned<Unique<kind::GraphExec>>>,
    pub(super) commands: Vec<Command>,
    pub(super) kept: ObjectSet,
    pub(super) writes_host: bool,
}

impl Capture {
    pub(super) fn keep(&mut self, object: &Object) {
        self.is_incomplete |= self.kept.insert(object).is_err();
    }

    /// Counts one operation on the member at index `at`.
    pub(super) fn tick(&mut self, at: usize) {
        self.is_incomplete |= self.members[at].clock.tick(at).is_err();
    }

    /// Notes that the member at index `at` has waited for an event with this clock.
    pub(super) fn note_wait(&mut self, at: usize, clock: &Clock) {
        self.is_incomplete |= self.members[at].clock.join(clock).is_err();
    }

    fn origin(&self) -> &NativeStream {
        &self.members[0].queue.stream
    }

    fn is_this_thread_s(&self) -> bool {
        self.thread == Some(ThreadId::current())
    }

    fn position(&self, queue: &Queue) -> Option<usize> {
        self.members.iter().position(|member| std::ptr::eq(&*member.queue, queue))
    }

    fn has_stream(&self, (context, handle): (&Context, StreamHandle)) -> bool {
        let mut streams = self.members.iter().map(|member| &member.queue.stream);
        streams.any(|stream| stream.context.has_same_device(context) && stream.handle == handle)
    }
}

/// Begins a capture on a live stream of `device`, and makes that stream the environment's.
pub(super) fn begin(queue: &Arc<Queue>, device: DLDevice) -> Result<()> {
    let NativeStream { context, handle, .. } = &*queue.stream;
    let slots = [device].into_iter().chain(queue.alias);
    let slots = slots.map(|device| Ok((device, env::stream::Slot::of(device)?)));
    let slots = slots.collect::<Result<Vec<_>>>()?;
    AT_THREAD_EXIT.arm();
    queue.begin_capturing()?;
    let mut open = OPEN.lock();
    open.try_reserve(1).inspect_err(|_| queue.end_capturing(false))?;
    let replaced = slots.into_iter().map(|(device, slot)| {
        let outer = slot.replace(handle.bits() as _) as usize;
        Replaced { slot, device, outer }
    });
    let capture = Capture {
        thread: Some(ThreadId::current()),
        members: vec![Member { queue: Arc::clone(queue), clock: Clock::default(), _object: None }],
        kept: ObjectSet::default(),
        is_incomplete: false,
        writes_host: false,
        commands: Vec::new(),
        records: Vec::new(),
        first_error: None,
        replaced: replaced.collect(),
    };
    open.push(capture);
    OPEN_COUNT.store(open.len(), Ordering::Relaxed);
    drop(open);
    let Some(graphs) = context.runtime.graphs else { return Ok(()) };
    context.runtime.open_capture();
    let (mut is_begun, _no_cancel) = (false, NoCancel::new());
    context.run(|| graphs.begin(*handle).map(|()| is_begun = true)).inspect_err(|_| {
        drop(take(|open| open.position(queue).is_some()).map(|open| open.close(is_begun, false)));
    })
}

/// Runs `body` on this thread's capture that has the stream, with the stream's index in it.
pub(super) fn with_own<T>(queue: &Queue, body: impl FnOnce(&mut Capture, usize) -> T) -> Result<T> {
    let mut open = OPEN.lock();
    let found = open.iter_mut().filter(|open| open.is_this_thread_s()).find_map(|capture| {
        let at = capture.position(queue)?;
        Some((capture, at))
    });
    found.map(|(capture, at)| body(capture, at)).ok_or_else(other_thread)
}

/// Ends this thread's capture that began on the stream. Without `wants_graph` it is abandoned, and
/// fails only if the driver loses the stream.
pub(super) fn end(queue: &Queue, wants_graph: bool) -> Result<Recording> {
    if with_own(queue, |_, at| at)? != 0 {
        return Err(Error::runtime(
            "the stream is a fork: end the capture on the stream that began it",
        ));
    }
    take(|open| open.position(queue).is_some()).ok_or_else(other_thread)?.close(true, wants_graph)
}

/// Abandons the capture on a stream that is being released, whichever thread began it.
pub(super) fn abandon_on(queue: &Queue) {
    drop(take(|open| open.position(queue) == Some(0)).map(|open| open.close(true, false)));
}

/// Abandons the captures whose threads have ended.
pub(super) fn abandon_orphans() {
    let is_orphan =
        |open: &Capture| open.thread.is_none() && open.origin().context.runtime.is_alive();
    while let Some(orphan) = take(is_orphan) {
        let _ = orphan.close(true, false);
    }
}

/// Whether a capturing native stream is in one of Tenon's captures. Any capture of this thread on
/// the same device counts, since a kernel may have forked the stream from it.
pub(super) fn is_own(stream: (&Context, StreamHandle)) -> bool {
    let may_fork =
        |open: &Capture| open.is_this_thread_s() && open.origin().context.has_same_device(stream.0);
    OPEN.lock().iter().any(|open| open.has_stream(stream) || may_fork(open))
}

/// Gives a new tensor to this thread's captures, and to the one on `stream`.
#[inline]
pub(super) fn keep(tensor: &Object, stream: Option<(&Context, StreamHandle)>) {
    if OPEN_COUNT.load(Ordering::Relaxed) == 0 {
        return;
    }
    for open in OPEN.lock().iter_mut() {
        let is_related = open.is_this_thread_s() || stream.is_some_and(|on| open.has_stream(on));
        if is_related && open.origin().context.runtime.is_alive() {
            open.keep(tensor);
        }
    }
}

/// The event's latest record, if that was in a capture that is still open.
pub(super) fn record_of(event: &Object) -> Option<Record> {
    if OPEN_COUNT.load(Ordering::Relaxed) == 0 {
        return None;
    }
    abandon_orphans();
    let open = OPEN.lock();
    let mut records = open.iter().flat_map(|open| &open.records);
    records.find(|record| record.event.handle() == event.handle()).cloned()
}

/// Called before an event is recorded anew.
pub(super) fn forget_record(event: &Object) {
    if OPEN_COUNT.load(Ordering::Relaxed) > 0 {
        let mut forgotten = Vec::new();
        for open in OPEN.lock().iter_mut() {
            let is_it = |record: &mut Record| record.event.handle() == event.handle();
            forgotten.extend(open.records.extract_if(.., is_it));
        }
    }
}

/// Removes the first capture that is `wanted`, and restores its thread's environment.
fn take(wanted: impl Fn(&Capture) -> bool) -> Option<Capture> {
    if OPEN_COUNT.load(Ordering::Relaxed) == 0 {
        return None;
    }
    let mut open = OPEN.lock();
    let at = open.iter().position(wanted)?;
    let capture = open.remove(at);
    OPEN_COUNT.store(open.len(), Ordering::Relaxed);
    let (native, mut is_in_use) = (capture.origin().handle.bits(), false);
    for Replaced { slot, device, outer } in &capture.replaced {
        // Captures need not end in the reverse order of their beginning.
        let later = open[at..].iter_mut().filter(|later| later.thread == capture.thread);
        let mut later = later.flat_map(|later| &mut later.replaced);
        match later.find(|inner| inner.device == *device && inner.outer == native) {
            Some(inner) => inner.outer = *outer,
            None if capture.is_this_thread_s() => _ = slot.replace(*outer as _),
            None if capture.thread.is_none() => {}
            // If the owning thread is inside a call on another stream, it will restore this handle
            // when that returns, so the stream must never be destroyed.
            None => is_in_use |= !slot.replace_if(native as _, *outer as _),
        }
    }
    drop(open);
    if is_in_use {
        capture.members[0].queue.never_destroy();
    }
    Some(capture)
}

impl Capture {
    /// Ends the driver's capture, if it `is_begun`, and makes the streams live again.
    fn close(self, is_begun: bool, wants_graph: bool) -> Result<Recording> {
        let NativeStream { context, handle, .. } = self.origin();
        let is_joined = self.members.iter().all(|fork| self.members[0].clock.covers(&fork.clock));
        let (mut executable, mut is_lost, mut result) = (None, false, Ok(()));
        let mut is_incomplete = self.is_incomplete;
        if let Some(graphs) = context.runtime.graphs.filter(|_| is_begun) {
            // HIP loses a stream whose capture ends with a fork unjoined, so all are joined here.
            for fork in &self.members[1..] {
                let _ = self.join(&fork.queue.stream).or_else(|_| self.join(&fork.queue.stream));
            }
            let reservation = (wants_graph && is_joined).then(|| Reservation::new(context));
            is_incomplete |= matches!(reservation, Some(Err(_)));
            let reservation = reservation.and_then(Result::ok);
            result = context.run_cleanup(|| {
                let ended = graphs.end(*handle, reservation.is_some());
                is_lost = ended.is_lost;
                executable = ended.graph?.zip(reservation).map(|(graph, room)| room.own(graph));
                Ok(())
            });
        }
        self.members[0].queue.end_capturing(is_lost);
        for Member { queue, .. } in &self.members[1..] {
            let status = || queue.stream.context.capture_status(queue.stream.handle);
            let is_stuck = || matches!(status(), Ok(status) if status != CaptureStatus::None);
            queue.end_capturing(result.is_err() && is_stuck());
        }
        if context.runtime.graphs.is_some() {
            resource::close_capture(context.runtime);
        }
        let Self { kept, commands, first_error, writes_host, .. } = self;
        match result.map_err(|error| first_error.map_or(error, Error::from)) {
            Err(error) if is_lost || wants_graph => Err(error),
            _ if wants_graph && is_incomplete => Err(Error::no_memory("the objects of a graph")),
            _ if wants_graph && !is_joined => Err(Error::runtime(
                "the capture has a fork that was never joined: record an event on it, \
                 and have the first stream wait for that",
            )),
            _ => Ok(Recording { executable, commands, kept, writes_host }),
        }
    }

    fn join(&self, fork: &NativeStream) -> Result<()> {
        let event = NativeEvent::new(&fork.context, false)?;
        event.record(fork)?;
        event.order_before(self.origin())
    }
}
