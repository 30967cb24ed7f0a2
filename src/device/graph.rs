//! Graphs: capturing a stream's work, and launching it again.

use super::access::Access;
use super::allocation::{Allocation, GraphUses, addresses, order_after};
use super::capture::{self, Ending, Recording, during_capture, lost};
use super::device::Device;
use super::empty::plain_allocation;
use super::gpu_stream::GpuStream;
use super::graph_pool::{GraphMemory, GraphPool, Launches, PoolGraph};
use super::hal::{CaptureStatus, Memory, Unique, kind, unsupported};
use super::kept::KeptObjects;
use super::layout::View;
use super::resource::Owned;
use super::steps::Step;
use super::stream::Stream;
use super::submit::Use;
use crate::error::{Error, Result, raised};
use crate::object::{Obj, Ref};
use crate::sync::lock;
use crate::trace;
use crate::types::dynamic_type;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

/// Recorded work that can be launched again.
///
/// It keeps alive all that its work uses, and a stream keeps it while a launch is under way.
pub(crate) struct Graph {
    device: &'static Device,
    /// The CPU has steps instead.
    executable: Option<Owned<Unique<kind::GraphExec>>>,
    steps: Vec<Step>,
    uses: Arc<GraphUses>,
    uses_host: bool,
    writes_host: bool,
    /// Where `submit` notes the batch of its last use.
    last_use: AtomicU64,
    _kept: Vec<KeptObjects>,
    _allocations: Vec<(Arc<Allocation>, Access)>,
    pool: Arc<GraphPool>,
}

dynamic_type!(final Graph = "tenon.Graph");

impl Stream {
    /// With `share`, the capture allocates from that graph's pool. The CPU's graphs share nothing,
    /// since their launches on different threads cannot be ordered.
    pub(crate) fn begin_capture(&self, share: Option<&Graph>) -> Result<()> {
        if self.device.runtime().graphs.is_none() && !self.device.is_cpu() {
            return Err(unsupported("graphs"));
        }
        if let Some(graph) = share {
            self.require_device(graph.device, "graph to share with")?;
        }
        self.require_uncaptured("begin another capture")?;
        self.native_stream().require_capturable()?;
        let pool = match share {
            Some(graph) if !self.device.is_cpu() => Arc::clone(&graph.pool),
            _ => GraphPool::new(self.device),
        };
        capture::begin(&self.state, [self.device.id].into_iter().chain(self.alias), pool)
    }

    pub(crate) fn end_capture(&self) -> Result<Ref<Graph>> {
        let recording = self.close_capture(Ending::Finish)?.expect("a graph was asked for");
        let graph = Graph::new(self.device, recording);
        if let Some(graphs) = self.device.runtime().graphs
            && let Some(executable) = &graph.executable
        {
            let upload = || graphs.upload(executable.handle(), self.native_stream().handle);
            // After a failure, the first launch does the same, and reports it.
            let _ = self.submit_without_step([], || self.context().run_relaxed(upload));
        }
        Ok(Ref::new(graph))
    }

    /// Keeps the thread's raised error, which is usually why the capture is being abandoned.
    pub(crate) fn abandon_capture(&self) -> Result<()> {
        let reason = raised::take();
        let closed = self.close_capture(Ending::Abandon);
        match (closed, reason) {
            (Ok(_), None) => {}
            (Ok(_), Some(reason)) => raised::set(reason),
            (Err(error), None) => return Err(error),
            (Err(_), Some(reason)) => return Err(self.noting_loss(reason.into())),
        }
        Ok(())
    }

    /// Captures what `record` gives to this stream, with its device current.
    pub(crate) fn capture(&self, record: impl FnOnce() -> Result<()>) -> Result<Ref<Graph>> {
        self.begin_capture(None)?;
        match self.context().run_foreign(record) {
            Ok(()) => self.end_capture(),
            Err(error) => {
                let _ = self.abandon_capture();
                Err(self.noting_loss(error))
            }
        }
    }

    fn close_capture(&self, ending: Ending) -> Result<Option<Recording>> {
        self.device.runtime().require_alive()?;
        capture::abandon_orphans();
        if self.state.is_live() || self.is_lost() {
            return Err(Error::runtime("no capture has begun on this stream"));
        }
        capture::end(&self.state, ending).map_err(|error| self.noting_loss(error))
    }

    fn is_lost(&self) -> bool {
        self.device.runtime().is_alive() && self.state.gpu().is_some_and(|gpu| gpu.is_lost())
    }

    /// Adds to an error's message that the stream is lost, if it is.
    #[cold]
    fn noting_loss(&self, error: Error) -> Error {
        if !self.is_lost() {
            return error;
        }
        let error = error.into_object();
        let message = [error.message(), b"; ", lost().message()].concat();
        error.with_message(&message).into()
    }
}

impl Graph {
    fn new(device: &'static Device, recording: Recording) -> Self {
        let Recording { executable, steps, kept, memory, writes_host } = recording;
        let GraphMemory { capture, pool, allocations, allocated, uses_host } = memory;
        let uses = Arc::new(GraphUses::default());
        if executable.is_some() {
            for (allocation, access) in &allocations {
                // One that the capture allocated may lie over the graph's own earlier temporaries.
                let is_own = allocation.capture() == Some(capture);
                allocation.attach(&uses, if is_own { Access::Write } else { *access });
            }
            let uses = Arc::downgrade(&uses);
            let graphs = &mut lock(&pool.launches).graphs;
            graphs.retain(|graph| graph.uses.strong_count() > 0);
            graphs.push(PoolGraph { uses, written: allocated, to_preserve: Vec::new() });
        }
        Self {
            device,
            executable,
            steps,
            uses,
            uses_host,
            writes_host,
            last_use: AtomicU64::new(0),
            _kept: kept,
            _allocations: allocations,
            pool,
        }
    }

