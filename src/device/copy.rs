//! Copies and fills on a stream: what is refused, and what is submitted.

use super::access::Access;
use super::device::Device;
use super::empty;
use super::layout::{Overlap, View};
use super::registry::DeviceName;
use super::route::Router;
use super::steps::{Step, keep_for_step};
use super::stream::Stream;
use super::submit::Use;
use crate::dtype;
use crate::error::{Error, Lossy, Result};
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
    pub(super) fn router(&self) -> Router<'_> {
        Router { device: self.device, stream: self.native_stream() }
    }

    /// Copies between tensors of one shape and dtype, with any strides and on any devices.
    pub(crate) fn copy(&self, from: &TensorObj, to: &TensorObj) -> Result<()> {
        let layout = from.layout()?;
        if layout.shape != to.layout()?.shape || from.dtype != to.dtype {
            let from = describe(from)?;
            let to = describe(to)?;
            return Err(Error::value(format!(
                "cannot copy {from} to {to}: shape or dtype mismatch"
            )));
        }
        let source = View::of(layout)?;
        let target = writable(to)?;
        if target.is_empty() {
            return Ok(());
        }
        let source_gpu = Device::accelerator_at(from.device)?.map(|gpu| gpu.id);
        let target_gpu = Device::accelerator_at(to.device)?.map(|gpu| gpu.id);
        let overlap = if source_gpu == target_gpu { source.overlap(&target) } else { Overlap::No };
        match overlap {
            Overlap::Yes => return Err(Error::value("cannot copy between tensors that overlap")),
            Overlap::Undecided => return self.copy_through_temporary(from, to),
            Overlap::No => {}
        }
        let work = || {
            let _span = trace::span("copy", || {
                let what = describe(from).unwrap_or_default();
                format!("{what} from {} to {}", DeviceName(from.device), DeviceName(to.device))
            });
            // SAFETY: the views match and are disjoint, and `submit` keeps their memory.
            unsafe { self.router().copy_views(&source, &target) }
        };
        let uses = [Use::tensor(from, Access::Read), Use::tensor(to, Access::Write)];
        self.submit(uses, work, |memory| {
            Ok(Step::Copy { from: keep_for_step(from, memory)?, to: keep_for_step(to, memory)? })
        })
    }

    /// Gives every element the bytes of `element`.
    pub(crate) fn fill(&self, tensor: &TensorObj, element: &[u8]) -> Result<()> {
        let target = writable(tensor)?;
        if tensor.layout()?.element_bytes() != Some(element.len()) {
            let tensor = describe(tensor)?;
            let size = element.len();
            return Err(Error::value(format!("cannot fill {tensor} with a value of {size} bytes")));
        }
        if target.is_empty() {
            return Ok(());
        }
        // Refuses a device that no back end has.
        Device::accelerator_at(tensor.device)?;
        // The caller's value may be a part of the tensor.
        let element = SmallVec::<[u8; 16]>::from_slice(element);
        let work = || {
            let _span = trace::span("fill", || describe(tensor).unwrap_or_default());
            // SAFETY: the target is writable, and `submit` keeps its memory.
            unsafe { self.router().fill_view(&target, &element) }
        };
        self.submit([Use::tensor(tensor, Access::Write)], work, |memory| {
            Ok(Step::Fill { tensor: keep_for_step(tensor, memory)?, element: element.clone() })
        })
    }

    /// For views that may overlap: the source is read whole before the target is written.
    fn copy_through_temporary(&self, from: &TensorObj, to: &TensorObj) -> Result<()> {
        let layout = from.layout()?;
        let here = layout.description().on(self.device.id);
        let temporary = if self.device.is_cpu() || self.device.reaches(from.device) {
            self.empty(here.layout()?)?
        } else if self.is_capturing()? {
            empty::empty_pinned(here.layout()?)?
        } else {
            empty::empty_uncaptured(layout.description().on(Device::host().id).layout()?)?
        };
        self.copy(from, &temporary)?;
        self.copy(&temporary, to)
    }
}
