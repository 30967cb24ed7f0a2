//! `Callable`, the base of `tenon.Function`, which CPython enters by the vectorcall protocol.

use crate::any::View;
use crate::call;
use crate::interpreter::{self, Result};
use crate::value::Value;
use once_cell::race::OnceBox;
use pyo3::exceptions::PyTypeError;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyTuple};
use std::ptr::null_mut;

#[pyclass(frozen, subclass, module = "tenon._native")]
pub struct Callable {
    entry: ffi::vectorcallfunc,
    /// Set by `__init__`, which a subclass calls when it likes.
    target: OnceBox<Target>,
}

struct Target {
    function: Py<Value>,
    /// A bit for each argument that it is declared to write.
    written: u64,
}

/// Has the package's Python code put each keyword's value in its position.
#[cold]
fn call_with_keywords<'py>(
    this: &Bound<'py, Callable>,
    args: &[Bound<'py, PyAny>],
    keywords: &Bound<'py, PyDict>,
) -> Result<Bound<'py, PyAny>> {
    let args = PyTuple::new(this.py(), args)?;
    let args = this.call_method1("_positional", (args, keywords))?;
    this.get().call(this.py(), args.cast::<PyTuple>().map_err(PyErr::from)?.as_slice())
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
        let this = Borrowed::from_ptr(py, this).cast_unchecked::<Callable>();
        let count = ffi::PyVectorcall_NARGS(count) as usize;
        let first = |count: usize| -> &[Bound<'_, PyAny>] {
            if count == 0 { &[] } else { std::slice::from_raw_parts(args.cast(), count) }
        };
        let Some(names) = Borrowed::from_ptr_or_opt(py, keywords) else {
            return this.get().call(py, first(count));
        };
        // The keywords' values follow the other arguments.
        let names = names.cast_unchecked::<PyTuple>();
        let (args, values) = first(count + names.len()).split_at(count);
        call_with_keywords(&this, args, &names.iter().zip(values).into_py_dict(py)?)
    });
    result.map_or(null_mut(), Bound::into_ptr)
}

impl Callable {
    #[inline]
    fn target(&self) -> PyResult<&Target> {
        (self.target.get()).ok_or_else(|| PyTypeError::new_err("Function.__init__ has not run"))
    }

    #[inline]
    pub fn function(&self) -> Result<View<'_>> {
        Ok(self.target()?.function.get().view())
    }

    #[inline(always)]
    fn call<'py>(&self, py: Python<'py>, args: &[Bound<'py, PyAny>]) -> Result<Bound<'py, PyAny>> {
        let Target { function, written } = self.target()?;
        let result = call::kernel(py, function.get().view(), args)?;
        call::note_writes(args, *written)?;
        Ok(result)
    }
}

#[pymethods]
impl Callable {
    #[new]
    #[pyo3(signature = (*_args, **_keywords), text_signature = "(function)")]
    fn new(_args: &Bound<'_, PyTuple>, _keywords: Option<&Bound<'_, PyDict>>) -> Self {
        Self { entry: vectorcall, target: OnceBox::new() }
    }

    fn _bind(&self, function: Py<Value>, written: u64) -> PyResult<()> {
        (self.target.set(Box::new(Target { function, written })))
            .map_err(|_| PyTypeError::new_err("Function.__init__ has run already"))
    }

    #[getter]
    fn _value(&self, py: Python<'_>) -> PyResult<Py<Value>> {
        Ok(self.target()?.function.clone_ref(py))
    }

    /// For subclasses that do not inherit the vectorcall entry, or that override this method.
    #[pyo3(signature = (*args, **keywords))]
    fn __call__<'py>(
        this: &Bound<'py, Self>,
        args: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        Ok(match keywords {
            None => this.get().call(this.py(), args.as_slice()),
            Some(keywords) => call_with_keywords(this, args.as_slice(), keywords),
        }?)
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
