//! A framework whose arrays bring a stream and an allocator, through DLPack's exchange table.

use crate::any::{Any, View};
use crate::arrays::dlpack::Export;
use crate::device::{DeviceId, is_cpu};
use crate::interpreter::{self, Raised, Result, owned};
use crate::kinds::{Classified, Kind};
use crate::{binding, environment, hooks};
use pyo3::prelude::*;
use std::ptr::null_mut;
use tenon_sys::*;

pub struct Framework<'py> {
    /// `None` for a PyTorch that is older than the table, and for the producers of some aliases.
    table: Option<&'static DLPackExchangeAPI>,
    is_torch: bool,
    /// One of its arrays, or a container of them.
    pub argument: Bound<'py, PyAny>,
    /// Where that array is.
    pub device: DLDevice,
}

/// PyTorch aborts on a negative stride, and would make read-only memory writable.
pub fn suits_frameworks(tensor: View<'_>) -> bool {
    let strides = tensor.as_tensor().and_then(|tensor| tensor.strides()).unwrap_or_default();
    strides.iter().all(|&stride| stride >= 0) && !tensor.is_read_only()
}

impl<'py> Framework<'py> {
    #[inline]
    pub fn of(array: Classified<'_, 'py>, device: DLDevice) -> Self {
        Self {
            table: array.exchange_table(),
            is_torch: array.kind() == Kind::Torch,
            argument: array.value().clone(),
            device,
        }
    }

    /// The table, if it can be trusted for that device. PyTorch's is wrong for an NPU, and makes
    /// tensors even for GPUs that the build cannot use.
    fn table_for(&self, device: DLDevice) -> Option<&'static DLPackExchangeAPI> {
        let is_npu = device.device_type == device_type::EXT_DEV;
        let is_in_use = device.device_type == self.device.device_type;
        let is_trusted = !self.is_torch || is_cpu(device) || (is_in_use && !is_npu);
        self.table.filter(|_| is_trusted)
    }

    /// The default stream, for a framework that cannot be asked.
    pub fn current_stream(&self, device: DLDevice) -> Result<TVMFFIStreamHandle> {
        let table = self.table_for(device);
        if table.is_none() && self.is_torch {
            let handle = hooks::torch_stream(self.argument.py(), DeviceId(device))?;
            return Ok(handle as TVMFFIStreamHandle);
        }
        let mut stream = null_mut();
        let Some(current_work_stream) = table.and_then(|table| table.current_work_stream) else {
            return Ok(stream);
        };
        // SAFETY: the interpreter lock is held, as DLPack requires.
        let status =
            unsafe { current_work_stream(device.device_type, device.device_id, &mut stream) };
        if status == 0 { Ok(stream) } else { Err(Raised) }
    }

    /// Runs `work` with the framework's current stream as the environment's.
    #[inline]
    pub fn with_stream<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let stream = self.current_stream(self.device)?;
        // SAFETY: a framework keeps its current stream during a call, and whoever set the previous
        // one keeps that.
        unsafe {
            let previous = environment::replace(self.argument.py(), self.device, stream)?;
            let result = work();
            previous.restore();
            result
        }
    }

    /// Runs `work` with the framework's allocator, if it has one, as the environment's.
    #[inline]
    pub fn with_allocator<T>(&self, work: impl FnOnce() -> T) -> T {
        let allocator = self.table.and_then(|table| table.managed_tensor_allocator);
        if allocator.is_none() {
            return work();
        }
        let mut previous = None;
        // SAFETY: both are DLPack allocators or NULL. Setting a thread's own cannot fail.
        unsafe {
            TVMFFIEnvSetDLPackManagedTensorAllocator(allocator, 0, &mut previous);
            let result = work();
            TVMFFIEnvSetDLPackManagedTensorAllocator(previous, 0, null_mut());
            result
        }
    }

    /// The framework's array over a tensor, or the package's own if the framework cannot take it.
    pub fn adopt(&self, tensor: Any) -> Result<Bound<'py, PyAny>> {
        let py = self.argument.py();
        let device = match tensor.view().as_tensor() {
            Some(described) if suits_frameworks(tensor.view()) => described.device,
            _ => return binding::tensor::wrap(py, tensor),
        };
        let Some(table) = self.table_for(device) else {
            return hooks::to_torch(py, binding::tensor::wrap(py, tensor)?);
        };
        match import_through(py, table, tensor.view())? {
            Some(array) => Ok(array),
            None => binding::tensor::wrap(py, tensor),
        }
    }
}

/// `None` if the table's framework refuses the tensor.
fn import_through<'py>(
    py: Python<'py>,
    table: &DLPackExchangeAPI,
    tensor: View<'_>,
) -> Result<Option<Bound<'py, PyAny>>> {
    let Some(import) = table.managed_tensor_to_py_object_no_sync else { return Ok(None) };
    let export = Export::new(py, tensor, 0)?;
    let managed = export.share();
    let mut array = null_mut();
    // SAFETY: the interpreter lock is held, and a success writes a new reference. After a failure
    // the framework has finished with `managed`, though it may not have called the deleter.
    unsafe {
        if import(managed, &mut array) == 0 {
            return owned(py, array.cast()).map(Some);
        }
        interpreter::clear_exception(py);
        export.reclaim(managed);
    }
    Ok(None)
}
