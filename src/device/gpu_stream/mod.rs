//! A GPU's stream: how far its work has got, and what that work keeps alive.
//!
//! A stream numbers its work in *batches*. New work joins the open batch. When someone needs to
//! know whether that is done, the stream closes the batch and records an event behind it, a *mark*.
//! So most work costs no event, and "the work so far" is a [`Fence`]: a stream and a number.
//!
//! No mark can be recorded during a capture, or after the last release. The stream records one just
//! before, which then covers all of its batches.
#![forbid(unsafe_code)]

mod fence;

pub(super) use fence::{Fence, Fences};

use super::hal::{CaptureNodes, Unique, kind, unsupported};
use super::kept::KeptObjects;
use super::native::{NativeEvent, NativeStream};
use super::resource::Owned;
use super::thread::{ActiveCall, next_id};
use crate::error::{Error, Result};
use crate::object::{KeepAlive, Object};
use crate::sync::lock;
use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// How long a new capture waits for other threads' work on its stream. It cannot wait for ever,
/// since that work may be a function that needs something which this thread holds.
const BUSY_LIMIT: Duration = Duration::from_secs(1);
/// With this many marks unfinished, a stream moves its newest one forward in place of adding one.
const MAX_MARKS: usize = 32;
/// A batch that comes after all that a stream will ever have.
const END: u64 = u64::MAX;

/// All `Stream` objects for one native stream share one of these.
///
/// While a stream is in a capture, its work goes to a *branch*: another `GpuStream` for the same
/// handle, whose batches count recorded work. They are complete when the capture ends.
pub(crate) struct GpuStream {
    /// Its handle is valid until the stream is closed.
    pub(super) native: NativeStream<'static>,
    pub(super) id: u64,
    /// For a branch, the id of its capture.
    pub(super) capture: Option<u64>,
    /// The open batch. No two streams use the same number, so a number identifies its stream too.
    open: AtomicU64,
    /// This batch and all earlier ones are known to be done.
    completed: AtomicU64,
    /// The last batch that may write memory which the host reads.
    host_write: AtomicU64,
    /// Set once a fence or a kept object depends on its work.
    has_dependents: AtomicBool,
    /// With `users`, this keeps a capture from beginning in the middle of another thread's work:
    /// each side writes its own word and then reads the other, so one sees the other.
    is_live: AtomicBool,
    users: AtomicUsize,
    state: Mutex<State>,
}

/// No caller's code runs under this lock, and no call that waits for the device.
struct State {
    mode: Mode,
    /// The oldest first. None is known to be done.
    marks: VecDeque<Mark>,
    /// The work of other streams that this one has been ordered after.
    waited: Fences,
    kept: KeptObjects,
    /// The native stream, if Tenon created it.
    owned: Option<Owned<Unique<kind::Stream>>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Live,
    /// It is in a capture of Tenon's.
    Suspended,
    /// A failed capture left it unusable.
    Lost,
    Closed,
    /// It was closed during the host's capture, so only a wait for the device covers its work.
    Untracked,
}

/// An event that was recorded after all the work of a batch.
#[derive(Clone)]
pub(super) struct Mark {
    batch: u64,
    event: Arc<NativeEvent>,
    /// In a capture, the same point as nodes of the graph, where the driver needs that.
    nodes: Option<Arc<CaptureNodes>>,
}

/// What is known of a batch.
enum Progress {
    Complete,
    DoneAt(Mark),
    /// The host is capturing the stream, or was when it was closed.
    Unknown,
}

/// No other thread's capture begins on the stream while this lives.
pub(super) struct InUse<'a>(&'a GpuStream);

impl Drop for InUse<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.users.fetch_sub(1, Release);
    }
}

#[cold]
pub(super) fn other_thread() -> Error {
    Error::runtime("the stream is in a capture that belongs to another thread")
}

/// Making one, and giving it work.
impl GpuStream {
    pub(super) fn new(
        native: NativeStream<'static>,
        owned: Option<Owned<Unique<kind::Stream>>>,
    ) -> Self {
        let state = State {
            mode: Mode::Live,
            marks: VecDeque::new(),
            waited: Fences::default(),
            kept: KeptObjects::default(),
            owned,
        };
        Self {
            native,
            id: next_id(),
            capture: None,
            open: AtomicU64::new(next_id()),
            completed: AtomicU64::new(0),
            host_write: AtomicU64::new(0),
            has_dependents: AtomicBool::new(false),
            is_live: AtomicBool::new(true),
            users: AtomicUsize::new(0),
            state: Mutex::new(state),
        }
    }

