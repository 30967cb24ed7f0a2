//! The one path of all work: check the mode, order, run or record, and keep.
#![forbid(unsafe_code)]

use super::access::Access;
use super::allocation::{Allocation, addresses, use_on_host};
use super::any_stream::AnyStream;
use super::capture::{self, Recorder};
use super::gpu_stream::GpuStream;
use super::graph_pool::CaptureMemory;
use super::hal::Memory;
use super::registry::Registration;
use super::steps::Step;
use crate::abi::{DLTensor, device_type};
use crate::error::Result;
use crate::object::Object;
use crate::tensor::TensorObj;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// A batch and an access share one word, as `batch * ACCESS_RADIX + access`.
const ACCESS_RADIX: u64 = 4;

/// An object that a piece of work needs.
#[derive(Clone, Copy)]
pub(super) struct Use<'a> {
    object: &'a Object,
    access: Access,
    /// The batch and the access of the object's last noted use. While that batch is open, a repeat
    /// needs nothing more: another stream's conflicting use would have closed it.
    last_use: Option<&'a AtomicU64>,
    /// Whether the stream keeps the object alive until the work is done.
    is_kept: bool,
}

impl<'a> Use<'a> {
    #[inline(always)]
    pub(super) fn tensor(tensor: &'a TensorObj, access: Access) -> Self {
        Self { object: tensor.as_object(), access, last_use: tensor.last_use(), is_kept: true }
    }

    /// For a tensor that whoever queues the work keeps alive, as the consumer of an export does.
    pub(super) fn unkept(tensor: &'a TensorObj, access: Access) -> Self {
        Self { object: tensor.as_object(), access, last_use: None, is_kept: false }
    }

    /// For a tensor that a function or a kernel is given, with no word of what it does to it.
    #[inline(always)]
    pub(super) fn undeclared(tensor: &'a TensorObj) -> Self {
        Self::tensor(tensor, if tensor.is_read_only() { Access::Read } else { Access::MayWrite })
    }

    /// For an object that is no tensor, and only has to stay alive.
    #[inline(always)]
    pub(super) fn object(object: &'a Object, last_use: Option<&'a AtomicU64>) -> Self {
        Self { object, access: Access::Read, last_use, is_kept: true }
    }

    /// Whether that batch already has this use, or a stronger one.
    #[inline(always)]
    fn is_noted_in(&self, batch: u64) -> bool {
        let last = self.last_use.map_or(0, |last| last.load(Ordering::Acquire));
        let last_batch = last / ACCESS_RADIX;
        let last_access = last % ACCESS_RADIX;
        last_batch == batch && last_access >= self.access as u64
    }

    fn note_in(&self, batch: u64) {
        if let Some(last) = self.last_use {
            last.store(batch * ACCESS_RADIX + self.access as u64, Ordering::Release);
        }
    }
}

/// Gives a stream one piece of work. `work` runs it, or queues it on the native stream. In the CPU's
/// capture, `save` describes it instead. Every tensor that it touches is among `uses`.
///
/// The uses are kept after a failure too, since a part of the work may have been queued.
#[inline(always)]
pub(super) fn submit<'a>(
    stream: &AnyStream,
    uses: impl Iterator<Item = Use<'a>> + Clone,
    work: impl FnOnce() -> Result<()>,
    save: impl FnOnce(&CaptureMemory) -> Result<Step>,
) -> Result<()> {
    match stream {
        AnyStream::Cpu(_) => submit_on_cpu(stream, uses, work, save),
        AnyStream::Gpu(gpu) => submit_on_gpu(stream, gpu, uses, work),
    }
}

#[inline(always)]
fn submit_on_cpu<'a>(
    stream: &AnyStream,
    mut uses: impl Iterator<Item = Use<'a>>,
    work: impl FnOnce() -> Result<()>,
    save: impl FnOnce(&CaptureMemory) -> Result<Step>,
) -> Result<()> {
    if !stream.is_live()
        && let Some(recorder) = capture::recorder_of(stream)?
    {
        return save_on_cpu(stream, &recorder.memory, &mut uses, save);
    }
    wait_on_cpu(uses)?;
    work()
}

#[inline(always)]
fn submit_on_gpu<'a>(
    stream: &AnyStream,
    gpu: &Arc<GpuStream>,
    uses: impl Iterator<Item = Use<'a>> + Clone,
    work: impl FnOnce() -> Result<()>,
) -> Result<()> {
    gpu.native.context.runtime.require_alive()?;
    let in_use = gpu.enter();
    let mut recorder = None;
    if !gpu.is_live() {
        recorder = boxed_recorder_of(stream)?;
    }
    let capture = recorder.as_ref().map(|recorder| &*recorder.memory);
    // In a capture, the work goes to the stream's branch.
    let target = recorder.as_ref().and_then(|recorder| recorder.branch.as_ref()).unwrap_or(gpu);

    let batch = target.open_batch();
    let mut needs_sweep = false;
    if !uses.clone().all(|used| used.is_noted_in(batch)) {
        needs_sweep = note_all(target, capture, &mut uses.clone())?;
    }
    let result = work();
    // A mark that closed the batch meanwhile may have been recorded ahead of this work.
    if target.open_batch() != batch {
        note_again(target, capture, &mut uses.clone());
    }

    drop(in_use);
    if needs_sweep {
        gpu.sweep();
    }
    match result {
        Err(error) if recorder.is_some() => Err(capture::note_error(stream, error)),
        result => result,
    }
}

