//! DLPack's capsules, in both directions.

use super::wrapped;
use crate::any::View;
use crate::error::{check, new_object};
use crate::interpreter::{self, Raised, Result, owned};
use crate::value::Value;
use pyo3::exceptions::PyValueError;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use std::cell::UnsafeCell;
use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::sync::Arc;
use tenon_sys::*;

const LEGACY: &CStr = c"dltensor";
const VERSIONED: &CStr = c"dltensor_versioned";

/// The runtime's export behind one of our own, whose deleter lets go of the lock if it may wait.
pub struct Export(Arc<Shared>);

#[repr(transparent)]
struct Shared(UnsafeCell<DLManagedTensorVersioned>);

// SAFETY: only the consumer touches the cell, and DLPack lets any thread call the deleter.
unsafe impl Send for Shared {}
// SAFETY: as above.
unsafe impl Sync for Shared {}

unsafe extern "C" fn end_loan(managed: *mut DLManagedTensorVersioned) {
    // SAFETY: the consumer passes back, once, what `Export::lend` gave.
    drop(unsafe { Arc::from_raw(managed.cast::<Shared>()) });
}

impl Drop for Shared {
    fn drop(&mut self) {
        let ours = self.0.get_mut();
        let inner = ours.manager_ctx.cast::<DLManagedTensorVersioned>();
        // SAFETY: the runtime's export is deleted once, and its deleter touches no Python object.
        unsafe {
            let delete = || (*inner).deleter.map_or((), |delete| delete(inner));
            let may_wait = ours.dl_tensor.device.device_type != device_type::CPU;
            if may_wait && interpreter::is_python_thread() {
                interpreter::attach(|py| interpreter::detach(py, delete));
            } else {
                delete();
            }
        }
    }
}

impl Export {
    pub fn new(py: Python<'_>, tensor: View<'_>, more_flags: u64) -> Result<Self> {
        let mut inner = null_mut();
        // SAFETY: the handle is NULL or an object, and a success writes a valid export.
        let DLManagedTensorVersioned { version, flags, dl_tensor, .. } = unsafe {
            check(py, TVMFFITensorToDLPackVersioned(tensor.handle(), &mut inner))?;
            inner.read()
        };
        Ok(Self(Arc::new(Shared(UnsafeCell::new(DLManagedTensorVersioned {
            version,
            manager_ctx: inner.cast(),
            deleter: Some(end_loan),
            flags: flags | more_flags,
            dl_tensor,
        })))))
    }

    pub fn lend(&self) -> *mut DLManagedTensorVersioned {
        Arc::into_raw(Arc::clone(&self.0)).cast_mut().cast()
    }

    /// Ends the loan, unless the consumer has.
    ///
    /// # Safety
    /// `managed` is the only loan, and the consumer will not use it again.
    pub unsafe fn reclaim(self, managed: *mut DLManagedTensorVersioned) {
        if Arc::strong_count(&self.0) > 1 {
            // SAFETY: the consumer has finished with its only export, as this function requires.
            unsafe { end_loan(managed) }
        }
    }
}

/// # Safety
/// `capsule` is a Python object, and the lock is held.
unsafe fn pointer_in<T>(capsule: *mut PyObject, name: &CStr) -> Option<*mut T> {
    // SAFETY: `capsule` is an object and the lock is held, as this function requires.
    unsafe {
        (ffi::PyCapsule_IsValid(capsule, name.as_ptr()) != 0)
            .then(|| ffi::PyCapsule_GetPointer(capsule, name.as_ptr()).cast())
    }
}

/// A consumer renames the capsule, so one that still has its name was never used.
unsafe extern "C" fn delete_unused(capsule: *mut PyObject) {
    // SAFETY: CPython passes a capsule that `to_capsule` made.
    unsafe {
        if let Some(managed) = pointer_in(capsule, VERSIONED) {
            end_loan(managed);
        } else if let Some(managed) = pointer_in::<DLManagedTensor>(capsule, LEGACY) {
            (*managed).deleter.inspect(|delete| delete(managed));
        }
    }
}

#[pyfunction]
pub fn to_capsule<'py>(
    tensor: &Bound<'py, Value>,
    is_versioned: bool,
    is_copy: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let py = tensor.py();
    let tensor = tensor.get().view();
    let (managed, name): (*mut c_void, _) = if is_versioned {
        let flags = if is_copy { DLPACK_FLAG_BITMASK_IS_COPIED } else { 0 };
        (Export::new(py, tensor, flags)?.lend().cast(), VERSIONED)
    } else {
        let mut managed = null_mut();
        // SAFETY: the handle is NULL or an object.
        check(py, unsafe { TVMFFITensorToDLPack(tensor.handle(), &mut managed) })?;
        (managed.cast(), LEGACY)
    };
    // SAFETY: the name is static, and says which kind of export the capsule holds.
    Ok(unsafe { owned(py, ffi::PyCapsule_New(managed, name.as_ptr(), Some(delete_unused))) }?)
}

/// Consumes a capsule. After a failure it is still unused.
#[pyfunction]
pub fn from_capsule(capsule: &Bound<'_, PyAny>, read_only: bool) -> PyResult<Value> {
    let py = capsule.py();
    let capsule = capsule.as_ptr();
    // SAFETY: DLPack gives each name its meaning. The new names are static.
    let tensor = unsafe {
        let (tensor, used) = if let Some(managed) = pointer_in(capsule, VERSIONED) {
            let import = |out| TVMFFITensorFromDLPackVersioned(managed, 0, 0, out);
            (new_object(py, import)?, c"used_dltensor_versioned")
        } else if let Some(managed) = pointer_in(capsule, LEGACY) {
            (new_object(py, |out| TVMFFITensorFromDLPack(managed, 0, 0, out))?, c"used_dltensor")
        } else {
            return Err(PyValueError::new_err("this is no DLPack capsule, or it has been used"));
        };
        ffi::PyCapsule_SetName(capsule, used.as_ptr());
        ffi::PyCapsule_SetDestructor(capsule, None);
        tensor
    };
    Ok(Value::new(if read_only { wrapped::read_only(py, tensor)? } else { tensor }))
}

/// Of a memoryview's first element. It is valid for as long as the view lives.
#[pyfunction]
pub fn buffer_address(view: &Bound<'_, PyAny>) -> PyResult<usize> {
    let mut buffer = MaybeUninit::<ffi::Py_buffer>::uninit();
    // SAFETY: a success fills the buffer, which is released once.
    unsafe {
        if ffi::PyObject_GetBuffer(view.as_ptr(), buffer.as_mut_ptr(), ffi::PyBUF_STRIDES) != 0 {
            return Err(Raised.into());
        }
        let address = buffer.assume_init_ref().buf as usize;
        ffi::PyBuffer_Release(buffer.as_mut_ptr());
        Ok(address)
    }
}
