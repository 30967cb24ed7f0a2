//! The captures that are open, each of which belongs to one thread.
#![forbid(unsafe_code)]

mod recorder;

pub(super) use recorder::{CapturePoint, Recorder};

use super::any_stream::AnyStream;
use super::gpu_stream::{GpuStream, other_thread};
use super::graph_pool::{CaptureMemory, GraphMemory, GraphPool};
use super::hal::{CaptureStatus, Graphs, Unique, kind};
use super::kept::KeptObjects;
use super::native::NativeStream;
use super::resource::{self, Owned};
use super::steps::Step;
use super::thread::ThreadId;
use crate::abi::DLDevice;
use crate::env;
use crate::error::{Error, ErrorRef, Result};
use crate::object::{KeepAlive, Object};
use crate::os::ThreadExit;
use crate::sync::Mutex;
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
    for open in OPEN.lock().iter_mut() {
        if open.thread == thread {
            open.thread = None;
        }
    }
});

struct Capture {
    /// `None` once that thread has ended.
    thread: Option<ThreadId>,
    /// The stream that it began on, and then those that were forked from it.
    members: Vec<Member>,
    memory: Arc<CaptureMemory>,
    /// The plain tensors that its thread has allocated meanwhile.
    kept: KeptObjects,
    /// The CPU's work, in the order of submission, which satisfies every event.
    steps: Vec<Step>,
    /// The error that invalidated it. Later calls report this, not the driver's "invalidated".
    first_error: Option<ErrorRef>,
    replaced: Vec<Replaced>,
}

/// A stream in a capture.
struct Member {
    stream: AnyStream,
    /// `None` on the CPU.
    branch: Option<Arc<GpuStream>>,
    /// A forked stream cannot be released until the capture ends.
    _object: Option<KeepAlive>,
}

/// An environment stream that the capture has taken the place of.
struct Replaced {
    slot: env::stream::Slot,
    device: DLDevice,
    /// The handle that the slot had before.
    outer: usize,
}

/// How a capture ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    /// It gives a `Recording`.
    Finish,
    /// Its work is dropped. That fails only if the driver loses the stream.
    Abandon,
    /// The driver refused to begin it.
    NeverBegun,
}

/// What a capture has recorded.
pub(super) struct Recording {
    pub(super) executable: Option<Owned<Unique<kind::GraphExec>>>,
    pub(super) steps: Vec<Step>,
    pub(super) kept: Vec<KeptObjects>,
    pub(super) memory: GraphMemory,
    /// Its work may write memory that the host reads.
    pub(super) writes_host: bool,
}

impl Member {
    fn new(stream: &AnyStream, capture: u64, object: Option<KeepAlive>) -> Self {
        let branch = stream.gpu().map(|stream| stream.new_branch(capture));
        Self { stream: stream.clone(), branch, _object: object }
    }
}

impl Capture {
    fn id(&self) -> u64 {
        self.memory.id
    }

    /// The stream that it began on.
    fn origin(&self) -> &NativeStream<'static> {
        self.members[0].stream.native()
    }

    fn belongs_to_this_thread(&self) -> bool {
        self.thread == Some(ThreadId::current())
    }

    fn has(&self, stream: &AnyStream) -> bool {
        self.position(stream).is_some()
    }

    fn position(&self, stream: &AnyStream) -> Option<usize> {
        self.members.iter().position(|member| member.stream.id() == stream.id())
    }

    fn member_with(&self, native: &NativeStream) -> Option<&Member> {
        self.members.iter().find(|member| member.stream.native().is_same(native))
    }

    fn recorder(&self, member: &Member) -> Recorder {
        Recorder { memory: Arc::clone(&self.memory), branch: member.branch.clone() }
    }
}

/// Begins a capture on a live stream, and makes that the environment's stream for `devices`.
pub(super) fn begin(
    stream: &AnyStream,
    devices: impl Iterator<Item = DLDevice>,
    pool: Arc<GraphPool>,
) -> Result<()> {
    let NativeStream { context, handle } = *stream.native();
    let mut slots = Vec::new();
    for device in devices {
        slots.push((device, env::stream::Slot::of(device)?));
    }
    AT_THREAD_EXIT.arm();
    stream.suspend()?;
    let mut replaced = Vec::new();
    for (device, slot) in slots {
        let outer = slot.replace(handle.bits() as _) as usize;
        replaced.push(Replaced { slot, device, outer });
    }
    let memory = CaptureMemory::new(pool);
    let capture = Capture {
        thread: Some(ThreadId::current()),
        members: vec![Member::new(stream, memory.id, None)],
        memory,
        kept: KeptObjects::default(),
        steps: Vec::new(),
        first_error: None,
        replaced,
    };
    let mut open = OPEN.lock();
    open.push(capture);
    OPEN_COUNT.store(open.len(), Ordering::Relaxed);
    drop(open);

    let Some(graphs) = context.runtime.graphs else { return Ok(()) };
    context.runtime.open_capture();
    let mut is_begun = false;
    let result = context.run(|| {
        graphs.begin(handle)?;
        is_begun = true;
        graphs.add_root(handle)
    });
    if result.is_err()
        && let Some(capture) = take(|open| open.has(stream))
    {
        let _ = capture.close(if is_begun { Ending::Abandon } else { Ending::NeverBegun });
    }
    result
}

