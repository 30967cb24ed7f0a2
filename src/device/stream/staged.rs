//! Calls a device's function on host data, which goes there and comes back.

use super::call::objects_in;
use super::{Mode, Stream};
use crate::abi::{DLDataType, DLDataTypeCode, DLDevice, DLTensor};
use crate::device::copy::{self, View};
use crate::device::select::Named;
use crate::device::{Device, memory};
use crate::error::{Error, Lossy, Result};
use crate::function::FunctionObj;
use crate::object::Owner;
use crate::tensor::{self, Layout, Tensor};
use crate::value::{Any, AnyView, Value};
use foldhash::HashMap;

const READ: u8 = 1;
const WRITE: u8 = 2;

/// One view of the host's memory, for all the arguments that have it.
struct Staged {
    host: Tensor,
    access: u8,
    positions: Vec<usize>,
    /// A compact copy on the host. Results wait there until it is known that all went well.
    packed: Option<Tensor>,
}

fn view(tensor: &Tensor) -> Result<View<'_>> {
    View::of(tensor.layout()?)
}

fn refuse<T>(why: impl Into<String>) -> Result<T> {
    Err(Error::value(why))
}

/// Bytes as a `uint8` tensor, which must not outlive them.
fn tensor_over(bytes: &[u8]) -> Result<Tensor> {
    let mut extent = bytes.len() as i64;
    let raw = DLTensor {
        data: bytes.as_ptr().cast_mut().cast(),
        device: Device::host().id,
        ndim: 1,
        dtype: DLDataType { code: DLDataTypeCode::kDLUInt as u8, bits: 8, lanes: 1 },
        shape: &mut extent,
        strides: std::ptr::null_mut(),
        byte_offset: 0,
    };
    // SAFETY: the shape has its one extent.
    unsafe { Tensor::wrap(Layout::new(&raw)?, 0, Owner::nothing) }
}

