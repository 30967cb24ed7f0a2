//! Reads a checkpoint's tensors, or slices of them, into new tensors or a caller's.

use super::checkpoint::Checkpoint;
use super::part::Part;
use super::progress::Progress;
use super::staging::{Staging, stream_after_work_on};
use super::{arena, error, host};
use crate::abi::{DLDevice, TenonSlice, device_type};
use crate::container::Map;
use crate::device::{self, Access, Device, Stream};
use crate::dtype;
use crate::error::{Lossy, Result, try_collect};
use crate::function::FunctionObj;
use crate::object::Ref;
use crate::tensor::{Layout, Tensor, TensorObj, is_host_memory};
use crate::value::Any;
use std::path::Path;

/// Every tensor of the checkpoint at `path`, by name.
pub(crate) fn load(path: &Path, device: DLDevice) -> Result<Map> {
    Checkpoint::open(path)?.read_all(device, None)
}

/// The tensors are complete when a read returns, and later changes to the file do not affect them.
impl Checkpoint {
    pub(crate) fn read_all(&self, device: DLDevice, progress: Option<&FunctionObj>) -> Result<Map> {
        let parts = try_collect(self.entries.iter().map(|entry| Part::new(entry, &[])))?;
        let tensors = read_new(&parts, device, progress)?;
        let names = self.entries.iter().map(|entry| &entry.name);
        Map::of_members(names.zip(tensors.into_iter().map(Any::from)))
    }

    pub(crate) fn read(
        &self,
        name: &[u8],
        slices: &[TenonSlice],
        device: DLDevice,
        progress: Option<&FunctionObj>,
    ) -> Result<Tensor> {
        let part = Part::new(self.entry(name)?, slices)?;
        Ok(read_new(&[part], device, progress)?.remove(0))
    }

    /// `target` may have any strides, and be on any device.
    ///
    /// # Safety
    /// Nothing else reads or writes the target's elements on the host until this returns.
    pub(crate) unsafe fn read_into(
        &self,
        name: &[u8],
        slices: &[TenonSlice],
        target: &TensorObj,
        progress: Option<&FunctionObj>,
    ) -> Result<()> {
        let parts = [Part::new(self.entry(name)?, slices)?];
        check_target(&parts[0], target)?;
        let targets = [target.to_owned()];
        let mut progress = Progress::new(progress, &parts);
        let stream = stream_after_work_on(target, Access::Write)?;
        if is_host_memory(target.device) && target.layout()?.is_contiguous() {
            // SAFETY: the target was checked, and is ours alone, as this function requires.
            unsafe { host::read(&parts, &targets, &mut progress) }?;
        } else {
            upload(stream, &parts, &targets, &mut progress)?;
        }
        progress.finish()
    }
}

fn check_target(part: &Part<'_>, target: &TensorObj) -> Result<()> {
    let refuse = |why: &str| {
        Err(error("ValueError", format_args!("cannot read `{}`: {why}", part.entry.name)))
    };
    let layout = target.layout()?;
    if layout.shape != part.shape || target.dtype != part.entry.dtype {
        let source = show(part.describe(target.device).layout()?)?;
        return refuse(&format!("it gives {source}, and the target is {}", show(layout)?));
    }
    if target.is_read_only() {
        return refuse("the target is read-only");
    }
    layout.require_data()
}

fn show(layout: Layout<'_>) -> Result<String> {
    let dtype = dtype::name(layout.raw.dtype)?;
    Ok(format!("{}{:?}", Lossy(dtype.as_str().unwrap_or_default()), layout.shape))
}

/// Reads each part into a new tensor. All memory is allocated first, so that a model which does not
/// fit is refused before it is read.
fn read_new(
    parts: &[Part<'_>],
    device: DLDevice,
    progress: Option<&FunctionObj>,
) -> Result<Vec<Tensor>> {
    let mut progress = Progress::new(progress, parts);
    let mut fill = |tensors: &[Tensor]| {
        if is_host_memory(device) {
            // SAFETY: the tensors are new, and were made for these parts.
            unsafe { host::read(parts, tensors, &mut progress) }
        } else {
            // A stream of its own waits for no other work.
            upload(Stream::create(Device::get(device)?)?, parts, tensors, &mut progress)
        }
    };
    let tensors = if device.device_type == device_type::CPU && device.device_id >= 0 {
        arena::allocate(parts, device, fill)?
    } else {
        let allocate = |part: &Part<'_>| device::empty(part.describe(device).layout()?);
        let tensors = try_collect(parts.iter().map(allocate))?;
        fill(&tensors)?;
        tensors
    };
    progress.finish()?;
    Ok(tensors)
}

fn upload(
    stream: Ref<Stream>,
    parts: &[Part<'_>],
    tensors: &[Tensor],
    progress: &mut Progress<'_>,
) -> Result<()> {
    let mut staging = Staging::new(stream, progress.total)?;
    let mut done = 0;
    let queued = parts.iter().zip(tensors).try_for_each(|(part, tensor)| {
        staging.upload(tensor, |at, buffer| {
            part.read(at, buffer).map_err(|why| part.error(why))?;
            done += buffer.len();
            progress.reach(done)
        })
    });
    // Waits after a failure too, so that no copy is left to write to a caller's tensor.
    let finished = staging.finish();
    queued.and(finished)
}
