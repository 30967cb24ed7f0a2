//! The one path of all work: check the mode, order, run or record, and keep.
#![forbid(unsafe_code)]

use super::allocation::{Allocation, addresses};
use super::capture::{self, AnyStream, Recorder};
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

/// What a piece of work does with a tensor. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Access {
    Read,
    /// A function that declares nothing was given it.
    MayWrite,
    Write,
}

impl Access {
    /// A batch and an access share one word, as `batch * RADIX + access`.
    const RADIX: u64 = 4;
}

/// An object that a piece of work needs.
#[derive(Clone, Copy)]
pub(super) struct Use<'a> {
    object: &'a Object,
    access: Access,
    /// The batch and the access of the object's last noted use. While that batch is open, a repeat
    /// needs nothing more: another stream's conflicting use would have closed it.
    last_use: Option<&'a AtomicU64>,
    /// Whether the stream sees that the object outlasts the work.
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

    #[inline(always)]
    fn is_noted_in(&self, batch: u64) -> bool {
        let last = self.last_use.map_or(0, |last| last.load(Ordering::Acquire));
        let last_batch = last / Access::RADIX;
        let last_access = last % Access::RADIX;
        last_batch == batch && last_access >= self.access as u64
    }

    fn note_in(&self, batch: u64) {
        if let Some(last) = self.last_use {
            last.store(batch * Access::RADIX + self.access as u64, Ordering::Release);
        }
    }

    fn writes(&self) -> bool {
        self.access != Access::Read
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
    let AnyStream::Gpu(gpu) = stream else {
        if !stream.accepts_work()
            && let Some(recorder) = capture::recorder_of(stream)?
        {
            return save_on_cpu(stream, &recorder.memory, &mut { uses }, save);
        }
        wait_on_cpu(uses)?;
        return work();
    };
    gpu.native.context.runtime.require_alive()?;
    let in_use = gpu.enter();
    let mut recorder = None;
    if !gpu.accepts_work() {
        recorder = boxed_recorder_of(stream)?;
    }
    let capture = recorder.as_ref().map(|recorder| &*recorder.memory);
    let target = recorder.as_ref().and_then(|recorder| recorder.branch.as_ref()).unwrap_or(gpu);

    let batch = target.open_batch();
    let mut needs_sweep = false;
    if !uses.clone().all(|used| used.is_noted_in(batch)) {
        needs_sweep = note_all(target, capture, &mut uses.clone())?;
    }
    let result = work();
    // A mark that closed the batch meanwhile may have been recorded ahead of this work.
    if target.open_batch() != batch {
        note_again(target, capture, &mut { uses });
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

/// Orders the stream for one use, and sees that the object outlasts the open batch.
fn note(stream: &Arc<GpuStream>, capture: Option<&CaptureMemory>, used: Use) -> Result<bool> {
    let batch = stream.open_batch();
    let Some(tensor) = used.object.downcast::<DLTensor>() else {
        let needs_sweep = stream.keep(used.object, 0);
        used.note_in(batch);
        return Ok(needs_sweep);
    };
    let allocations = Allocation::covering(tensor);
    let own = allocations.first().filter(|_| tensor.storage().is_some());
    let needs_keeping = used.is_kept && !own.is_some_and(|own| own.is_reused_only_after_its_uses());
    let bytes = allocations.iter().map(|allocation| allocation.range.len()).sum();
    let needs_sweep = needs_keeping && stream.keep(used.object, bytes);
    note_if_on_host(stream, capture, tensor, used.access);

    let mut is_ordered = true;
    for allocation in &allocations {
        if let Some(capture) = capture {
            capture.note_use(allocation, used.writes());
        }
        is_ordered &= allocation.use_on(stream, used.writes())?;
    }
    if is_ordered {
        used.note_in(batch);
    }
    Ok(needs_sweep)
}

#[cold]
fn note_again(
    stream: &Arc<GpuStream>,
    capture: Option<&CaptureMemory>,
    uses: &mut dyn Iterator<Item = Use>,
) {
    // The work may have forked. A failure here is of an order that the work is past needing.
    if stream.native.context.runtime.is_alive() && !stream.is_finished() {
        uses.for_each(|used| drop(note(stream, capture, used)));
    }
}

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
    if access == Access::Write || access == Access::MayWrite && !is_cpu {
        stream.note_host_write();
    }
}

/// Has the host wait for the GPUs' work that conflicts with work that it is about to do itself.
#[inline(always)]
fn wait_on_cpu<'a>(uses: impl Iterator<Item = Use<'a>>) -> Result<()> {
    #[inline(never)]
    fn wait(tensor: &TensorObj, writes: bool) -> Result<()> {
        Allocation::under(tensor).iter().try_for_each(|allocation| allocation.use_on_host(writes))
    }
    let has_host_uses = addresses::may_have_host_uses();
    for used in uses {
        let Some(tensor) = used.object.downcast::<DLTensor>() else { continue };
        let is_cpu = tensor.device.device_type == device_type::CPU;
        if has_host_uses || !is_cpu || tensor.storage().is_some() {
            wait(tensor, used.writes())?;
        }
    }
    Ok(())
}

#[cold]
fn save_on_cpu(
    stream: &AnyStream,
    memory: &CaptureMemory,
    uses: &mut dyn Iterator<Item = Use>,
    save: impl FnOnce(&CaptureMemory) -> Result<Step>,
) -> Result<()> {
    for used in uses {
        let own = used.object.downcast::<DLTensor>().and_then(Allocation::owned_by);
        if let Some(temporary) = own.filter(|allocation| memory.owns(allocation)) {
            memory.note_use(&temporary, used.writes());
        }
    }
    capture::save(stream, save(memory)?)
}
