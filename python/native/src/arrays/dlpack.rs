//! DLPack's exports and capsules, in both directions.

use super::wrapped;
use crate::any::{Any, View};
use crate::device::is_cpu;
use crate::error::{check, new_object};
use crate::interpreter::{self, Raised, Result, owned};
use crate::kinds::{Classified, Kind};
use crate::value::Value;
use pyo3::exceptions::PyValueError;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use std::cell::UnsafeCell;
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::sync::Arc;
use tenon_sys::*;

// A capsule's name says what it holds. A consumer renames it.
const LEGACY: &CStr = c"dltensor";
const VERSIONED: &CStr = c"dltensor_versioned";
const USED_LEGACY: &CStr = c"used_dltensor";
const USED_VERSIONED: &CStr = c"used_dltensor_versioned";

/// Wraps the runtime's export in one whose deleter releases the interpreter lock if it may wait.
pub struct Export(Arc<ManagedTensor>);

/// Its `manager_ctx` is the runtime's export.
#[repr(transparent)]
struct ManagedTensor(UnsafeCell<DLManagedTensorVersioned>);

// SAFETY: DLPack lets any thread call an export's deleter.
unsafe impl Send for ManagedTensor {}
// SAFETY: until it is dropped, only the consumer touches the cell.
unsafe impl Sync for ManagedTensor {}

unsafe extern "C" fn delete_export(managed: *mut DLManagedTensorVersioned) {
    // SAFETY: the consumer passes back, once, what `Export::share` gave.
    drop(unsafe { Arc::from_raw(managed.cast::<ManagedTensor>()) });
}

impl Drop for ManagedTensor {
    fn drop(&mut self) {
        let outer = self.0.get_mut();
        let inner = outer.manager_ctx.cast::<DLManagedTensorVersioned>();
        let may_wait = !is_cpu(outer.dl_tensor.device);
        // SAFETY: the runtime's export is deleted once, and its deleter touches no Python object.
        unsafe {
            let Some(delete) = (*inner).deleter else { return };
            if may_wait && interpreter::is_python_thread() {
                interpreter::attach(|py| interpreter::detach(py, || delete(inner)));
            } else {
                delete(inner);
            }
        }
    }
}

impl Export {
    pub fn new(py: Python<'_>, tensor: View<'_>, more_flags: u64) -> Result<Self> {
        let mut inner = null_mut();
        // SAFETY: the handle is NULL or an object, and a success writes a valid export.
        let mut outer = unsafe {
            check(py, TVMFFITensorToDLPackVersioned(tensor.handle(), &mut inner))?;
            inner.read()
        };
        outer.manager_ctx = inner.cast();
        outer.deleter = Some(delete_export);
        outer.flags |= more_flags;
        Ok(Self(Arc::new(ManagedTensor(UnsafeCell::new(outer)))))
    }

    /// A reference for a consumer, which releases it through the deleter.
    pub fn share(&self) -> *mut DLManagedTensorVersioned {
        Arc::into_raw(Arc::clone(&self.0)).cast_mut().cast()
    }

    /// Releases the consumer's reference, unless the consumer has.
    ///
    /// # Safety
    /// `managed` is the only result of `share`, and the consumer will not use it again.
    pub unsafe fn reclaim(self, managed: *mut DLManagedTensorVersioned) {
        if Arc::strong_count(&self.0) > 1 {
            // SAFETY: the count shows that the consumer has not called the deleter.
            unsafe { delete_export(managed) }
        }
    }
}

/// Reads an array through its class's exchange table, which orders no streams. `None` if the table
/// has no such function.
pub fn from_exchange_table(array: Classified<'_, '_>) -> Result<Option<Any>> {
    let table = array.exchange_table().filter(|_| array.kind() == Kind::Exchange);
    let Some(export) = table.and_then(|table| table.managed_tensor_from_py_object_no_sync) else {
        return Ok(None);
    };
    let mut managed = null_mut();
    // SAFETY: the table is that of the array's class, and a success writes an export that we own.
    unsafe {
        if export(array.value().as_ptr().cast(), &mut managed) != 0 {
            return Err(Raised);
        }
        wrapped::import(array.value().py(), managed).map(Some)
    }
}

/// `None` unless `capsule` is a capsule of that name.
///
/// # Safety
/// `capsule` is a Python object, and the interpreter lock is held.
unsafe fn pointer_in<T>(capsule: *mut PyObject, name: &CStr) -> Option<*mut T> {
    // SAFETY: `capsule` is an object and the lock is held, as this function requires.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, name.as_ptr()) == 0 {
            return None;
        }
        Some(ffi::PyCapsule_GetPointer(capsule, name.as_ptr()).cast())
    }
}

/// Deletes the export in a capsule that no consumer has renamed.
unsafe extern "C" fn delete_unused(capsule: *mut PyObject) {
    // SAFETY: CPython holds the lock, and passes a capsule that `to_capsule` made.
    unsafe {
        if let Some(managed) = pointer_in(capsule, VERSIONED) {
            delete_export(managed);
        } else if let Some(managed) = pointer_in::<DLManagedTensor>(capsule, LEGACY)
            && let Some(delete) = (*managed).deleter
        {
            delete(managed);
        }
    }
}

#[pyfunction]
#[pyo3(signature = (tensor, *, is_versioned, is_copy=false))]
pub fn to_capsule<'py>(
    py: Python<'py>,
    tensor: &Value,
    is_versioned: bool,
    is_copy: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let name = if is_versioned { VERSIONED } else { LEGACY };
    let managed: *mut c_void = if is_versioned {
        let flags = if is_copy { DLPACK_FLAG_BITMASK_IS_COPIED } else { 0 };
        Export::new(py, tensor.view(), flags)?.share().cast()
    } else {
        let mut managed = null_mut();
        // SAFETY: the handle is NULL or an object.
        check(py, unsafe { TVMFFITensorToDLPack(tensor.view().handle(), &mut managed) })?;
        managed.cast()
    };
    // SAFETY: the name is static, and says which kind of export the capsule holds.
    Ok(unsafe { owned(py, ffi::PyCapsule_New(managed, name.as_ptr(), Some(delete_unused))) }?)
}

/// Consumes a capsule. If the library refuses its tensor, the capsule is still unused.
#[pyfunction]
#[pyo3(signature = (capsule, *, read_only=false))]
pub fn from_capsule(capsule: &Bound<'_, PyAny>, read_only: bool) -> PyResult<Value> {
    let py = capsule.py();
    let capsule = capsule.as_ptr();
    let mut tensor;
    // SAFETY: DLPack says which kind of export each name stands for. The new names are static.
    unsafe {
        if let Some(managed) = pointer_in(capsule, VERSIONED) {
            tensor = new_object(py, |out| TVMFFITensorFromDLPackVersioned(managed, 0, 0, out))?;
            ffi::PyCapsule_SetName(capsule, USED_VERSIONED.as_ptr());
        } else if let Some(managed) = pointer_in(capsule, LEGACY) {
            tensor = new_object(py, |out| TVMFFITensorFromDLPack(managed, 0, 0, out))?;
            ffi::PyCapsule_SetName(capsule, USED_LEGACY.as_ptr());
        } else {
            return Err(PyValueError::new_err("this is no DLPack capsule, or it has been used"));
        }
        ffi::PyCapsule_SetDestructor(capsule, None);
    }
    if read_only {
        tensor = wrapped::read_only(py, tensor.view())?;
    }
    Ok(Value::new(tensor))
}
