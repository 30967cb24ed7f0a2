//! The optional part of a back end that captures work as graphs.
#![forbid(unsafe_code)]

use super::{GraphHandle, Handle, StreamHandle, Unique, kind};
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

/// The nodes that a capturing stream's next work would come after. They last until the capture ends.
pub(crate) type CaptureNodes = Vec<Handle<'static, kind::Node>>;

pub(crate) trait Graphs: Sync {
    /// Sets this thread's capture mode to relaxed, which allows the calls that another stream's
    /// capture would forbid. Returns the previous mode.
    fn relax(&self) -> Result<i32>;
    fn restore_mode(&self, mode: i32) -> Result<()>;
    /// The default stream counts as capturing while any stream that synchronizes with it is.
    fn status(&self, stream: StreamHandle) -> Result<CaptureStatus>;
    /// Whether a copy or a fill on this stream invalidates the captures of all others.
    fn breaks_captures(&self, stream: StreamHandle) -> bool;

    /// Begins a capture that any thread may end. The stream is not the default one.
    fn begin(&self, stream: StreamHandle) -> Result<()>;
    /// Called straight after `begin`, for a driver whose graphs need a single first node.
    fn add_root(&self, _stream: StreamHandle) -> Result<()> {
        Ok(())
    }
    /// `None` unless the streams of one capture must be ordered by `depend_on`, and not by events.
    fn last_nodes(&self, _stream: StreamHandle) -> Result<Option<CaptureNodes>> {
        Ok(None)
    }
    /// Orders a capturing stream's later work after nodes of the same capture.
    fn depend_on(&self, _stream: StreamHandle, _nodes: &CaptureNodes) -> Result<()> {
        Ok(())
    }
    fn end(&self, stream: StreamHandle, wants_graph: bool) -> Ended;
    /// Does ahead of time what the first launch would, where the driver can.
    fn upload(&self, _graph: GraphHandle, _stream: StreamHandle) -> Result<()> {
        Ok(())
    }
    /// One thread at a time for each graph.
    fn launch(&self, graph: GraphHandle, stream: StreamHandle) -> Result<()>;
}

/// Runs `body` in the relaxed capture mode, so that it invalidates no other stream's capture.
pub(crate) fn relaxed<T>(
    graphs: Option<&dyn Graphs>,
    body: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let Some(graphs) = graphs else { return body() };
    let mode = graphs.relax()?;
    let result = body();
    let restored = graphs.restore_mode(mode);
    let value = result?;
    restored?;
    Ok(value)
}