/// Runs `body` on this thread's capture that has the stream, with the stream's index in it. `None`
/// if there is no such capture.
fn with_own<T>(stream: &AnyStream, body: impl FnOnce(&mut Capture, usize) -> T) -> Option<T> {
    let mut open = OPEN.lock();
    for capture in open.iter_mut().filter(|open| open.belongs_to_this_thread()) {
        if let Some(at) = capture.position(stream) {
            return Some(body(capture, at));
        }
    }
    None
}

/// For a stream that does not accept live work. `None` if it does now, since its capture's thread
/// has ended.
#[cold]
pub(super) fn recorder_of(stream: &AnyStream) -> Result<Option<Recorder>> {
    let own = with_own(stream, |capture, at| match &capture.first_error {
        Some(error) => Err(error.clone().into()),
        None => Ok(capture.recorder(&capture.members[at])),
    });
    if let Some(recorder) = own {
        return recorder.map(Some);
    }
    abandon_orphans();
    if stream.is_live() {
        return Ok(None);
    }
    let is_lost = stream.gpu().is_some_and(|gpu| gpu.is_lost());
    Err(if is_lost { lost() } else { other_thread() })
}

/// The recorder of a native stream that is a member of this thread's capture.
pub(super) fn recorder_of_native(native: &NativeStream) -> Option<Recorder> {
    let open = OPEN.lock();
    let mut own = open.iter().filter(|open| open.belongs_to_this_thread());
    own.find_map(|capture| Some(capture.recorder(capture.member_with(native)?)))
}

#[cold]
pub(super) fn lost() -> Error {
    Error::runtime("the driver lost this stream when a capture on it failed; create another")
}

#[cold]
pub(super) fn during_capture(what: &str) -> Error {
    Error::runtime(format!("cannot {what} during a capture"))
}

/// Adds a step to this thread's capture on the CPU.
pub(super) fn save(stream: &AnyStream, step: Step) -> Result<()> {
    // A refused step must be dropped outside the lock, since that may run deleters.
    let mut step = Some(step);
    let saved = with_own(stream, |capture, _| {
        capture.steps.try_reserve(1)?;
        capture.steps.extend(step.take());
        Ok(())
    });
    saved.ok_or_else(other_thread)?
}

/// Remembers an error of recorded work, if that has invalidated the capture.
#[cold]
pub(super) fn note_error(stream: &AnyStream, error: Error) -> Error {
    if !matches!(stream.native().capture_status(), Ok(CaptureStatus::Invalidated)) {
        return error;
    }
    let error = error.into_object();
    // A called function may have ended the capture itself.
    with_own(stream, |capture, _| {
        capture.first_error.get_or_insert_with(|| error.clone());
    });
    error.into()
}

/// Ends this thread's capture that began on the stream.
pub(super) fn end(stream: &AnyStream, ending: Ending) -> Result<Option<Recording>> {
    let position = with_own(stream, |_, at| at).ok_or_else(other_thread)?;
    if position != 0 {
        return Err(Error::runtime(
            "the stream is a fork: end the capture on the stream that began it",
        ));
    }
    let capture = take(|open| open.has(stream)).ok_or_else(other_thread)?;
    capture.close(ending)
}

/// Abandons the capture on a stream that is being released, whichever thread began it.
pub(super) fn abandon_on(stream: &AnyStream) {
    if let Some(capture) = take(|open| open.position(stream) == Some(0)) {
        let _ = capture.close(Ending::Abandon);
    }
}

/// Abandons the captures whose threads have ended.
pub(super) fn abandon_orphans() {
    let is_orphan =
        |open: &Capture| open.thread.is_none() && open.origin().context.runtime.is_alive();
    while let Some(orphan) = take(is_orphan) {
        let _ = orphan.close(Ending::Abandon);
    }
}

/// Whether a capturing native stream is in one of Tenon's captures. Any capture of this thread on
/// the same device counts, since a kernel may have forked the stream from it.
pub(super) fn is_own(native: &NativeStream) -> bool {
    let may_fork = |open: &Capture| {
        open.belongs_to_this_thread() && open.origin().context.has_same_device(&native.context)
    };
    OPEN.lock().iter().any(|open| open.member_with(native).is_some() || may_fork(open))
}