    /// The stream that takes this one's work during the capture with that id.
    pub(super) fn new_branch(&self, capture: u64) -> Arc<Self> {
        Arc::new(Self { capture: Some(capture), ..Self::new(self.native, None) })
    }

    /// If `is_live` is true after this, no other thread's capture begins until it is dropped.
    #[inline(always)]
    pub(super) fn enter(&self) -> InUse<'_> {
        self.users.fetch_add(1, SeqCst);
        InUse(self)
    }

    /// False in a capture of Tenon's, and once it is lost.
    #[inline(always)]
    pub(super) fn is_live(&self) -> bool {
        self.is_live.load(SeqCst)
    }

    pub(super) fn has_dependents(&self) -> bool {
        self.has_dependents.load(Relaxed)
    }

    pub(super) fn is_lost(&self) -> bool {
        lock(&self.state).mode == Mode::Lost
    }

    #[inline(always)]
    pub(super) fn open_batch(&self) -> u64 {
        self.open.load(SeqCst)
    }

    /// Its work so far, and whatever else joins the open batch.
    pub(super) fn now(self: &Arc<Self>) -> Fence {
        self.has_dependents.store(true, Relaxed);
        Fence { stream: Arc::clone(self), batch: self.open_batch() }
    }

    /// Exactly its work so far. An event or a wait that is issued after this covers that work.
    pub(super) fn close_batch(self: &Arc<Self>) -> Fence {
        let state = &mut *lock(&self.state);
        // No later batch will ever be closed, so this one must cover them all.
        let batch = if state.mode == Mode::Untracked { END } else { self.advance(state) };
        Fence { stream: Arc::clone(self), batch }
    }

    /// Opens the next batch, and gives the number of the one that it closed.
    fn advance(&self, _locked: &mut State) -> u64 {
        self.open.swap(next_id(), SeqCst)
    }

    /// Notes that the open batch may write memory which the host reads.
    pub(super) fn note_host_write(&self) {
        self.has_dependents.store(true, Relaxed);
        self.host_write.fetch_max(self.open_batch(), Relaxed);
    }

    /// Whether unfinished work may write memory that the host reads.
    pub(super) fn writes_host(&self) -> bool {
        !self.has_completed(self.host_write.load(Relaxed))
    }

    /// Whether the driver is capturing it for the host.
    pub(super) fn is_in_host_capture(&self) -> Result<bool> {
        let state = lock(&self.state);
        self.host_captures(&state)
    }

    fn host_captures(&self, state: &State) -> Result<bool> {
        Ok(self.capture.is_none() && state.mode == Mode::Live && self.native.is_captured()?)
    }
}

/// Finding out how far its work has got.
impl GpuStream {
    /// Whether a batch is known to be done. No driver is asked.
    #[inline]
    fn has_completed(&self, batch: u64) -> bool {
        batch <= self.completed.load(Acquire)
    }

    /// Finds the mark that covers a batch, and records one if there is none yet.
    fn progress(&self, batch: u64) -> Result<Progress> {
        self.native.context.runtime.require_alive()?;
        let state = &mut *lock(&self.state);
        if self.has_completed(batch) {
            return Ok(Progress::Complete);
        }
        let mark = match state.marks.iter().find(|mark| mark.batch >= batch) {
            Some(mark) => Some(mark.clone()),
            None => self.mark_of_all_work(state)?,
        };
        Ok(mark.map_or(Progress::Unknown, Progress::DoneAt))
    }

    /// `None` if the host's capture hides the work.
    fn mark_of_all_work(&self, state: &mut State) -> Result<Option<Mark>> {
        match state.mode {
            Mode::Live if self.host_captures(state)? => Ok(None),
            Mode::Live => self.mark(state).map(Some),
            // `seal` recorded the last one.
            Mode::Suspended | Mode::Lost | Mode::Closed => Ok(state.marks.back().cloned()),
            Mode::Untracked => Ok(None),
        }
    }

