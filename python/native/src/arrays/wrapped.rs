//! Tensor objects of the library's own over memory that something else keeps. Unlike a lent one,
//! such a tensor can be read-only and have any number of axes.

use crate::any::Any;
use crate::error::{self, new_object};
use crate::interpreter::Result;
use crate::value::{Value, parse_dtype};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use std::ptr::null_mut;
use tenon_sys::*;

#[repr(C)]
struct Wrapped {
    managed: DLManagedTensorVersioned,
    _axes: Vec<i64>,
    _owner: Any,
}

unsafe extern "C" fn delete(managed: *mut DLManagedTensorVersioned) {
    // SAFETY: the library passes back, once, the box that `wrap` gave it.
    drop(unsafe { Box::from_raw(managed.cast::<Wrapped>()) });
}

/// # Safety
/// `owner` keeps the memory that `tensor` describes. It or `axes` keeps the shape and strides.
unsafe fn wrap(
    py: Python<'_>,
    tensor: DLTensor,
    is_read_only: bool,
    axes: Vec<i64>,
    owner: Any,
) -> Result<Any> {
    let managed = DLManagedTensorVersioned {
        version: DLPackVersion { major: DLPACK_MAJOR_VERSION, minor: DLPACK_MINOR_VERSION },
        manager_ctx: null_mut(),
        deleter: Some(delete),
        flags: if is_read_only { DLPACK_FLAG_BITMASK_READ_ONLY } else { 0 },
        dl_tensor: tensor,
    };
    let managed = Box::into_raw(Box::new(Wrapped { managed, _axes: axes, _owner: owner })).cast();
    // SAFETY: the box keeps all that it describes. After a failure it is still ours.
    unsafe {
        let tensor = new_object(py, |out| TVMFFITensorFromDLPackVersioned(managed, 0, 0, out));
        tensor.inspect_err(|_| delete(managed))
    }
}

/// A read-only tensor over another's memory.
pub fn read_only(py: Python<'_>, tensor: Any) -> Result<Any> {
    let Some(&description) = tensor.view().as_tensor() else { return Ok(tensor) };
    // SAFETY: a tensor object keeps all that it describes.
    unsafe { wrap(py, description, true, Vec::new(), tensor) }
}

/// `_layout.Layout`.
#[derive(FromPyObject)]
pub struct Layout {
    address: usize,
    place: (i32, i32),
    dtype: String,
    shape: Vec<i64>,
    strides: Option<Vec<i64>>,
    is_read_only: bool,
}

/// The caller vouches that `owner` keeps the memory.
#[pyfunction]
pub fn wrap_memory(layout: Layout, owner: &Bound<'_, PyAny>) -> PyResult<Value> {
    let py = owner.py();
    let Layout { address, place: (device_type, device_id), dtype, shape, strides, .. } = layout;
    if strides.as_ref().is_some_and(|strides| strides.len() != shape.len()) {
        return Err(PyValueError::new_err("a tensor needs one stride for each axis"));
    }
    let ndim = shape.len();
    let has_strides = strides.is_some();
    let mut axes = shape;
    axes.extend(strides.into_iter().flatten());
    let start = axes.as_mut_ptr();
    let tensor = DLTensor {
        data: address as _,
        device: DLDevice { device_type, device_id },
        ndim: i32::try_from(ndim)?,
        dtype: parse_dtype(py, &dtype)?,
        shape: start,
        strides: if has_strides { start.wrapping_add(ndim) } else { null_mut() },
        byte_offset: 0,
    };
    let owner = error::opaque(owner)?;
    // SAFETY: `axes` has the two arrays, and the caller vouches for the memory.
    Ok(Value::new(unsafe { wrap(py, tensor, layout.is_read_only, axes, owner) }?))
}
