//! Captures a stream's work once, to launch it many times.

use crate::handle::{SharedHandle, create};
use crate::runtime::check;
use crate::sys::index;
use crate::{Device, Error, Result, Stream, ValueView};
use std::cell::Cell;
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
    home: Option<ThreadId>,
}

thread_local! {
    /// How many of this thread's calls on streams have passed a value that is not `Send`.
    static BOUND_CALLS: Cell<u64> = const { Cell::new(0) };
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
        BOUND_CALLS.set(BOUND_CALLS.get() + 1);
    }
}

/// Abandons a capture that an error or a panic has left open.
struct OpenCapture<'a>(&'a Stream);

impl Drop for OpenCapture<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle is a stream, and a NULL output abandons its capture.
        drop(unsafe { check!(TenonGraphEnd(self.0.handle.raw(), std::ptr::null_mut())) });
    }
}

impl Stream {
    /// Records the copies, fills, calls and launches that `record` gives to this stream, in place
    /// of running them. If it fails or panics the capture is abandoned, and the stream is usable.
    ///
    /// A GPU runs a called function now, and records what that queues. The CPU records the call
    /// itself, which returns None.
    pub fn capture(&self, record: impl FnOnce() -> Result<()>) -> Result<Graph> {
        let bound_before = BOUND_CALLS.get();
        // SAFETY: the handle is a stream.
        unsafe { check!(TenonGraphBegin(self.handle.raw())) }?;
        let open = OpenCapture(self);
        record()?;
        std::mem::forget(open);
        // SAFETY: the handle is a stream.
        let handle = unsafe { create!(TenonGraphEnd(self.handle.raw())) }?;
        let is_bound = self.device() == Device::CPU && BOUND_CALLS.get() != bound_before;
        Ok(Graph { handle, home: is_bound.then(|| thread::current().id()) })
    }
}

impl Graph {
    /// Replays it, with the same addresses and numbers, on any stream of its device.
    ///
    /// A graph of the CPU whose calls take a container or a reflected object is refused
    /// on any thread but the one that captured it, since those are not `Send`.
    #[inline]
    pub fn launch(&self, stream: &Stream) -> Result<()> {
        if self.home.is_some_and(|home| home != thread::current().id()) {
            return Err(Error::runtime(
                "this graph passes a container or an object, so only its own thread may launch it",
            ));
        }
        // SAFETY: the handles are a graph and a stream.
        unsafe { check!(TenonGraphLaunch(self.handle.raw(), stream.handle.raw())) }
    }
}
