//! Graphs: captured work, with all that it uses.

use super::Stream;
use super::holds::ObjectSet;
use crate::device::Device;
use crate::device::context::Owned;
use crate::device::select::Named;
use crate::error::{Error, Result};
use crate::object::Obj;
use crate::types::{dynamic_type, lock};
use std::sync::Mutex;

/// One recorded step, to be given to the stream that launches the graph.
pub(in crate::device) type Work = Box<dyn Fn(&Stream) -> Result<()> + Send + Sync>;

pub(super) enum Program {
    Recorded(Vec<Work>),
    /// A driver lets one thread at a time use an executable graph.
    Executable(Mutex<Owned>),
}

/// A stream keeps it while a launch is under way, and it keeps the rest.
pub(crate) struct Graph {
    pub(super) device: &'static Device,
    pub(super) program: Program,
    pub(super) _kept: ObjectSet,
}

dynamic_type!(final Graph = "tenon.Graph");

impl Obj<Graph> {
    #[inline]
    pub(crate) fn launch(&self, stream: &Stream) -> Result<()> {
        const WHAT: &str = "launch a graph";
        stream.require_device(self.device, "graph")?;
        // Asking the driver is worth its time only where the host is likely to capture.
        if stream.queue.is_own {
            stream.require_live(WHAT)
        } else {
            stream.require_uncaptured(WHAT)
        }?;
        match &self.program {
            Program::Recorded(steps) => steps.iter().try_for_each(|step| step(stream)),
            Program::Executable(graph) => {
                let backend = self.device.backend;
                let launch = || backend.launch_graph(lock(graph).handle(), stream.handle());
                stream.keep([self.as_object()], self.device.run(launch))
            }
        }
    }
}

impl Stream {
    /// Refuses a graph, an event or a kernel of another device.
    #[inline]
    pub(in crate::device) fn require_device(&self, device: &Device, what: &str) -> Result<()> {
        if std::ptr::eq(device, self.device()) {
            return Ok(());
        }
        let (theirs, ours) = (Named(device.id), Named(self.device().id));
        Err(Error::value(format!("the {what} is on {theirs}, but the stream is on {ours}")))
    }
}
