//! `Callable`, the base of `tenon.Function`, which CPython enters by the vectorcall protocol.

use crate::any::View;
use crate::call;
use crate::interpreter::{self, Result};
use crate::value::Value;
use once_cell::race::OnceBox;
use pyo3::exceptions::PyTypeError;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use std::ptr::null_mut;

#[pyclass(frozen, subclass, module = "tenon._native")]
pub struct Callable {
    entry: ffi::vectorcallfunc,
    /// Set by `__init__`, which a subclass calls when it likes.
    function: OnceBox<Py<Value>>,
}

#[cold]
fn no_keywords() -> PyErr {
    PyTypeError::new_err("a kernel takes no keyword arguments")
}

unsafe extern "C" fn vectorcall(
    this: *mut PyObject,
    args: *const *mut PyObject,
    count: usize,
    keywords: *mut PyObject,
) -> *mut PyObject {
    // SAFETY: CPython holds the lock, and lends a `Callable`, its arguments, and NULL or a tuple.
    // A `Bound` is laid out as its pointer.
    let result = interpreter::catch_panic(|| unsafe {
        let py = Python::assume_attached();
        if !keywords.is_null() && ffi::PyTuple_GET_SIZE(keywords) > 0 {
            return Err(no_keywords().into());
        }
        let args = match ffi::PyVectorcall_NARGS(count) {
            0 => &[],
            count => std::slice::from_raw_parts(args.cast(), count as usize),
        };
        let this = Borrowed::from_ptr(py, this).cast_unchecked::<Callable>();
        call::kernel(py, this.get().function()?, args)
    });
    result.map_or(null_mut(), Bound::into_ptr)
}

impl Callable {
    #[inline]
    fn value(&self) -> PyResult<&Py<Value>> {
        (self.function.get()).ok_or_else(|| PyTypeError::new_err("Function.__init__ has not run"))
    }

    #[inline]
    pub fn function(&self) -> Result<View<'_>> {
        Ok(self.value()?.get().view())
    }
}

#[pymethods]
impl Callable {
    #[new]
    #[pyo3(signature = (*_args, **_keywords), text_signature = "(function)")]
    fn new(_args: &Bound<'_, PyTuple>, _keywords: Option<&Bound<'_, PyDict>>) -> Self {
        Self { entry: vectorcall, function: OnceBox::new() }
    }

    fn _bind(&self, function: Py<Value>) -> PyResult<()> {
        (self.function.set(Box::new(function)))
            .map_err(|_| PyTypeError::new_err("Function.__init__ has run already"))
    }

    #[getter]
    fn _value(&self, py: Python<'_>) -> PyResult<Py<Value>> {
        Ok(self.value()?.clone_ref(py))
    }

    /// For subclasses that do not inherit the vectorcall entry, or that override this method.
    #[pyo3(signature = (*args))]
    fn __call__<'py>(&self, args: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
        Ok(call::kernel(args.py(), self.function()?, args.as_slice())?)
    }

    /// Turns vectorcall on for this object's class, as PyO3 has no way to. Call it at import.
    fn _enable_vectorcall(this: &Bound<'_, Self>) {
        let offset = &raw const this.get().entry as isize - this.as_ptr() as isize;
        // SAFETY: every instance has the entry at that offset, and no other thread has the class.
        // Where the flags are atomic, they are laid out alike.
        unsafe {
            let class = ffi::Py_TYPE(this.as_ptr());
            (*class).tp_vectorcall_offset = offset;
            *(&raw mut (*class).tp_flags).cast::<std::ffi::c_ulong>() |=
                ffi::Py_TPFLAGS_HAVE_VECTORCALL;
        }
    }
}
