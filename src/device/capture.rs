//! The captures that are open, each of which belongs to one thread.
#![forbid(unsafe_code)]

use super::cpu_stream::CpuStream;
use super::gpu_stream::{Fence, GpuStream, Mark, other_thread};
use super::graph_pool::{CaptureMemory, GraphMemory, GraphPool};
use super::hal::{CaptureStatus, Graphs, Unique, kind};
use super::kept::Kept;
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
    OPEN.lock().iter_mut().filter(|open| open.thread == thread).for_each(|open| open.thread = None);
});

/// The state behind a `Stream` object.
#[derive(Clone)]
pub(super) enum AnyStream {
    Cpu(Arc<CpuStream>),
    Gpu(Arc<GpuStream>),
}

struct Capture {
    /// `None` once that thread has ended.
    thread: Option<ThreadId>,
    /// The stream that it began on, and then those that were forked from it.
    members: Vec<Member>,
    memory: Arc<CaptureMemory>,
    /// The plain tensors that its thread has allocated meanwhile.
    kept: Kept,
    /// The CPU's work, in the order of submission, which satisfies every event.
    steps: Vec<Step>,
    /// The error that invalidated it. Later calls report this, not the driver's "invalidated".
    first_error: Option<ErrorRef>,
    replaced: Vec<Replaced>,
}

struct Member {
    stream: AnyStream,
    branch: Option<Arc<GpuStream>>,
    /// A forked stream cannot be released until the capture ends.
    _object: Option<KeepAlive>,
}

/// An environment stream that the capture has taken the place of.
struct Replaced {
    slot: env::stream::Slot,
    device: DLDevice,
    outer: usize,
}

/// Where the work of a stream that is in a capture goes.
pub(super) struct Recorder {
    pub(super) memory: Arc<CaptureMemory>,
    /// `None` on the CPU.
    pub(super) branch: Option<Arc<GpuStream>>,
}

/// A point in a capture, at which an event was recorded.
#[derive(Clone)]
pub(super) struct Point {
    capture: u64,
    /// `None` on the CPU.
    mark: Option<(Fence, Mark)>,
}

/// What a capture has recorded.
pub(super) struct Recording {
    pub(super) executable: Option<Owned<Unique<kind::GraphExec>>>,
    pub(super) steps: Vec<Step>,
    pub(super) kept: Vec<Kept>,
    pub(super) memory: GraphMemory,
    /// Its work may write memory that the host reads.
    pub(super) writes_host: bool,
}

impl AnyStream {
    pub(super) fn id(&self) -> u64 {
        match self {
            Self::Cpu(stream) => stream.id,
            Self::Gpu(stream) => stream.id,
        }
    }

    #[inline(always)]
    pub(super) fn native(&self) -> &NativeStream<'static> {
        match self {
            Self::Cpu(stream) => &stream.native,
            Self::Gpu(stream) => &stream.native,
        }
    }

    #[inline(always)]
    pub(super) fn gpu(&self) -> Option<&Arc<GpuStream>> {
        if let Self::Gpu(stream) = self { Some(stream) } else { None }
    }

    /// False in a capture of Tenon's, and once it is lost.
    #[inline(always)]
    pub(super) fn accepts_work(&self) -> bool {
        match self {
            Self::Cpu(stream) => stream.accepts_work(),
            Self::Gpu(stream) => stream.accepts_work(),
        }
    }

    fn suspend(&self) -> Result<()> {
        match self {
            Self::Cpu(stream) => stream.suspend(),
            Self::Gpu(stream) => stream.suspend(),
        }
    }

    fn resume(&self, is_lost: bool) {
        match self {
            Self::Cpu(stream) => stream.resume(),
            Self::Gpu(stream) => stream.resume(is_lost),
        }
    }
}

impl Member {
    fn new(stream: &AnyStream, capture: u64, object: Option<KeepAlive>) -> Self {
        let branch = stream.gpu().map(|stream| stream.new_branch(capture));
        Self { stream: stream.clone(), branch, _object: object }
    }
}