impl Stream {
    /// `access` has one mode for each argument.
    pub(crate) fn call_staged(
        &self,
        function: &FunctionObj,
        args: &[AnyView<'_>],
        access: Option<&[u8]>,
    ) -> Result<Any> {
        let is_captured = self.admit()? != Mode::Live || self.is_captured()?;
        let values: Vec<_> = args.iter().map(|arg| arg.normalized().unwrap_or(*arg)).collect();
        let mut staged = self.choose_all(&values, access, is_captured)?;
        if is_captured {
            return self.call(function, args);
        }
        // They also keep the host's memory, should the function take an rvalue or empty a List.
        let kept = objects_in(args, true)?;
        let result = self.as_current(|| self.run_staged(function, args, &mut staged));
        let finished = self.finish().and_then(|()| self.trim());
        let result = result.and_then(|value| finished.map(|()| value))?;
        for Staged { host, packed, .. } in staged.iter().filter(|arg| arg.access & WRITE != 0) {
            copy::on_host(&view(packed.as_ref().unwrap_or(host))?, &view(host)?);
        }
        drop(kept);
        Ok(result)
    }

    /// The buffers end with this call, so the wait that follows frees them for the next.
    fn run_staged(
        &self,
        function: &FunctionObj,
        args: &[AnyView<'_>],
        staged: &mut [Staged],
    ) -> Result<Any> {
        let (device, host) = (self.device(), Device::host());
        let mut buffers = Vec::with_capacity(staged.len());
        // The host packs at once, so earlier work must have written what it reads.
        let is_packed = |arg: &Staged| {
            arg.access & READ != 0 && arg.host.layout().is_ok_and(|layout| !layout.is_contiguous())
        };
        if staged.iter().any(is_packed) {
            self.finish()?;
        }
        for arg in staged.iter_mut() {
            let layout = arg.host.layout()?;
            let buffer = memory::temporary(device, layout)?;
            if !device.is_inline && (arg.access & WRITE != 0 || !layout.is_contiguous()) {
                arg.packed = Some(memory::temporary(host, layout)?);
            }
            if arg.access & READ != 0 {
                let mut source = view(&arg.host)?;
                if let Some(packed) = arg.packed.as_ref().filter(|_| !layout.is_contiguous()) {
                    copy::on_host(&source, &view(packed)?);
                    source = view(packed)?;
                }
                self.copy_in_order(&source, &view(&buffer)?)?;
            }
            buffers.push(buffer);
        }
        let mut passed = args.to_vec();
        for (arg, buffer) in staged.iter().zip(&buffers) {
            arg.positions.iter().for_each(|&at| passed[at] = AnyView::from(&**buffer));
        }
        let result = function.call(&passed)?;
        for (arg, buffer) in staged.iter_mut().zip(&buffers).filter(|arg| arg.0.access & WRITE != 0)
        {
            match &arg.packed {
                Some(packed) => self.copy_in_order(&view(buffer)?, &view(packed)?)?,
                None => arg.packed = Some(buffer.clone()),
            }
        }
        Ok(result)
    }

    fn choose_all(
        &self,
        args: &[AnyView<'_>],
        access: Option<&[u8]>,
        is_captured: bool,
    ) -> Result<Vec<Staged>> {
        let mut chosen = Vec::new();
        for (at, arg) in args.iter().enumerate() {
            let choice = self.choose(arg, access.map(|access| access[at])).and_then(|choice| {
                if is_captured && choice.is_some() {
                    refuse("the stream is in a capture")
                } else {
                    Ok(choice)
                }
            });
            let choice = choice.map_err(|why| {
                let (kind, why) = (arg.type_key(), Lossy(why.message()));
                Error::value(format!("cannot stage argument #{at} ({kind}): {why}"))
            })?;
            chosen.extend(choice.map(|(host, access)| (at, host, access)));
        }
        let (mut staged, mut known) = (Vec::<Staged>::new(), HashMap::default());
        for (at, host, access) in &chosen {
            let DLDataType { code, bits, lanes } = host.dtype;
            let identity = (view(host)?, host.layout()?.shape, (code, bits, lanes));
            let index = *known.entry(identity).or_insert(staged.len());
            if index == staged.len() {
                staged.push(Staged {
                    host: host.clone(),
                    access: 0,
                    positions: vec![],
                    packed: None,
                });
            }
            staged[index].access |= access;
            staged[index].positions.push(*at);
        }
        Ok(staged)
    }

    /// The host's memory behind an argument and how it is used, or `None` to pass it as it is.
    fn choose(&self, arg: &Value, access: Option<u8>) -> Result<Option<(Tensor, u8)>> {
        let writes = match access {
            Some(0) => return Ok(None),
            Some(mode @ 4..) => return refuse(format!("{mode} is no access mode")),
            mode => mode.is_some_and(|mode| mode & WRITE != 0),
        };
        if let Some(bytes) = arg.as_bytes() {
            return if writes {
                refuse("bytes cannot be written")
            } else {
                Ok(Some((tensor_over(bytes)?, READ)))
            };
        }
        let Some(raw) = arg.as_dltensor() else {
            let stranded = |tensor: &Value| {
                tensor
                    .as_dltensor()
                    .map(|raw| raw.device)
                    .filter(|&at| !self.device().reaches(at) || is_host(at))
            };
            return match tensor::find_in(arg, stranded)? {
                Some(at) => {
                    refuse(format!("it is a container that holds a tensor on {}", Named(at)))
                }
                None => Ok(None),
            };
        };
        // SAFETY: an argument's description is readable while it is borrowed.
        let layout = unsafe { Layout::new(raw) }?;
        let is_read_only = arg.downcast::<DLTensor>().is_some_and(|tensor| tensor.is_read_only());
        let passes = self.device().reaches(raw.device) && !is_host(raw.device);
        if !passes && !Device::host().reaches(raw.device) {
            let (theirs, ours) = (Named(raw.device), Named(self.device().id));
            return refuse(format!("it is on {theirs}, but the stream is on {ours}"));
        }
        let access = access.unwrap_or(if is_read_only || passes { READ } else { READ | WRITE });
        if writes && is_read_only {
            return refuse("it is read-only, and would be written");
        }
        if passes && !writes {
            return Ok(None);
        }
        if View::of(layout)?.overlaps_itself() && access & WRITE != 0 {
            return refuse("its elements overlap each other, and it would be written");
        }
        // SAFETY: the tensor is used only during the call, which borrows the memory.
        let wrap = || unsafe { Tensor::wrap(layout, 0, Owner::nothing) };
        (!passes).then(|| Ok((wrap()?, access))).transpose()
    }
}

fn is_host(device: DLDevice) -> bool {
    device.device_type == Device::host().id.device_type
}
