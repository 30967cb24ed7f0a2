//! Begins and ends captures, and knows which are open.

use super::graph::{Graph, Program, Work};
use super::holds::ObjectSet;
use super::{CAPTURING, LIVE, LOST, Mode, Queue, Stream, lost};
use crate::abi::DLDevice;
use crate::device::backend::{CaptureStatus, Handle, Resource};
use crate::device::context::{Owned, Release};
use crate::env;
use crate::error::{Error, ErrorRef, Result, raised};
use crate::object::Ref;
use crate::tensor::TensorObj;
use crate::types::{lock, lock_table};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

pub(super) struct Capture {
    thread: Thread,
    pub(super) kept: ObjectSet,
    steps: Vec<Work>,
    /// What invalidated it. The driver would only repeat that something did.
    first_error: Option<ErrorRef>,
}

struct Open {
    queue: Arc<Queue>,
    thread: Thread,
    /// The environment's stream before this one.
    outer: usize,
}

/// The oldest first.
static OPEN: Mutex<Vec<Open>> = Mutex::new(Vec::new());
/// Its length, so that an allocation seldom needs the lock.
static OPEN_COUNT: AtomicUsize = AtomicUsize::new(0);

type Thread = libc::pthread_t;

fn this_thread() -> Thread {
    // SAFETY: it takes nothing and cannot fail.
    unsafe { libc::pthread_self() }
}

/// A device, and a stream of it that the driver is capturing.
type Captured<'a> = (DLDevice, Handle<'a>);

impl Open {
    fn is_on(&self, (device, stream): Captured) -> bool {
        self.queue.device.id == device && self.queue.handle == stream
    }
}

/// Whether Tenon began the capture: on that very stream, or on one from which a kernel on this
/// thread may have forked it.
pub(in crate::device) fn is_own_capture(stream: Captured) -> bool {
    let may_fork = |open: &Open| open.thread == this_thread() && open.queue.device.id == stream.0;
    lock_table(&OPEN).iter().any(|open| open.is_on(stream) || may_fork(open))
}

/// Gives a new tensor to this thread's captures, and to the one on `stream`.
#[inline]
pub(in crate::device) fn keep_in_captures(tensor: &TensorObj, stream: Option<Captured>) {
    if OPEN_COUNT.load(Ordering::Relaxed) == 0 {
        return;
    }
    let keeps = |open: &&Open| {
        let is_related = open.thread == this_thread() || stream.is_some_and(|on| open.is_on(on));
        is_related && open.queue.device.runtime.is_alive()
    };
    for open in lock_table(&OPEN).iter().filter(keeps) {
        if let Some(capture) = &mut lock(&open.queue.state).capture {
            capture.kept.insert(tensor.as_object());
        }
    }
}

fn other_thread() -> Error {
    Error::runtime("the stream is in a capture that belongs to another thread")
}

impl Stream {
    pub(crate) fn begin_capture(&self) -> Result<()> {
        const WHAT: &str = "begin another capture";
        let (device, queue, thread) = (self.device(), &self.queue, this_thread());
        self.require_uncaptured(WHAT)?;
        {
            let mut state = lock(&queue.state);
            if state.capture.is_some() {
                return Err(other_thread());
            }
            let (kept, steps) = Default::default();
            state.capture = Some(Capture { thread, kept, steps, first_error: None });
            queue.status.store(CAPTURING, Ordering::Relaxed);
        }
        let mut is_begun = false;
        let mut result = env::stream::replace(device.id, self.native()).map(|outer| {
            let mut open = lock_table(&OPEN);
            open.push(Open { queue: Arc::clone(queue), thread, outer: outer as usize });
            OPEN_COUNT.store(open.len(), Ordering::Relaxed);
        });
        if !device.is_inline {
            device.runtime.captures().open += 1;
            let begin = || device.backend.begin_capture(self.handle()).map(|()| is_begun = true);
            result = result.and_then(|()| device.run(begin));
        }
        result.inspect_err(|_| drop(self.close(is_begun, false)))
    }

    pub(crate) fn end_capture(&self) -> Result<Ref<Graph>> {
        self.require_own_capture()?;
        let graph = self.close(true, true)?;
        graph.ok_or_else(|| Error::internal("a capture gave no graph"))
    }

    /// Leaves any raised error in place, since that is usually the reason.
    pub(crate) fn abandon_capture(&self) -> Result<()> {
        let reason = raised::take();
        let result = self.require_own_capture().and_then(|()| self.close(true, false).map(drop));
        match (result, reason) {
            (Ok(()), Some(reason)) => raised::set(reason),
            (Err(_), Some(reason)) => return Err(self.noting_loss(reason.into())),
            (result, None) => result?,
        }
        Ok(())
    }

    /// Captures what `record` gives to this stream, with its device current.
    pub(crate) fn capture(&self, record: impl FnOnce() -> Result<()>) -> Result<Ref<Graph>> {
        self.begin_capture()?;
        match self.device().run_as(true, record) {
            Ok(()) => self.end_capture(),
            Err(error) => {
                let _ = self.abandon_capture();
                Err(self.noting_loss(error))
            }
        }
    }

