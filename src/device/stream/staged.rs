//! Staged calls: copies host arguments to the device, calls a function, and copies results back.

use super::admit::Mode;
use super::call::{call_with_strides, objects_in};
use super::object::Stream;
use crate::abi::{DLDataType, DLDataTypeCode, DLDevice, DLTensor};
use crate::device::alloc;
use crate::device::device::Device;
use crate::device::layout::{View, copy_on_host};
use crate::device::registry::Named;
use crate::error::{Error, Lossy, Result, TryPush, try_collect};
use crate::function::FunctionObj;
use crate::tensor::{self, Layout, Tensor};
use crate::value::{Any, AnyView, Value};
use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};

const READ: u8 = 1;
const WRITE: u8 = 2;

/// Host memory that an argument lends for `'a`.
struct Host<'a> {
    view: View<'a>,
    shape: SmallVec<[i64; 4]>,
    dtype: DLDataType,
    is_contiguous: bool,
}

impl<'a> Host<'a> {
    fn of_tensor(layout: Layout<'a>) -> Result<Self> {
        let (view, is_contiguous) = (View::of(layout)?, layout.is_contiguous());
        Ok(Self { view, shape: layout.shape.into(), dtype: layout.raw.dtype, is_contiguous })
    }

    fn of_bytes(bytes: &'a [u8]) -> Self {
        let dtype = DLDataType { code: DLDataTypeCode::kDLUInt as u8, bits: 8, lanes: 1 };
        Self {
            view: View::of_bytes(bytes),
            shape: smallvec![bytes.len() as i64],
            dtype,
            is_contiguous: true,
        }
    }

    fn compact_on(&self, device: &'static Device) -> Result<Tensor> {
        alloc::temporary(device, &self.shape, self.dtype)
    }
}

/// One view of the host's memory. Identical arguments share it, and so share one device buffer.
struct Staged<'a> {
    host: Host<'a>,
    access: u8,
    positions: Vec<usize>,
    /// A compact copy on the host. Results stay there until the call has succeeded.
    packed: Option<Tensor>,
}

fn view(tensor: &Tensor) -> Result<View<'_>> {
    View::of(tensor.layout()?)
}

fn refuse<T>(why: impl Into<String>) -> Result<T> {
    Err(Error::value(why))
}