/// Boxed, so that live work carries only a null pointer.
#[cold]
fn boxed_recorder_of(stream: &AnyStream) -> Result<Option<Box<Recorder>>> {
    Ok(capture::recorder_of(stream)?.map(Box::new))
}

/// True if the stream has kept enough new objects to need a sweep.
#[inline(never)]
fn note_all(
    stream: &Arc<GpuStream>,
    capture: Option<&CaptureMemory>,
    uses: &mut dyn Iterator<Item = Use>,
) -> Result<bool> {
    let mut needs_sweep = false;
    for used in uses.filter(|used| !used.is_noted_in(stream.open_batch())) {
        needs_sweep |= note(stream, capture, used)?;
    }
    Ok(needs_sweep)
}

/// Orders the stream for one use, and makes the object outlast the open batch. True if the stream
/// needs a sweep.
fn note(stream: &Arc<GpuStream>, capture: Option<&CaptureMemory>, used: Use) -> Result<bool> {
    let batch = stream.open_batch();
    let Some(tensor) = used.object.downcast::<DLTensor>() else {
        let needs_sweep = stream.keep(used.object, 0);
        used.note_in(batch);
        return Ok(needs_sweep);
    };
    let allocations = Allocation::covering(tensor);
    let is_kept_by_allocator = tensor.storage().is_some()
        && allocations.first().is_some_and(|own| own.is_reused_only_after_its_uses());
    let mut needs_sweep = false;
    if used.is_kept && !is_kept_by_allocator {
        let bytes = allocations.iter().map(|allocation| allocation.range.len()).sum();
        needs_sweep = stream.keep(used.object, bytes);
    }
    note_if_on_host(stream, capture, tensor, used.access);

    let mut is_ordered = true;
    for allocation in &allocations {
        if let Some(capture) = capture {
            capture.note_use(allocation, used.access);
        }
        is_ordered &= allocation.use_on(stream, used.access)?;
    }
    if is_ordered {
        used.note_in(batch);
    }
    Ok(needs_sweep)
}

/// Notes the uses in the batch that is open now, after their work has been queued.
#[cold]
fn note_again(
    stream: &Arc<GpuStream>,
    capture: Option<&CaptureMemory>,
    uses: &mut dyn Iterator<Item = Use>,
) {
    // The work may have forked the process, or ended the capture.
    if !stream.native.context.runtime.is_alive() || stream.is_finished() {
        return;
    }
    for used in uses {
        // Only the ordering can fail, and that was done before the work.
        let _ = note(stream, capture, used);
    }
}

/// Notes a use of memory that the host can reach, so that the host's own uses wait for it.
fn note_if_on_host(
    stream: &Arc<GpuStream>,
    capture: Option<&CaptureMemory>,
    tensor: &TensorObj,
    access: Access,
) {
    let is_cpu = tensor.device.device_type == device_type::CPU;
    let memory = Registration::of_memory(tensor.device.device_type).map(|(_, memory)| memory);
    if !is_cpu && !matches!(memory, Some(Memory::Pinned | Memory::Managed)) {
        return;
    }
    match capture {
        Some(capture) => capture.note_host_use(),
        None => addresses::note_host_use(stream.now()),
    }
    // A function that is given ordinary host memory uses it before it returns.
    if access == Access::Write || (access == Access::MayWrite && !is_cpu) {
        stream.note_host_write();
    }
}

/// Has the host wait for the GPUs' work that conflicts with work that it is about to do itself.
#[inline(always)]
fn wait_on_cpu<'a>(uses: impl Iterator<Item = Use<'a>>) -> Result<()> {
    let has_host_uses = addresses::may_have_host_uses();
    for used in uses {
        let Some(tensor) = used.object.downcast::<DLTensor>() else { continue };
        let is_cpu = tensor.device.device_type == device_type::CPU;
        if has_host_uses || !is_cpu || tensor.storage().is_some() {
            use_on_host(tensor, used.access)?;
        }
    }
    Ok(())
}

/// Adds the work to the CPU's capture as a step.
#[cold]
fn save_on_cpu(
    stream: &AnyStream,
    memory: &CaptureMemory,
    uses: &mut dyn Iterator<Item = Use>,
    save: impl FnOnce(&CaptureMemory) -> Result<Step>,
) -> Result<()> {
    for used in uses {
        let Some(tensor) = used.object.downcast::<DLTensor>() else { continue };
        if let Some(temporary) = memory.temporary_of(tensor) {
            memory.note_use(&temporary, used.access);
        }
    }
    capture::save(stream, save(memory)?)
}
