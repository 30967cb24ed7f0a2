//! Captures a stream's work once, to launch it many times.

use crate::handle::{SharedHandle, create};
use crate::runtime::{check, output};
use crate::sys::index;
use crate::tensor::Uses;
use crate::{Error, Result, Stream, ValueView};
use std::cell::RefCell;
use std::sync::Arc;
use std::thread::{self, ThreadId};

/// Recorded work, from [`Stream::capture`]. It keeps the tensors and functions that it uses.
///
/// ```
/// use tenon::{DataType, Device, Stream, Tensor};
///
/// let stream = Stream::new(Device::preferred()?)?;
/// let x = Tensor::zeros(&[2], DataType::F32, stream.device())?;
/// let graph = stream.capture(|| stream.fill(&x, 1.5f32))?;
/// graph.launch(&stream)?;
/// assert_eq!(stream.download::<f32>(&x)?, [1.5, 1.5]);
/// # Ok::<(), tenon::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Graph {
    handle: SharedHandle,
    /// The only thread that may launch it, if its calls take values that are not `Send`.
    only_thread: Option<ThreadId>,
    /// The host memory that a launch touches.
    uses: Arc<Uses>,
}

/// What the operations of a capture need, which each launch of its graph then needs too.
#[derive(Default)]
struct Recording {
    uses: Uses,
    /// A call has been passed a value that is not `Send`.
    is_thread_bound: bool,
}

thread_local! {
    /// One for each capture that is open on this thread, the innermost last. Work on any stream
    /// counts for all of them, since that stream may have joined.
    static RECORDINGS: RefCell<Vec<Recording>> = const { RefCell::new(Vec::new()) };
}

fn update_recordings(change: impl FnMut(&mut Recording)) {
    // This fails only while the thread ends, when `capture` cannot start either.
    _ = RECORDINGS.try_with(|open| open.borrow_mut().iter_mut().for_each(change));
}

/// Gives a stream work that reads or writes tensors, and which it may run or record.
#[inline]
pub(super) fn submit<T>(uses: &Uses, work: impl FnOnce() -> T) -> T {
    note_uses(uses);
    uses.locked(work)
}

/// Tells the open captures of host memory that their launches will touch.
#[inline]
pub(super) fn note_uses(uses: &Uses) {
    if !uses.is_empty() {
        update_recordings(|recording| recording.uses.extend(uses));
    }
}

/// A graph of the CPU passes a call's arguments again at each launch, so it must know of those
/// that are not `Send`.
#[inline]
pub(super) fn note_arguments(args: &[ValueView]) {
    use index::*;
    let is_shareable = |arg: &ValueView| {
        matches!(arg.type_index(), NONE..=OBJECT | STR | BYTES | FUNCTION | SHAPE | TENSOR | MODULE)
    };
    if !args.iter().all(is_shareable) {
        update_recordings(|recording| recording.is_thread_bound = true);
    }
}

/// Abandons a capture that an error or a panic has left open.
struct OpenCapture<'a>(&'a Stream);

impl Drop for OpenCapture<'_> {
    fn drop(&mut self) {
        RECORDINGS.with_borrow_mut(Vec::pop);
        // SAFETY: the handle is a stream, and a NULL output abandons its capture.
        _ = unsafe { check!(TenonGraphEnd(self.0.handle.raw(), std::ptr::null_mut())) };
    }
}

impl Stream {
    /// Records the copies, fills, calls and launches that `record` gives to this stream, in place
    /// of running them. If it fails or panics the capture is abandoned, and the stream is usable.
    ///
    /// A GPU runs a called function now, and records what that queues. The CPU records the call
    /// itself, which returns None.
    pub fn capture(&self, record: impl FnOnce() -> Result<()>) -> Result<Graph> {
        // SAFETY: the handle is a stream.
        unsafe { check!(TenonGraphBegin(self.handle.raw())) }?;
        self.record_and_end(record)
    }

    /// As [`capture`](Self::capture), and the new graph has its temporaries in the same memory as
    /// `graph`. Tenon orders their launches.
    pub fn capture_sharing(
        &self,
        graph: &Graph,
        record: impl FnOnce() -> Result<()>,
    ) -> Result<Graph> {
        // SAFETY: the handles are a stream and a graph.
        unsafe { check!(TenonGraphBeginSharing(self.handle.raw(), graph.handle.raw())) }?;
        self.record_and_end(record)
    }

    fn record_and_end(&self, record: impl FnOnce() -> Result<()>) -> Result<Graph> {
        RECORDINGS.with_borrow_mut(|open| open.push(Recording::default()));
        let open = OpenCapture(self);
        record()?;
        std::mem::forget(open);
        let recording = RECORDINGS.with_borrow_mut(Vec::pop);
        let Recording { mut uses, is_thread_bound } = recording.expect("it was pushed above");
        // SAFETY: the handle is a stream.
        let handle = unsafe { create!(TenonGraphEnd(self.handle.raw())) }?;
        uses.remove_repeats();
        // A GPU's graph keeps no arguments: its functions ran during the capture.
        let keeps_arguments = self.device().is_host_memory();
        let only_thread =
            if is_thread_bound && keeps_arguments { Some(thread::current().id()) } else { None };
        Ok(Graph { handle, only_thread, uses: Arc::new(uses) })
    }
}

impl Graph {
    /// The driver's own handle, which lives as long as this graph. It is null on the CPU.
    pub fn native(&self) -> Result<*mut std::ffi::c_void> {
        // SAFETY: the handle is a graph.
        unsafe { output!(TenonGraphGetNative(self.handle.raw())) }
    }

    /// Replays it, with the same addresses and numbers, on any stream of its device.
    ///
    /// A graph of the CPU whose calls take a container or a reflected object is refused
    /// on any thread but the one that captured it, since those are not `Send`.
    #[inline]
    pub fn launch(&self, stream: &Stream) -> Result<()> {
        if let Some(only_thread) = self.only_thread {
            if only_thread != thread::current().id() {
                return Err(Error::runtime(
                    "this graph passes a container or an object, so only its own thread may launch it",
                ));
            }
            update_recordings(|recording| recording.is_thread_bound = true);
        }
        // SAFETY: the handles are a graph and a stream.
        submit(&self.uses, || unsafe {
            check!(TenonGraphLaunch(self.handle.raw(), stream.handle.raw()))
        })
    }
}
