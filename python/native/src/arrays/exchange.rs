//! Frameworks whose arrays bring a stream and an allocator, through DLPack's exchange table.

use super::dlpack::Export;
use crate::any::{Any, View};
use crate::error::new_object;
use crate::interpreter::{self, Raised, Result, owned};
use crate::kinds::{self, Kind};
use crate::{binding, hooks};
use pyo3::prelude::*;
use std::ffi::c_void;
use std::ptr::null_mut;
use tenon_sys::*;

pub struct Framework<'py> {
    /// `None` for a PyTorch that is older than the table.
    pub table: Option<&'static DLPackExchangeAPI>,
    /// The first argument that came from it, or the first that is not on the CPU.
    pub argument: Bound<'py, PyAny>,
    pub device: DLDevice,
}

/// # Safety
/// `table` is that of `array`'s class.
pub unsafe fn read(array: &Bound<'_, PyAny>, table: &DLPackExchangeAPI) -> Result<Option<Any>> {
    let Some(export) = table.managed_tensor_from_py_object_no_sync else { return Ok(None) };
    let mut managed = null_mut();
    // SAFETY: by the caller's promise. After a failed import the export is still ours to delete.
    unsafe {
        if export(array.as_ptr().cast(), &mut managed) != 0 {
            return Err(Raised);
        }
        let import = |out| TVMFFITensorFromDLPackVersioned(managed, 0, 0, out);
        let tensor = new_object(array.py(), import);
        if let (Err(_), Some(delete)) = (&tensor, managed.as_ref().and_then(|it| it.deleter)) {
            delete(managed);
        }
        tensor.map(Some)
    }
}

/// PyTorch aborts on a negative stride, and would make read-only memory writable.
pub fn suits_frameworks(tensor: View<'_>) -> bool {
    let Some(&DLTensor { ndim, strides, .. }) = tensor.as_tensor() else { return true };
    // SAFETY: a tensor has `ndim` strides, or none.
    let is_reversed =
        !strides.is_null() && (0..ndim as usize).any(|at| unsafe { *strides.add(at) } < 0);
    !is_reversed && !tensor.is_read_only()
}

impl<'py> Framework<'py> {
    pub fn is_on_the_cpu(&self) -> bool {
        self.device.device_type == device_type::CPU
    }

    pub fn allocator(&self) -> DLPackManagedTensorAllocator {
        self.table?.managed_tensor_allocator
    }

    /// PyTorch's table is wrong for an NPU, and makes tensors for GPUs that the build cannot use.
    fn table_for(&self, device_type: i32) -> Option<&'static DLPackExchangeAPI> {
        let is_sure = device_type == device_type::CPU
            || (device_type == self.device.device_type && device_type != device_type::EXT_DEV);
        let is_torch = || kinds::of(&self.argument).is_ok_and(|entry| entry.kind() == Kind::Torch);
        self.table.filter(|_| is_sure || !is_torch())
    }

    pub fn current_stream(&self, device: DLDevice) -> Result<*mut c_void> {
        let DLDevice { device_type, device_id } = device;
        let Some(table) = self.table_for(device_type) else {
            return Ok(hooks::torch_stream(self.argument.py(), device_type, device_id)? as _);
        };
        let mut stream = null_mut();
        let Some(ask) = table.current_work_stream else { return Ok(stream) };
        // SAFETY: the lock is held, as DLPack asks.
        if unsafe { ask(device_type, device_id, &mut stream) } == 0 {
            Ok(stream)
        } else {
            Err(Raised)
        }
    }

    /// The framework's array over a tensor, or the package's own if the framework cannot take it.
    pub fn adopt(&self, tensor: Any) -> Result<Bound<'py, PyAny>> {
        let py = self.argument.py();
        if !suits_frameworks(tensor.view()) {
            return binding::wrap_tensor(py, tensor);
        }
        let device_type = tensor.view().as_tensor().map_or(0, |tensor| tensor.device.device_type);
        let Some(table) = self.table_for(device_type) else {
            return hooks::to_torch(py, binding::wrap_tensor(py, tensor)?);
        };
        if let Some(import) = table.managed_tensor_to_py_object_no_sync {
            let export = Export::new(py, tensor.view(), 0)?;
            let mut array = null_mut();
            let managed = export.lend();
            // SAFETY: the lock is held. DLPack does not say whether a failed import has called the
            // deleter, so `reclaim` finds out.
            unsafe {
                if import(managed, &mut array) == 0 {
                    return owned(py, array.cast());
                }
                interpreter::clear_exception(py);
                export.reclaim(managed);
            }
        }
        binding::wrap_tensor(py, tensor)
    }
}
