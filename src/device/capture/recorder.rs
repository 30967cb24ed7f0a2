//! Order between the streams of one capture.

use super::{Member, OPEN, abandon_orphans};
use crate::device::any_stream::AnyStream;
use crate::device::gpu_stream::{Fence, GpuStream, Mark};
use crate::device::graph_pool::CaptureMemory;
use crate::error::{Error, Result};
use crate::object::KeepAlive;
use std::sync::Arc;

/// Where the work of a stream that is in a capture goes.
pub(in crate::device) struct Recorder {
    pub(in crate::device) memory: Arc<CaptureMemory>,
    /// `None` on the CPU.
    pub(in crate::device) branch: Option<Arc<GpuStream>>,
}

/// A point in a capture, at which an event was recorded.
#[derive(Clone)]
pub(in crate::device) struct CapturePoint {
    capture: u64,
    /// `None` on the CPU, whose steps are in the order of submission.
    mark: Option<(Fence, Mark)>,
}

impl Recorder {
    /// Marks the work so far of its stream.
    pub(in crate::device) fn point(&self) -> Result<CapturePoint> {
        let mark = self.branch.as_ref().map(GpuStream::mark_branch).transpose()?;
        Ok(CapturePoint { capture: self.memory.id, mark })
    }

    pub(in crate::device) fn has(&self, point: &CapturePoint) -> bool {
        self.memory.id == point.capture
    }

    /// Orders its stream after a point of the same capture.
    pub(in crate::device) fn join(&self, point: &CapturePoint) -> Result<()> {
        if let Some(branch) = &self.branch
            && let Some((fence, mark)) = &point.mark
            && !fence.is_on(branch)
        {
            branch.join(mark)?;
            branch.note_waited(fence.clone());
        }
        Ok(())
    }
}

impl CapturePoint {
    /// Whether its capture is still open.
    pub(in crate::device) fn is_open(&self) -> bool {
        abandon_orphans();
        OPEN.lock().iter().any(|open| open.id() == self.capture)
    }

    /// Refuses a point in another thread's capture.
    pub(in crate::device) fn require_own(&self) -> Result<()> {
        if OPEN.lock().iter().any(|open| open.id() == self.capture && open.belongs_to_this_thread())
        {
            return Ok(());
        }
        Err(Error::runtime("the event was recorded in a capture that belongs to another thread"))
    }

    /// Brings a live stream into the capture, after this point. The capture keeps its `object`.
    pub(in crate::device) fn fork(&self, stream: &AnyStream, object: KeepAlive) -> Result<()> {
        stream.suspend()?;
        let member = Member::new(stream, self.capture, Some(object));
        let mut result = Ok(());
        if let Some(branch) = &member.branch
            && let Some((fence, mark)) = &self.mark
        {
            result = branch.fork(mark);
            branch.note_waited(fence.clone());
        }
        // After a failure the driver may still have forked it, and only an end can undo that.
        let is_forked = result.is_ok() || matches!(stream.native().is_captured(), Ok(true));
        let mut open = OPEN.lock();
        if is_forked && let Some(capture) = open.iter_mut().find(|open| open.id() == self.capture) {
            capture.members.push(member);
            return result;
        }
        drop(open);
        if let Some(branch) = &member.branch {
            branch.end_branch();
        }
        stream.resume(false);
        result
    }
}