/// Gives a new tensor of plain memory to this thread's captures, and to the one on `stream`.
#[inline]
pub(super) fn keep(tensor: &Object, stream: Option<&NativeStream>) {
    if OPEN_COUNT.load(Ordering::Relaxed) == 0 {
        return;
    }
    for open in OPEN.lock().iter_mut() {
        let has_stream = stream.is_some_and(|stream| open.member_with(stream).is_some());
        let is_alive = open.origin().context.runtime.is_alive();
        if is_alive && (has_stream || open.belongs_to_this_thread()) {
            open.kept.insert(tensor, 0, 0);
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
    let is_restored = capture.restore_environment(&mut open[at..]);
    drop(open);
    // Its thread is inside a call on another stream, and will put this handle back in the environment
    // when that returns. So the stream must never be destroyed.
    if !is_restored && let Some(origin) = capture.members[0].stream.gpu() {
        origin.never_destroy();
    }
    Some(capture)
}

/// Ending one.
impl Capture {
    /// Puts back the environment streams that it replaced. `later` has the open captures that began
    /// after it. False if it is another thread's, whose environment now has some other stream.
    fn restore_environment(&self, later: &mut [Capture]) -> bool {
        let native = self.origin().handle.bits();
        let mut is_restored = true;
        for Replaced { slot, device, outer } in &self.replaced {
            let same_thread = later.iter_mut().filter(|other| other.thread == self.thread);
            let mut replaced_since = same_thread.flat_map(|other| &mut other.replaced);
            let inner =
                replaced_since.find(|inner| inner.device == *device && inner.outer == native);
            if let Some(inner) = inner {
                // Captures need not end in reverse order. The inner one will restore it instead.
                inner.outer = *outer;
            } else if self.belongs_to_this_thread() {
                slot.replace(*outer as _);
            } else if self.thread.is_some() {
                is_restored &= slot.replace_if(native as _, *outer as _);
            }
        }
        is_restored
    }

    /// Ends the driver's capture, and makes the streams live again.
    fn close(self, ending: Ending) -> Result<Option<Recording>> {
        let runtime = self.origin().context.runtime;
        let mut is_lost = false;
        let executable = match runtime.graphs {
            Some(graphs) if ending != Ending::NeverBegun => {
                self.end_in_driver(graphs, ending, &mut is_lost)
            }
            _ => Ok(None),
        };
        let memory = self.memory.finish();
        let mut writes_host = false;
        let mut kept = vec![self.kept];
        for branch in self.members.iter().filter_map(|member| member.branch.as_ref()) {
            writes_host |= branch.writes_host();
            kept.push(branch.end_branch());
        }
        self.members[0].stream.resume(is_lost);
        for Member { stream, .. } in &self.members[1..] {
            // A failed end may leave a fork capturing for ever.
            let is_stuck = executable.is_err() && matches!(stream.native().is_captured(), Ok(true));
            stream.resume(is_stuck);
        }
        if runtime.graphs.is_some() {
            resource::close_capture(runtime);
        }
        match executable {
            Ok(executable) if ending == Ending::Finish => {
                let steps = self.steps;
                let memory = memory?;
                Ok(Some(Recording { executable, steps, kept, memory, writes_host }))
            }
            Err(error) if ending == Ending::Finish || is_lost => {
                Err(self.first_error.map_or(error, Error::from))
            }
            _ => Ok(None),
        }
    }

    /// Joins the forks and ends the capture. Sets `is_lost` if that leaves the stream unusable.
    fn end_in_driver(
        &self,
        graphs: &dyn Graphs,
        ending: Ending,
        is_lost: &mut bool,
    ) -> Result<Option<Owned<Unique<kind::GraphExec>>>> {
        // HIP loses a stream whose capture ends with a fork open, so a failed join is tried again.
        for fork in &self.members[1..] {
            if self.join(fork).is_err() {
                let _ = self.join(fork);
            }
        }
        let NativeStream { context, handle } = *self.origin();
        let mut executable = None;
        context.run_cleanup(|| {
            let ended = graphs.end(handle, ending == Ending::Finish);
            *is_lost = ended.is_lost;
            executable = ended.graph?.map(|graph| Owned::new(&context, graph));
            Ok(())
        })?;
        Ok(executable)
    }

    /// Orders the stream that it began on after a fork's work.
    fn join(&self, fork: &Member) -> Result<()> {
        let end_of_fork = self.recorder(fork).point()?;
        self.recorder(&self.members[0]).join(&end_of_fork)
    }
}
