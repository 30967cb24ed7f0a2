//! Tensor objects of the library's own over memory that something else keeps. Unlike a lent one,
//! such a tensor can be read-only and have any number of axes.

use crate::any::{Any, View};
use crate::device::DeviceId;
use crate::error::new_object;
use crate::interpreter::{Raised, Result};
use crate::opaque;
use crate::value::{Value, parse_dtype};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::ffi;
use pyo3::prelude::*;
use std::mem::MaybeUninit;
use std::ptr::null_mut;
use tenon_sys::*;

#[repr(C)]
struct Wrapped<Owner> {
    managed: DLManagedTensorVersioned,
    _owner: Owner,
}

unsafe extern "C" fn delete<Owner>(managed: *mut DLManagedTensorVersioned) {
    // SAFETY: the library passes back, once, the box that `wrap` gave it.
    drop(unsafe { Box::from_raw(managed.cast::<Wrapped<Owner>>()) });
}

/// # Safety
/// `owner` keeps the memory, the shape and the strides that `tensor` points at, even once moved.
unsafe fn wrap<Owner: Send + 'static>(
    py: Python<'_>,
    tensor: DLTensor,
    flags: u64,
    owner: Owner,
) -> Result<Any> {
    let managed = DLManagedTensorVersioned {
        version: DLPackVersion { major: DLPACK_MAJOR_VERSION, minor: DLPACK_MINOR_VERSION },
        manager_ctx: null_mut(),
        deleter: Some(delete::<Owner>),
        flags,
        dl_tensor: tensor,
    };
    let managed = Box::into_raw(Box::new(Wrapped { managed, _owner: owner }));
    // SAFETY: the box starts with a valid export, and keeps all that it describes.
    unsafe { import(py, managed.cast()) }
}

/// Makes a tensor of a DLPack export, which is deleted if that fails.
///
/// # Safety
/// `managed` is a valid export that the caller gives up.
pub unsafe fn import(py: Python<'_>, managed: *mut DLManagedTensorVersioned) -> Result<Any> {
    // SAFETY: the library takes over the export only if it succeeds.
    unsafe {
        let tensor = new_object(py, |out| TVMFFITensorFromDLPackVersioned(managed, 0, 0, out));
        if tensor.is_err()
            && let Some(delete) = managed.as_ref().and_then(|managed| managed.deleter)
        {
            delete(managed);
        }
        tensor
    }
}

/// Another tensor over a tensor's memory, which keeps that tensor and `guard`.
fn rewrap(py: Python<'_>, tensor: View<'_>, flags: u64, guard: impl Send + 'static) -> Result<Any> {
    let described = tensor.as_tensor().ok_or_else(|| PyTypeError::new_err("not a tensor"))?;
    // SAFETY: a tensor object keeps all that it describes.
    unsafe { wrap(py, *described, flags, (guard, Any::retain(tensor))) }
}

/// A read-only tensor over another's memory.
pub fn read_only(py: Python<'_>, tensor: View<'_>) -> Result<Any> {
    rewrap(py, tensor, DLPACK_FLAG_BITMASK_READ_ONLY, ())
}

/// A tensor over another's memory that drops `guard` when it and its views are gone.
pub fn with_guard(py: Python<'_>, tensor: View<'_>, guard: impl Send + 'static) -> Result<Any> {
    rewrap(py, tensor, flags_for(tensor.is_read_only()), guard)
}

fn flags_for(is_read_only: bool) -> u64 {
    if is_read_only { DLPACK_FLAG_BITMASK_READ_ONLY } else { 0 }
}

/// `_layout.Layout`.
#[derive(FromPyObject)]
pub struct Layout {
    address: usize,
    device: DeviceId,
    dtype: String,
    shape: Vec<i64>,
    strides: Option<Vec<i64>>,
    is_read_only: bool,
}

/// Only for Python, whose caller vouches that `owner` keeps the memory, as with `ctypes`.
#[pyfunction]
pub fn wrap_memory(layout: Layout, owner: &Bound<'_, PyAny>) -> PyResult<Value> {
    let py = owner.py();
    let Layout { address, device, dtype, mut shape, mut strides, is_read_only } = layout;
    if strides.as_ref().is_some_and(|strides| strides.len() != shape.len()) {
        return Err(PyValueError::new_err("a tensor needs one stride for each axis"));
    }
    let tensor = DLTensor {
        data: address as _,
        device: device.0,
        ndim: i32::try_from(shape.len())?,
        dtype: parse_dtype(py, &dtype)?,
        shape: shape.as_mut_ptr(),
        strides: strides.as_mut().map_or(null_mut(), Vec::as_mut_ptr),
        byte_offset: 0,
    };
    let kept = (shape, strides, opaque::create(owner)?);
    // SAFETY: moving a `Vec` does not move its items, and `owner` keeps the memory.
    let tensor = unsafe { wrap(py, tensor, flags_for(is_read_only), kept) }?;
    Ok(Value::new(tensor))
}

/// The address of a memoryview's first element, which is valid for as long as the view lives.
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
