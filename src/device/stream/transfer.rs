//! Copies and fills on a stream: what is refused, recorded and kept.

use super::admit::Mode;
use super::object::Stream;
use crate::device::alloc;
use crate::device::command::Command;
use crate::device::device::Device;
use crate::device::layout::{Overlap, View};
use crate::device::registry::Named;
use crate::dtype;
use crate::error::{Error, Lossy, Result, TryPush};
use crate::tensor::TensorObj;
use crate::trace;
use smallvec::SmallVec;

fn describe(tensor: &TensorObj) -> Result<String> {
    let dtype = dtype::name(tensor.dtype)?;
    Ok(format!("{}{:?}", Lossy(dtype.as_str().unwrap_or_default()), tensor.layout()?.shape))
}

fn writable(tensor: &TensorObj) -> Result<View<'_>> {
    let view = View::of(tensor.layout()?)?;
    if tensor.is_read_only() {
        return Err(Error::value("the target tensor is read-only"));
    }
    if view.overlaps_itself()? {
        return Err(Error::value("the target tensor's elements overlap each other"));
    }
    Ok(view)
}

impl Stream {
    pub(crate) fn copy(&self, from: &TensorObj, to: &TensorObj) -> Result<()> {
        let layout = from.layout()?;
        if layout.shape != to.layout()?.shape || from.dtype != to.dtype {
            let (from, to) = (describe(from)?, describe(to)?);
            return Err(Error::value(format!(
                "cannot copy {from} to {to}: shape or dtype mismatch"
            )));
        }
        let (source, target, ticket) = (View::of(layout)?, writable(to)?, self.admit()?);
        if target.is_empty() {
            return Ok(());
        }
        let [source_gpu, target_gpu] =
            [Device::accelerator_at(from.device)?, Device::accelerator_at(to.device)?]
                .map(|gpu| gpu.map(|gpu| gpu.id));
        let overlap = if source_gpu == target_gpu { source.overlap(&target) } else { Overlap::No };
        if overlap == Overlap::Yes {
            return Err(Error::value("cannot copy between tensors that overlap"));
        }
        if ticket.mode == Mode::Recording {
            return self.record(Command::Copy { from: from.to_owned(), to: to.to_owned() });
        }
        let _span = trace::span("copy", || {
            let what = describe(from).unwrap_or_default();
            format!("{what} from {} to {}", Named(from.device), Named(to.device))
        });
        if overlap == Overlap::Undecided {
            return self.copy_through_temporary(from, to);
        }
        let objects = [from.as_object(), to.as_object()];
        self.acquire(&ticket, objects)?;
        // SAFETY: the views match and are disjoint, and their tensors are kept below.
        let result = unsafe { self.copy_views(&source, &target) };
        if target_gpu.is_none() && !self.inner.is_synchronous() {
            self.note_write_to_host(&ticket);
        }
        self.keep(ticket, objects, result)
    }

    /// Gives every element the bytes of `element`.
    pub(crate) fn fill(&self, tensor: &TensorObj, element: &[u8]) -> Result<()> {
        let (target, ticket) = (writable(tensor)?, self.admit()?);
        if tensor.layout()?.element_bytes() != Some(element.len()) {
            let (tensor, size) = (describe(tensor)?, element.len());
            return Err(Error::value(format!("cannot fill {tensor} with a value of {size} bytes")));
        }
        if target.is_empty() {
            return Ok(());
        }
        let gpu = Device::accelerator_at(tensor.device)?;
        // The caller's value may be a part of the tensor.
        let (given, mut element) = (element, SmallVec::<[u8; 16]>::new());
        element.try_extend(given.iter().copied())?;
        if ticket.mode == Mode::Recording {
            return self.record(Command::Fill { tensor: tensor.to_owned(), element });
        }
        let _span = trace::span("fill", || describe(tensor).unwrap_or_default());
        self.acquire(&ticket, [tensor.as_object()])?;
        // SAFETY: the tensor is writable, and is kept below.
        let result = unsafe { self.fill_view(&target, &element) };
        if gpu.is_none() && !self.inner.is_synchronous() {
            self.note_write_to_host(&ticket);
        }
        self.keep(ticket, [tensor.as_object()], result)
    }

    /// For views that may overlap: the source is read whole before the target is written.
    fn copy_through_temporary(&self, from: &TensorObj, to: &TensorObj) -> Result<()> {
        let layout = from.layout()?;
        let here = layout.description().on(self.device.id);
        let temporary = if self.device.reaches(from.device) {
            self.empty(here.layout()?)?
        } else if self.inner.is_captured()? {
            alloc::empty_pinned(here.layout()?)?
        } else {
            alloc::temporary(Device::host(), layout.shape, from.dtype)?
        };
        self.copy(from, &temporary)?;
        self.copy(&temporary, to)
    }
}