    /// Closes the open batch with a mark. The stream is live, and the host is not capturing it.
    fn mark(&self, state: &mut State) -> Result<Mark> {
        let nodes = self.last_nodes()?;
        let event = self.event_for_mark(state)?;
        let batch = self.advance(state);
        event.record(self.native)?;
        if state.marks.len() == MAX_MARKS {
            state.marks.pop_back();
        }
        let mark = Mark { batch, event, nodes };
        state.marks.push_back(mark.clone());
        Ok(mark)
    }

    /// For a branch, the graph's nodes that its next work comes after, if the driver orders by them.
    fn last_nodes(&self) -> Result<Option<Arc<CaptureNodes>>> {
        if self.capture.is_none() {
            return Ok(None);
        }
        let NativeStream { context, handle } = self.native;
        let graphs = context.runtime.graphs.ok_or_else(|| unsupported("graphs"))?;
        let nodes = context.run(|| graphs.last_nodes(handle))?;
        Ok(nodes.map(Arc::new))
    }

    fn event_for_mark(&self, state: &mut State) -> Result<Arc<NativeEvent>> {
        let context = &self.native.context;
        if self.capture.is_some() {
            return NativeEvent::untimed(context).map(Arc::new);
        }
        if state.marks.len() > 1 {
            self.poll_marks(state)?;
        }
        match state.marks.back() {
            Some(newest) if state.marks.len() == MAX_MARKS => Ok(Arc::clone(&newest.event)),
            _ => NativeEvent::reuse(context).map(Arc::new),
        }
    }

    /// Marks a branch's work so far, for an event that is recorded in a capture.
    pub(super) fn mark_branch(self: &Arc<Self>) -> Result<(Fence, Mark)> {
        let mark = self.mark(&mut lock(&self.state))?;
        let fence = Fence { stream: Arc::clone(self), batch: mark.batch };
        Ok((fence, mark))
    }

    /// A failure counts as unfinished work, and is left for the next wait to report.
    fn poll(&self, batch: u64) {
        if self.capture.is_some() || !matches!(self.progress(batch), Ok(Progress::DoneAt(_))) {
            return;
        }
        let state = &mut *lock(&self.state);
        if matches!(self.host_captures(state), Ok(false)) {
            let _ = self.poll_marks(state);
        }
    }

    fn poll_marks(&self, state: &mut State) -> Result<()> {
        while let Some(oldest) = state.marks.front()
            && oldest.event.is_done()?
        {
            let batch = oldest.batch;
            self.note_complete(state, batch);
        }
        Ok(())
    }

    /// See [`Fence::wait`].
    fn wait(&self, batch: u64) -> Result<bool> {
        // No work runs in a forked child.
        if self.has_completed(batch) || !self.native.context.runtime.is_alive() {
            return Ok(true);
        }
        if self.capture.is_some() {
            return Ok(false);
        }
        match self.progress(batch)? {
            Progress::Complete => Ok(true),
            Progress::Unknown => Ok(false),
            Progress::DoneAt(Mark { batch, event, .. }) => {
                event.wait()?;
                // The event can be reused only if the stream has the last reference.
                drop(event);
                self.note_complete(&mut lock(&self.state), batch);
                Ok(true)
            }
        }
    }

    /// Notes that a wait, which began after `batch` was closed, has returned. Releases what that
    /// work kept alive.
    pub(super) fn finish_batch(&self, batch: u64) {
        self.note_complete(&mut lock(&self.state), batch);
        self.release_completed();
    }

    fn note_complete(&self, state: &mut State, batch: u64) {
        while let Some(mark) = state.marks.pop_front_if(|mark| mark.batch <= batch) {
            if let Some(event) = Arc::into_inner(mark.event)
                && self.capture.is_none()
            {
                event.recycle();
            }
        }
        self.completed.fetch_max(batch, Release);
        self.complete_if_drained(state);
    }

    /// A stream that takes no work is done with all its batches once its last mark has passed.
    fn complete_if_drained(&self, state: &State) {
        if !state.marks.is_empty() {
            return;
        }
        let batch = match state.mode {
            Mode::Live | Mode::Untracked => return,
            Mode::Suspended => self.open_batch(),
            Mode::Lost | Mode::Closed => END,
        };
        self.completed.fetch_max(batch, Release);
    }
}

/// Order between streams.
impl GpuStream {
    /// Whether its later work is already certain to come after `fence`.
    fn follows(&self, fence: &Fence) -> bool {
        fence.is_on(self) || fence.is_complete() || lock(&self.state).waited.covers(fence)
    }

