//! Opaque objects, in which Python's own pass through the runtime.

use crate::any::{Any, View};
use crate::error::new_object;
use crate::interpreter::{self, Result};
use pyo3::prelude::*;
use tenon_sys::{TVMFFIObjectCreateOpaque, index};

/// An object that stands for a Python object, and keeps it alive.
pub fn create(object: &Bound<'_, PyAny>) -> Result<Any> {
    let address = object.as_ptr().cast();
    let release = Some(interpreter::release as _);
    // SAFETY: on success the new object owns the reference that is added below.
    let opaque = unsafe {
        new_object(object.py(), |out| {
            TVMFFIObjectCreateOpaque(address, index::OPAQUE_PY_OBJECT, release, out)
        })
    }?;
    std::mem::forget(object.clone());
    Ok(opaque)
}

/// The Python object that `value` stands for, if it stands for one.
pub fn object_in<'py>(py: Python<'py>, value: View<'_>) -> Option<Bound<'py, PyAny>> {
    let address = value.as_opaque()?.handle;
    // SAFETY: an object of that type holds a reference to a Python object.
    unsafe { Bound::from_borrowed_ptr_or_opt(py, address.cast()) }
}