    /// The `CUgraphExec`, `hipGraphExec_t` or ACL model. 0 on the CPU.
    pub(crate) fn native(&self) -> usize {
        self.executable.as_ref().map_or(0, |executable| executable.handle().bits())
    }
}

impl Obj<Graph> {
    #[inline]
    pub(crate) fn launch(&self, stream: &Stream) -> Result<()> {
        stream.require_device(self.device, "graph")?;
        stream.require_live(LAUNCH)?;
        let _span = trace::span("launch graph", String::new);
        let Some(gpu) = stream.state.gpu() else {
            return (0..self.steps.len()).try_for_each(|at| self.run_step(stream, at));
        };
        if self.pool.preserves_tensors.load(Ordering::Acquire) {
            self.allocate_backups()?;
        }
        let uses = [Use::object(self.as_object(), Some(&self.last_use))];
        stream.submit_without_step(uses, || gpu.native.context.run(|| self.queue(stream, gpu)))
    }
}

const LAUNCH: &str = "launch a graph";

/// A GPU's launch.
impl Graph {
    #[inline(always)]
    fn queue(&self, stream: &Stream, gpu: &Arc<GpuStream>) -> Result<()> {
        let (Some(graphs), Some(executable)) = (self.device.runtime().graphs, &self.executable)
        else {
            return Err(unsupported("graphs"));
        };
        // In the host's capture, HIP would run the graph once and report success.
        if graphs.status(gpu.native.handle)? != CaptureStatus::None {
            return Err(during_capture(LAUNCH));
        }
        let launches = &mut *lock(&self.pool.launches);
        if !self.uses.is_current_on(gpu) {
            self.order(gpu, launches)?;
        }
        let launch = || graphs.launch(executable.handle(), gpu.native.handle);
        let result = if self.pool.preserves_tensors.load(Ordering::Acquire) {
            self.preserving(stream, launches, &launch)
        } else {
            launch()
        };
        // A mark that closed the batch meanwhile may have been recorded ahead of the launch.
        if !self.uses.is_current_on(gpu) {
            let _ = self.order(gpu, launches);
        }
        result
    }

    /// Orders the stream after all other work on the graph's memory, and notes the launch.
    #[inline(never)]
    fn order(&self, gpu: &Arc<GpuStream>, launches: &mut Launches) -> Result<()> {
        let launch = gpu.now();
        let mut conflicts = self.uses.conflicts();
        if let Some(last) = &launches.last {
            conflicts.add(last.clone());
        }
        order_after(gpu, &conflicts)?;
        if self.uses_host {
            addresses::note_host_use(launch.clone());
        }
        if self.writes_host {
            gpu.note_host_write();
        }
        launches.last = Some(launch.clone());
        self.uses.note_launch(launch, &conflicts);
        Ok(())
    }

    /// The other graphs' tensors that its temporaries overwrite.
    fn to_preserve(&self, launches: &Launches) -> Vec<Arc<Allocation>> {
        let is_this = |graph: &&PoolGraph| std::ptr::eq(graph.uses.as_ptr(), &*self.uses);
        let Some(own) = launches.graphs.iter().find(is_this) else { return Vec::new() };
        own.to_preserve.iter().filter_map(Weak::upgrade).collect()
    }

    #[cold]
    fn allocate_backups(&self) -> Result<()> {
        let tensors = self.to_preserve(&lock(&self.pool.launches));
        for tensor in tensors.iter().filter(|tensor| tensor.backup.get().is_none()) {
            let backup = plain_allocation(self.device, Memory::Device, tensor.range.len())?;
            tensor.backup.get_or_init(|| backup);
        }
        Ok(())
    }

    /// Runs `launch` between a save and a restore of the other graphs' tensors that it overwrites.
    #[cold]
    fn preserving(
        &self,
        stream: &Stream,
        launches: &Launches,
        launch: &dyn Fn() -> Result<()>,
    ) -> Result<()> {
        let tensors = self.to_preserve(launches);
        let pairs = || tensors.iter().filter_map(|tensor| Some((tensor, tensor.backup.get()?)));
        for (tensor, backup) in pairs() {
            self.copy_block(stream, tensor, backup, tensor.range.len())?;
        }
        let mut result = launch();
        for (tensor, backup) in pairs() {
            result = result.and(self.copy_block(stream, backup, tensor, tensor.range.len()));
        }
        result
    }

    fn copy_block(
        &self,
        stream: &Stream,
        from: &Allocation,
        to: &Allocation,
        bytes: usize,
    ) -> Result<()> {
        assert!(bytes <= from.range.len().min(to.range.len()));
        let from = View::run(from.range.start, bytes, self.device.id);
        let to = View::run(to.range.start, bytes, self.device.id);
        // SAFETY: these are two blocks of this device. The launch is among the tensor's last uses,
        // and the backup is plain memory, so neither is reused before the copy is done.
        unsafe { stream.router().copy_directly(&from, &to) }
    }
}

/// The CPU's launch.
impl Graph {
    #[inline]
    fn run_step(&self, stream: &Stream, at: usize) -> Result<()> {
        let step = &self.steps[at];
        let position = || format!("step {} of {}", at + 1, self.steps.len());
        let _span = trace::span("graph step", position);
        let result = match step {
            Step::Copy { from, to } => stream.copy(from, to),
            Step::Fill { tensor, element } => stream.fill(tensor, element),
            Step::Call(call) => call.with_arguments(|args| {
                // SAFETY: whoever captured the call keeps its arguments valid for the graph's life.
                unsafe { stream.call(&call.function, args) }?;
                Ok(())
            }),
        };
        result.map_err(|error| error.within(format_args!("{} of the graph, {step}", position())))
    }
}