    /// The work of other streams that its later work comes after.
    pub(super) fn waited(&self) -> Fences {
        lock(&self.state).waited.clone()
    }

    pub(super) fn note_waited(&self, fence: Fence) {
        if !fence.is_on(self) {
            lock(&self.state).waited.add(fence);
        }
    }

    /// Orders its later work after `fence`. Both are in one capture, or neither is in any. False if
    /// the host's capture of the other stream hides that work.
    pub(super) fn order_after(&self, fence: &Fence) -> Result<bool> {
        if self.follows(fence) {
            return Ok(true);
        }
        let source = &fence.stream;
        let mark = match source.progress(fence.batch)? {
            Progress::Complete => return Ok(true),
            Progress::DoneAt(mark) => mark,
            Progress::Unknown => return Ok(source.native.is_same(&self.native)),
        };
        if self.capture.is_some() {
            self.join(&mark)?;
        } else {
            source.order_before(&mark.event, self.native)?;
        }
        self.note_waited(Fence { stream: Arc::clone(source), batch: mark.batch });
        Ok(true)
    }

    /// Brings a new branch into its capture, after a mark of another branch.
    pub(super) fn fork(&self, mark: &Mark) -> Result<()> {
        mark.event.order_before(self.native)
    }

    /// Orders a branch's later work after a mark of the same capture.
    pub(super) fn join(&self, mark: &Mark) -> Result<()> {
        let NativeStream { context, handle } = self.native;
        match (context.runtime.graphs, &mark.nodes) {
            (Some(graphs), Some(nodes)) => context.run(|| graphs.depend_on(handle, nodes)),
            _ => mark.event.order_before(self.native),
        }
    }

    /// Makes `later` wait for an event that was recorded on this stream, outside any capture. The
    /// host waits where the driver cannot do that.
    pub(super) fn order_before(&self, event: &NativeEvent, later: NativeStream) -> Result<()> {
        let context = &self.native.context;
        let capabilities = &context.runtime.capabilities;
        let can_order = context.has_same_device(&later.context)
            || (context.has_same_driver(&later.context) && capabilities.waits_across_devices);
        if can_order && !capabilities.events_read_their_stream {
            return event.order_before(later);
        }
        if can_order {
            // The driver will read this stream, so it must stay alive and out of any capture.
            let state = lock(&self.state);
            if state.mode == Mode::Live && !self.host_captures(&state)? {
                return event.order_before(later);
            }
            // The host has wrapped the same stream again.
            if state.mode == Mode::Closed && self.native.is_same(&later) {
                return Ok(());
            }
        }
        event.wait()
    }
}

/// What its work keeps alive.
impl GpuStream {
    /// Keeps an object, which holds `bytes` of memory, until the open batch is complete. True if
    /// the caller should `sweep`.
    pub(super) fn keep(&self, object: &Object, bytes: usize) -> bool {
        self.has_dependents.store(true, Relaxed);
        let kept = &mut lock(&self.state).kept;
        kept.insert(object, self.open_batch(), bytes);
        self.capture.is_none() && kept.needs_sweep()
    }

    /// Releases the objects that only this stream still refers to, if their work is done. This
    /// bounds what is kept for a caller who never waits through Tenon.
    #[cold]
    pub(super) fn sweep(self: &Arc<Self>) {
        lock(&self.state).kept.note_sweep();
        self.poll_kept(KeepAlive::is_unique);
    }

    /// Asks the driver about the objects that are `wanted`, and releases those whose work is done.
    pub(super) fn poll_kept(self: &Arc<Self>, wanted: impl Fn(&KeepAlive) -> bool) {
        let last_batch = lock(&self.state).kept.last_batch(&wanted);
        if let Some(batch) = last_batch {
            Fence { stream: Arc::clone(self), batch }.poll();
            self.release_if(wanted);
        }
    }

    /// Releases all objects whose work is known to be done.
    pub(super) fn release_completed(&self) {
        self.release_if(|_| true);
    }

    fn release_if(&self, wanted: impl Fn(&KeepAlive) -> bool) {
        let completed = self.completed.load(Acquire);
        let mut cursor = 0;
        // A deleter may fork, and a child must not take the lock.
        while self.native.context.runtime.is_alive() {
            let mut state = lock(&self.state);
            let taken = state.kept.take_completed(completed, &mut cursor, &wanted);
            if taken.is_empty() {
                return;
            }
            state.kept.note_sweep();
            drop(state);
            drop(taken);
        }
    }
}