impl Capture {
    fn origin(&self) -> &NativeStream<'static> {
        self.members[0].stream.native()
    }

    fn belongs_to_this_thread(&self) -> bool {
        self.thread == Some(ThreadId::current())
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
    let slots = devices.map(|device| Ok((device, env::stream::Slot::of(device)?)));
    let slots = slots.collect::<Result<Vec<_>>>()?;
    AT_THREAD_EXIT.arm();
    stream.suspend()?;
    let replaced = slots.into_iter().map(|(device, slot)| {
        let outer = slot.replace(handle.bits() as _) as usize;
        Replaced { slot, device, outer }
    });
    let memory = CaptureMemory::new(pool);
    let capture = Capture {
        thread: Some(ThreadId::current()),
        members: vec![Member::new(stream, memory.id, None)],
        memory,
        kept: Kept::default(),
        steps: Vec::new(),
        first_error: None,
        replaced: replaced.collect(),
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
        && let Some(capture) = take(|open| open.position(stream).is_some())
    {
        let _ = capture.close(is_begun, false);
    }
    result
}

/// Runs `body` on this thread's capture that has the stream, with the stream's index in it.
fn with_own<T>(stream: &AnyStream, body: impl FnOnce(&mut Capture, usize) -> T) -> Result<T> {
    let mut open = OPEN.lock();
    for capture in open.iter_mut().filter(|open| open.belongs_to_this_thread()) {
        if let Some(at) = capture.position(stream) {
            return Ok(body(capture, at));
        }
    }
    Err(other_thread())
}

/// For a stream that does not accept live work. `None` if it does now, since its capture's thread
/// has ended.
#[cold]
pub(super) fn recorder_of(stream: &AnyStream) -> Result<Option<Recorder>> {
    let own = with_own(stream, |capture, at| match &capture.first_error {
        Some(error) => Err(error.clone().into()),
        None => Ok(Some(capture.recorder(&capture.members[at]))),
    });
    own.unwrap_or_else(|other_thread| {
        abandon_orphans();
        match stream.gpu() {
            _ if stream.accepts_work() => Ok(None),
            Some(gpu) if gpu.is_lost() => Err(lost()),
            _ => Err(other_thread),
        }
    })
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
    with_own(stream, |capture, _| {
        capture.steps.try_reserve(1)?;
        capture.steps.extend(step.take());
        Ok(())
    })?
}

/// Remembers an error of recorded work, if that has invalidated the capture.
#[cold]
pub(super) fn note_error(stream: &AnyStream, error: Error) -> Error {
    if !matches!(stream.native().capture_status(), Ok(CaptureStatus::Invalidated)) {
        return error;
    }
    let error = error.into_object();
    // A called function may have ended the capture itself.
    let _ = with_own(stream, |capture, _| _ = capture.first_error.get_or_insert(error.clone()));
    error.into()
}

impl Recorder {
    /// Marks the work so far of its stream.
    pub(super) fn point(&self) -> Result<Point> {
        let mark = self.branch.as_ref().map(GpuStream::mark_branch).transpose()?;
        Ok(Point { capture: self.memory.id, mark })
    }

    pub(super) fn has(&self, point: &Point) -> bool {
        self.memory.id == point.capture
    }

    /// Orders its stream after a point of the same capture.
    pub(super) fn join(&self, point: &Point) -> Result<()> {
        if let Some((branch, (fence, mark))) = self.branch.as_ref().zip(point.mark.as_ref())
            && fence.stream.id != branch.id
        {
            branch.join(mark)?;
            branch.note_waited(fence.clone());
        }
        Ok(())
    }
}

impl Point {
    /// Whether its capture is still open.
    pub(super) fn is_open(&self) -> bool {
        abandon_orphans();
        OPEN.lock().iter().any(|open| open.memory.id == self.capture)
    }

    /// Refuses another thread's.
    pub(super) fn require_own(&self) -> Result<()> {
        let is_own =
            |open: &Capture| open.memory.id == self.capture && open.belongs_to_this_thread();
        if OPEN.lock().iter().any(is_own) {
            return Ok(());
        }
        Err(Error::runtime("the event was recorded in a capture that belongs to another thread"))
    }

    /// Brings a live stream into the capture, after this point.
    pub(super) fn fork(&self, stream: &AnyStream, object: KeepAlive) -> Result<()> {
        stream.suspend()?;
        let member = Member::new(stream, self.capture, Some(object));
        let mut result = Ok(());
        if let Some((branch, (fence, mark))) = member.branch.as_ref().zip(self.mark.as_ref()) {
            result = branch.fork(mark);
            branch.note_waited(fence.clone());
        }
        // After a failure the driver may still have forked it, and only an end can undo that.
        let is_forked = result.is_ok() || matches!(stream.native().is_captured(), Ok(true));
        let mut open = OPEN.lock();
        match open.iter_mut().find(|open| open.memory.id == self.capture) {
            Some(capture) if is_forked => capture.members.push(member),
            _ => {
                drop(open);
                member.branch.iter().for_each(|branch| drop(branch.end_branch()));
                stream.resume(false);
            }
        }
        result
    }
}

/// Ends this thread's capture that began on the stream. Without `wants_graph` it is abandoned, and
/// fails only if the driver loses the stream.
pub(super) fn end(stream: &AnyStream, wants_graph: bool) -> Result<Option<Recording>> {
    if with_own(stream, |_, at| at)? != 0 {
        return Err(Error::runtime(
            "the stream is a fork: end the capture on the stream that began it",
        ));
    }
    let capture = take(|open| open.position(stream).is_some()).ok_or_else(other_thread)?;
    capture.close(true, wants_graph)
}

/// Abandons the capture on a stream that is being released, whichever thread began it.
pub(super) fn abandon_on(stream: &AnyStream) {
    if let Some(capture) = take(|open| open.position(stream) == Some(0)) {
        let _ = capture.close(true, false);
    }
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
        if (open.belongs_to_this_thread() || has_stream) && open.origin().context.runtime.is_alive()
        {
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
    let native = capture.origin().handle.bits();
    let mut is_in_use = false;
    for Replaced { slot, device, outer } in &capture.replaced {
        // Captures need not end in the reverse order of their beginning.
        let later = open[at..].iter_mut().filter(|later| later.thread == capture.thread);
        let mut later = later.flat_map(|later| &mut later.replaced);
        match later.find(|inner| inner.device == *device && inner.outer == native) {
            Some(inner) => inner.outer = *outer,
            None if capture.belongs_to_this_thread() => _ = slot.replace(*outer as _),
            None if capture.thread.is_none() => {}
            // If the owning thread is inside a call on another stream, it will restore this handle
            // when that returns, so the stream must never be destroyed.
            None => is_in_use |= !slot.replace_if(native as _, *outer as _),
        }
    }
    drop(open);
    if let Some(origin) = capture.members[0].stream.gpu().filter(|_| is_in_use) {
        origin.never_destroy();
    }
    Some(capture)
}

impl Capture {
    /// Ends the driver's capture, if it `is_begun`, and makes the streams live again.
    fn close(self, is_begun: bool, wants_graph: bool) -> Result<Option<Recording>> {
        let runtime = self.origin().context.runtime;
        let mut is_lost = false;
        let executable = match runtime.graphs.filter(|_| is_begun) {
            Some(graphs) => self.end_in_driver(graphs, wants_graph, &mut is_lost),
            None => Ok(None),
        };
        let memory = self.memory.finish();
        let branches = || self.members.iter().filter_map(|member| member.branch.as_ref());
        let writes_host = branches().any(|branch| branch.writes_host());
        let mut kept: Vec<_> = branches().map(|branch| branch.end_branch()).collect();
        kept.push(self.kept);
        self.members[0].stream.resume(is_lost);
        for Member { stream, .. } in &self.members[1..] {
            stream.resume(executable.is_err() && matches!(stream.native().is_captured(), Ok(true)));
        }
        if runtime.graphs.is_some() {
            resource::close_capture(runtime);
        }
        match executable {
            Err(error) if is_lost || wants_graph => {
                Err(self.first_error.map_or(error, Error::from))
            }
            Ok(executable) if wants_graph => {
                let steps = self.steps;
                let memory = memory?;
                Ok(Some(Recording { executable, steps, kept, memory, writes_host }))
            }
            _ => Ok(None),
        }
    }

    fn end_in_driver(
        &self,
        graphs: &dyn Graphs,
        wants_graph: bool,
        is_lost: &mut bool,
    ) -> Result<Option<Owned<Unique<kind::GraphExec>>>> {
        // HIP loses a stream whose capture ends with a fork open, so a failed join is tried again.
        for fork in &self.members[1..] {
            let _ = self.join(fork).or_else(|_| self.join(fork));
        }
        let NativeStream { context, handle } = *self.origin();
        let mut executable = None;
        context.run_cleanup(|| {
            let ended = graphs.end(handle, wants_graph);
            *is_lost = ended.is_lost;
            executable = ended.graph?.map(|graph| Owned::new(&context, graph));
            Ok(())
        })?;
        Ok(executable)
    }

    fn join(&self, fork: &Member) -> Result<()> {
        self.recorder(&self.members[0]).join(&self.recorder(fork).point()?)
    }
}