impl Stream {
    /// `access` has one mode for each argument.
    pub(crate) fn call_staged(
        &self,
        function: &FunctionObj,
        args: &[AnyView<'_>],
        access: Option<&[u8]>,
    ) -> Result<Any> {
        let ticket = self.admit()?;
        let is_captured = ticket.mode != Mode::Live || self.inner.is_captured()?;
        // Keep the arguments' memory alive, in case the function consumes an rvalue or clears a
        // List.
        let kept = objects_in(args, true)?;
        let normalized =
            try_collect(args.iter().map(|arg| Ok(arg.normalized().unwrap_or((*arg).into()))))?;
        let values = args.iter().zip(&normalized);
        let values =
            try_collect(values.map(|(arg, it)| Ok(it.as_object().map_or(*arg, AnyView::from))))?;
        let mut staged = self.choose_all(&values, access, is_captured)?;
        if is_captured {
            return self.call(function, args);
        }
        self.acquire(&ticket, kept.iter().map(|object| &**object))?;
        // SAFETY: the stream is waited for while the arguments and `staged` are still alive.
        let result = self.as_current(|| unsafe { self.run_staged(function, args, &mut staged) });
        let finished = self.finish().and_then(|()| self.trim());
        let result = result.and_then(|value| finished.map(|()| value))?;
        for Staged { host, packed, .. } in staged.iter().filter(|arg| arg.access & WRITE != 0) {
            if let Some(packed) = packed {
                // SAFETY: the argument is borrowed and writable, and `packed` is a separate copy.
                unsafe { copy_on_host(&view(packed)?, &host.view) };
            }
        }
        Ok(result)
    }

    /// The device's buffers are this call's scratch memory, so the next call can reuse them at
    /// once.
    ///
    /// # Safety
    /// The arguments' memory and `staged` last until the stream has been waited for.
    unsafe fn run_staged(
        &self,
        function: &FunctionObj,
        args: &[AnyView<'_>],
        staged: &mut [Staged],
    ) -> Result<Any> {
        let (mut buffers, mut passed) = (Vec::new(), Vec::new());
        buffers.try_reserve_exact(staged.len())?;
        passed.try_reserve_exact(args.len())?;
        // Packing reads host memory now, so first wait for earlier work that may write it.
        if staged.iter().any(|arg| arg.access & READ != 0 && !arg.host.is_contiguous) {
            self.finish()?;
        }
        // Kernels compare their arguments' devices, so if one uses the alias type, the copies do
        // too.
        let is_given = |alias: &DLDevice| {
            args.iter().any(|arg| arg.as_dltensor().is_some_and(|tensor| tensor.device == *alias))
        };
        let alias = self.queue.alias.filter(is_given);
        for Staged { host, access, packed, .. } in staged.iter_mut() {
            let mut buffer = host.compact_on(self.device)?;
            if let Some(device) = alias {
                // SAFETY: it is the buffer's own description, with another name for its device.
                buffer = unsafe {
                    buffer.view(Layout::new(&DLTensor { device, ..*buffer.layout()?.raw })?)
                }?;
            }
            if !self.device.has_host_memory() && (*access & WRITE != 0 || !host.is_contiguous) {
                *packed = Some(host.compact_on(Device::host())?);
            }
            // SAFETY: by the caller's promise. The buffer is reused only in this stream's order.
            unsafe {
                match packed.as_ref().filter(|_| !host.is_contiguous) {
                    _ if *access & READ == 0 => {}
                    Some(packed) => {
                        copy_on_host(&host.view, &view(packed)?);
                        self.copy_in_order(&view(packed)?, &view(&buffer)?)?;
                    }
                    None => self.copy_in_order(&host.view, &view(&buffer)?)?,
                }
            }
            buffers.push(buffer);
        }
        passed.extend_from_slice(args);
        for (arg, buffer) in staged.iter().zip(&buffers) {
            arg.positions.iter().for_each(|&at| passed[at] = AnyView::from(&**buffer));
        }
        let result = call_with_strides(function, &passed)?;
        for (arg, buffer) in staged.iter_mut().zip(&buffers).filter(|arg| arg.0.access & WRITE != 0)
        {
            match &arg.packed {
                // SAFETY: as above.
                Some(packed) => unsafe { self.copy_in_order(&view(buffer)?, &view(packed)?) }?,
                None => arg.packed = Some(buffer.clone()),
            }
        }
        Ok(result)
    }

    fn choose_all<'a>(
        &self,
        args: &'a [AnyView<'_>],
        access: Option<&[u8]>,
        is_captured: bool,
    ) -> Result<Vec<Staged<'a>>> {
        let (mut staged, mut known) = (Vec::<Staged>::new(), HashMap::default());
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
            let Some((host, access)) = choice else { continue };
            staged.try_reserve(1).and_then(|()| known.try_reserve(1))?;
            let DLDataType { code, bits, lanes } = host.dtype;
            let identity = (host.view.clone(), host.shape.clone(), (code, bits, lanes));
            let index = *known.entry(identity).or_insert(staged.len());
            if index == staged.len() {
                staged.push(Staged { host, access: 0, positions: vec![], packed: None });
            }
            staged[index].access |= access;
            staged[index].positions.try_push(at)?;
        }
        Ok(staged)
    }

    /// The host's memory behind an argument and how it is used, or `None` to pass it as it is.
    fn choose<'a>(
        &self,
        arg: &'a AnyView<'_>,
        access: Option<u8>,
    ) -> Result<Option<(Host<'a>, u8)>> {
        let writes = match access {
            Some(0) => return Ok(None),
            Some(mode @ 4..) => return refuse(format!("{mode} is no access mode")),
            mode => mode.is_some_and(|mode| mode & WRITE != 0),
        };
        if let Some(bytes) = arg.as_bytes() {
            return if writes {
                refuse("bytes cannot be written")
            } else {
                Ok(Some((Host::of_bytes(bytes), READ)))
            };
        }
        let Some(layout) = arg.tensor_layout().transpose()? else {
            let stranded = |tensor: &Value| {
                // SAFETY: the pointers inside an argument are valid for the call.
                unsafe { tensor.view() }
                    .as_dltensor()
                    .map(|raw| raw.device)
                    .filter(|&at| !self.device.reaches(at) || is_host(at))
            };
            return match tensor::find_in(arg, stranded)? {
                Some(at) => {
                    refuse(format!("it is a container that holds a tensor on {}", Named(at)))
                }
                None => Ok(None),
            };
        };
        let raw = layout.raw;
        let is_read_only = arg.downcast::<DLTensor>().is_some_and(|tensor| tensor.is_read_only());
        let passes = self.device.reaches(raw.device) && !is_host(raw.device);
        if !passes && !Device::host().reaches(raw.device) {
            let (theirs, ours) = (Named(raw.device), Named(self.device.id));
            return refuse(format!("it is on {theirs}, but the stream is on {ours}"));
        }
        let access = access.unwrap_or(if is_read_only || passes { READ } else { READ | WRITE });
        if writes && is_read_only {
            return refuse("it is read-only, and would be written");
        }
        if passes && !writes {
            return Ok(None);
        }
        if access & WRITE != 0 && View::of(layout)?.overlaps_itself()? {
            return refuse("its elements overlap each other, and it would be written");
        }
        (!passes).then(|| Ok((Host::of_tensor(layout)?, access))).transpose()
    }
}

fn is_host(device: DLDevice) -> bool {
    device.device_type == Device::host().id.device_type
}
