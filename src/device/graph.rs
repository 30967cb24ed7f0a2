//! Graphs: captured work, with all that it uses.

use super::captures::Recording;
use super::command::Command;
use super::device::Device;
use super::hal::{CaptureStatus, Unique, kind, unsupported};
use super::lease::{self, OrderedLoan};
use super::resource::Owned;
use super::stream::{Stream, during_capture};
use super::track::ObjectSet;
use crate::error::{Result, try_collect};
use crate::object::{Obj, Ref};
use crate::sync::lock;
use crate::trace;
use crate::types::dynamic_type;
use std::sync::{Arc, Mutex};

/// It keeps alive all that its work uses, and a stream keeps it while a launch is under way.
pub(crate) struct Graph {
    device: &'static Device,
    /// A driver lets one thread at a time use its graph. A synchronous device has commands instead.
    executable: Option<Mutex<Executable>>,
    commands: Vec<Command>,
    /// The stream-ordered memory among what it keeps.
    loans: Vec<Arc<OrderedLoan>>,
    pub(super) kept: ObjectSet,
    writes_host: bool,
}

struct Executable {
    graph: Owned<Unique<kind::GraphExec>>,
    /// The stream's id and `lease::moves` at the last launch. While both match, no loan has moved.
    ordered: (u64, u64),
}

dynamic_type!(final Graph = "tenon.Graph");

impl Stream {
    pub(crate) fn end_capture(&self) -> Result<Ref<Graph>> {
        let Recording { executable, commands, kept, writes_host } = self.close_capture(true)?;
        let loans = kept.iter().filter_map(|object| OrderedLoan::of(object.downcast()?).cloned());
        let loans = try_collect(loans.map(Ok))?;
        Ok(Ref::new(Graph {
            device: self.device,
            executable: executable.map(|graph| Mutex::new(Executable { graph, ordered: (0, 0) })),
            commands,
            loans,
            kept,
            writes_host,
        }))
    }

    /// Captures what `record` gives to this stream, with its device current.
    pub(crate) fn capture(&self, record: impl FnOnce() -> Result<()>) -> Result<Ref<Graph>> {
        self.begin_capture()?;
        match self.context().run_foreign(record) {
            Ok(()) => self.end_capture(),
            Err(error) => {
                let _ = self.abandon_capture();
                Err(self.noting_loss(error))
            }
        }
    }

    fn run(&self, command: &Command) -> Result<()> {
        match command {
            Command::Copy { from, to } => self.copy(from, to),
            Command::Fill { tensor, element } => self.fill(tensor, element),
            Command::Call(call) => self.call(&call.function, call.args()?).map(drop),
        }
    }
}

impl Obj<Graph> {
    #[inline]
    fn run_step(&self, stream: &Stream, at: usize) -> Result<()> {
        let step = || format!("step {} of {}", at + 1, self.commands.len());
        let _span = trace::span("graph step", step);
        stream.run(&self.commands[at]).map_err(|error| {
            let what = match &self.commands[at] {
                Command::Copy { .. } => "a copy".into(),
                Command::Fill { .. } => "a fill".into(),
                Command::Call(call) => format!("a call of {}", call.function.label()),
            };
            error.within(format_args!("{} of the graph, {what}", step()))
        })
    }

    #[inline]
    pub(crate) fn launch(&self, stream: &Stream) -> Result<()> {
        const WHAT: &str = "launch a graph";
        stream.require_device(self.device, "graph")?;
        let ticket = stream.admit_outside_capture(WHAT)?;
        let _span = trace::span("launch graph", String::new);
        let Some(executable) = &self.executable else {
            return (0..self.commands.len()).try_for_each(|at| self.run_step(stream, at));
        };
        let graphs = self.device.runtime().graphs.ok_or_else(|| unsupported("graphs"))?;
        let result = stream.context().run(|| {
            // In the host's capture, HIP would run the graph once and report success.
            if graphs.status(stream.handle())? != CaptureStatus::None {
                return Err(during_capture(WHAT));
            }
            let Executable { graph, ordered } = &mut *lock(executable);
            if !self.loans.is_empty() && *ordered != (stream.inner.id, lease::moves()) {
                let now = (stream.inner.id, lease::moves());
                self.loans.iter().try_for_each(|loan| loan.order_before(&stream.queue))?;
                *ordered = now;
            }
            graphs.launch(graph.handle(), stream.handle())
        });
        if self.writes_host {
            stream.note_write_to_host(&ticket);
        }
        stream.keep(ticket, [self.as_object()], result)
    }
}