    /// Adds to an error's message that the stream is lost, if it is.
    #[cold]
    fn noting_loss(&self, error: Error) -> Error {
        if self.queue.usable_handle().is_some() {
            return error;
        }
        let error = error.into_object();
        let message = [error.message(), b"; ", lost().message()].concat();
        let noted = ErrorRef::create([error.kind(), &message, error.backtrace()], error.links());
        noted.unwrap_or(error).into()
    }

    /// Nobody is left to end it, whichever thread began it.
    pub(super) fn abandon_on_release(&self) {
        if self.queue.status.load(Ordering::Relaxed) == CAPTURING {
            let _ = self.close(true, false);
        }
    }

    fn require_own_capture(&self) -> Result<()> {
        self.device().runtime.require_alive()?;
        match &lock(&self.queue.state).capture {
            Some(capture) if capture.thread == this_thread() => Ok(()),
            Some(_) => Err(other_thread()),
            None => Err(Error::runtime("no capture has begun on this stream")),
        }
    }

    #[cold]
    pub(super) fn admit_to_capture(&self) -> Result<Mode> {
        match &lock(&self.queue.state).capture {
            None => Ok(Mode::Live),
            Some(capture) if capture.thread != this_thread() => Err(other_thread()),
            Some(Capture { first_error: Some(error), .. }) => Err(error.clone().into()),
            Some(_) if self.device().is_inline => Ok(Mode::Recording),
            Some(_) => Ok(Mode::Captured),
        }
    }

    /// Adds a step to this thread's capture on an inline device.
    pub(in crate::device) fn add_step(&self, work: Work) {
        if let Some(capture) = &mut lock(&self.queue.state).capture {
            capture.steps.push(work);
        }
    }

    /// Remembers the error if it is the one that has invalidated a capture, and passes it on.
    #[cold]
    pub(super) fn note_failure(&self, error: Error) -> Error {
        let device = self.device();
        let status = || device.run(|| device.backend.capture_status(self.handle()));
        if !matches!(self.admit(), Ok(Mode::Captured))
            || !matches!(status(), Ok(CaptureStatus::Invalidated))
        {
            return error;
        }
        let error = error.into_object();
        if let Some(capture) = &mut lock(&self.queue.state).capture {
            capture.first_error.get_or_insert_with(|| error.clone());
        }
        error.into()
    }

    /// Undoes all that `begin_capture` did. Without `wants_graph`, only a lost stream is an error.
    fn close(&self, is_begun: bool, wants_graph: bool) -> Result<Option<Ref<Graph>>> {
        let device = self.device();
        let (mut executable, mut is_lost, mut result) = (None, false, Ok(()));
        if is_begun && !device.is_inline {
            result = device.run_surely(|| {
                let ended = device.backend.end_capture(self.handle(), wants_graph);
                is_lost = ended.is_lost;
                executable = ended.graph?.map(|graph| Owned::new(device, Resource::Graph, graph));
                Ok(())
            });
        }
        self.restore_environment();
        let capture = {
            let mut state = lock(&self.queue.state);
            self.queue.status.store(if is_lost { LOST } else { LIVE }, Ordering::Relaxed);
            state.capture.take()
        };
        if !device.is_inline {
            let mut captures = device.runtime.captures();
            captures.open -= 1;
            let due =
                if captures.open == 0 { std::mem::take(&mut captures.postponed) } else { vec![] };
            drop(captures);
            due.into_iter().for_each(Release::run);
        }
        let Some(Capture { kept, steps, first_error, .. }) = capture else { return Ok(None) };
        match result.map_err(|error| first_error.map_or(error, Error::from)) {
            Err(error) if is_lost => Err(self.noting_loss(error)),
            _ if !wants_graph => Ok(None),
            result => result.map(|()| {
                let program = executable.map_or(Program::Recorded(steps), |graph| {
                    Program::Executable(Mutex::new(graph))
                });
                Some(Ref::new(Graph { device, program, _kept: kept }))
            }),
        }
    }

    /// Captures need not end in the reverse order of their beginning.
    fn restore_environment(&self) {
        let (device, native) = (self.device().id, self.handle().bits());
        let mut open = lock_table(&OPEN);
        let Some(at) = open.iter().position(|open| open.queue.id == self.queue.id) else { return };
        let Open { thread, outer, .. } = open.remove(at);
        OPEN_COUNT.store(open.len(), Ordering::Relaxed);
        let is_inner = |open: &&mut Open| {
            open.thread == thread && open.queue.device.id == device && open.outer == native
        };
        if let Some(inner) = open[at..].iter_mut().find(is_inner) {
            inner.outer = outer;
        } else if thread == this_thread() {
            let _ = env::stream::replace(device, outer as _);
        }
    }
}
