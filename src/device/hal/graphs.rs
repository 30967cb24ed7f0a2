//! The optional part of a back end that captures work as graphs.
#![forbid(unsafe_code)]

use super::{GraphHandle, StreamHandle, Unique, kind};
use crate::error::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CaptureStatus {
    None,
    Active,
    Invalidated,
}

/// How a capture ended.
pub(crate) struct Ended {
    /// The executable graph, if one was asked for.
    pub(crate) graph: Result<Option<Unique<kind::GraphExec>>>,
    /// The stream may never be used again, nor even destroyed.
    pub(crate) is_lost: bool,
}

pub(crate) trait Graphs: Sync {
    /// Sets this thread's capture mode to relaxed, which allows the calls that another stream's
    /// capture would forbid. Returns the previous mode.
    fn relax(&self) -> Result<i32>;
    fn restore_mode(&self, mode: i32) -> Result<()>;
    /// The default stream counts as capturing while any stream that synchronizes with it is.
    fn status(&self, stream: StreamHandle) -> Result<CaptureStatus>;
    /// Whether a copy or a fill on this stream invalidates the captures of all others.
    fn breaks_captures(&self, stream: StreamHandle) -> bool;

    /// Begins a capture that any thread may end.
    fn begin(&self, stream: StreamHandle) -> Result<()>;
    fn end(&self, stream: StreamHandle, wants_graph: bool) -> Ended;
    /// One thread at a time for each graph.
    fn launch(&self, graph: GraphHandle, stream: StreamHandle) -> Result<()>;
}