/// Entering and leaving a capture, and the end.
impl GpuStream {
    /// Stops live work for a capture, once no other thread is in the middle of giving any.
    pub(super) fn suspend(&self) -> Result<()> {
        let was_live = self.is_live.swap(false, SeqCst);
        if !was_live {
            return Err(other_thread());
        }
        let mut suspended = self.wait_for_other_users();
        if suspended.is_ok() {
            suspended = self.seal(&mut lock(&self.state), Mode::Suspended);
        }
        if suspended.is_err() {
            self.is_live.store(true, SeqCst);
        }
        suspended
    }

    fn wait_for_other_users(&self) -> Result<()> {
        let own_calls = ActiveCall::count_on(self.id);
        let started = Instant::now();
        while self.users.load(SeqCst) > own_calls {
            if started.elapsed() > BUSY_LIMIT {
                return Err(Error::runtime("cannot capture a stream that another thread is using"));
            }
            std::thread::sleep(Duration::from_micros(50));
        }
        Ok(())
    }

    /// Records the mark that covers all its work, and changes to a mode that allows no more.
    fn seal(&self, state: &mut State, mode: Mode) -> Result<()> {
        if self.has_dependents() {
            self.mark(state)?;
        }
        state.mode = mode;
        self.complete_if_drained(state);
        Ok(())
    }

    /// Ends its part in a capture. It takes work again, unless the driver has lost it.
    pub(super) fn resume(&self, is_lost: bool) {
        let state = &mut *lock(&self.state);
        self.advance(state);
        if is_lost {
            state.mode = Mode::Lost;
            self.complete_if_drained(state);
        } else {
            state.mode = Mode::Live;
            self.is_live.store(true, SeqCst);
        }
    }

    /// Ends a branch, and gives what its work uses.
    pub(super) fn end_branch(&self) -> KeptObjects {
        self.close_as(Mode::Closed);
        std::mem::take(&mut lock(&self.state).kept)
    }

    /// Stops all use of the handle, after the last object has gone. It waits if Tenon created the
    /// stream, or if work writes host memory, which the caller may read straight afterwards.
    pub(super) fn close(&self) {
        if self.is_lost() {
            self.never_destroy();
            lock(&self.state).waited = Fences::default();
            return;
        }
        let is_own = self.is_own();
        if !is_own && !self.has_dependents() {
            return self.close_as(Mode::Closed);
        }
        if matches!(self.is_in_host_capture(), Ok(true)) {
            self.never_destroy();
            return self.close_as(Mode::Untracked);
        }
        let must_wait = is_own || self.writes_host();
        if !must_wait && self.close_without_waiting().is_ok() {
            return;
        }
        // If the wait fails, the device has had a fault, which leaves no work running.
        let _ = self.native.finish();
        self.close_as(Mode::Closed);
    }

    fn close_without_waiting(&self) -> Result<()> {
        if self.native.is_idle()? {
            self.close_as(Mode::Closed);
            return Ok(());
        }
        let state = &mut *lock(&self.state);
        state.waited = Fences::default();
        self.seal(state, Mode::Closed)
    }

    /// `Mode::Closed` says that all its work is done.
    fn close_as(&self, mode: Mode) {
        let mut state = lock(&self.state);
        state.mode = mode;
        state.waited = Fences::default();
        if mode == Mode::Closed {
            self.note_complete(&mut state, END);
        }
        // Destroying the native stream may wait, so it is done with no lock held.
        let owned = state.owned.take();
        drop(state);
        drop(owned);
    }

    pub(super) fn is_closed(&self) -> bool {
        !matches!(lock(&self.state).mode, Mode::Live | Mode::Suspended)
    }

    /// Whether it is closed, and all its work is known to be done.
    pub(super) fn is_finished(&self) -> bool {
        self.completed.load(Acquire) == END
    }

    /// Whether Tenon created the native stream.
    pub(super) fn is_own(&self) -> bool {
        lock(&self.state).owned.is_some()
    }

    /// Leaks Tenon's own native stream, when destroying it would harm a capture or crash a driver.
    pub(super) fn never_destroy(&self) {
        std::mem::forget(lock(&self.state).owned.take());
    }
}
