//! `Callable`, the base of `tenon.Function`, which CPython enters by the vectorcall protocol.

use crate::any::{View, slice_of};
use crate::interpreter::{self, Result};
use crate::value::Value;
use crate::{autograd, call, hooks};
use once_cell::race::OnceBox;
use pyo3::exceptions::PyTypeError;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyTuple};
use std::ffi::c_ulong;
use std::ptr::null_mut;

#[pyclass(frozen, subclass, module = "tenon._native")]
pub struct Callable {
    vectorcall: ffi::vectorcallfunc,
    /// Empty until `Function.__init__`, which a subclass may call late.
    target: OnceBox<Target>,
}

/// The runtime's function behind a `Callable`.
pub struct Target {
    function: Py<Value>,
    /// A bit for each argument that its signature says it writes. `None` if it has no signature.
    pub written: Option<u64>,
}

impl Target {
    #[inline]
    pub fn function(&self) -> View<'_> {
        self.function.get().view()
    }
}

unsafe extern "C" fn vectorcall(
    this: *mut PyObject,
    args: *const *mut PyObject,
    count: usize,
    keyword_names: *mut PyObject,
) -> *mut PyObject {
    // SAFETY: CPython holds the lock. It lends a `Callable`, NULL or a tuple of names, and an array
    // of the positional arguments followed by a value for each name. A `Bound` is laid out as its
    // pointer.
    let result = interpreter::catch_panic(|| unsafe {
        let py = Python::assume_attached();
        let this = Borrowed::from_ptr(py, this).cast_unchecked::<Callable>();
        let count = ffi::PyVectorcall_NARGS(count) as usize;
        let Some(names) = Borrowed::from_ptr_or_opt(py, keyword_names) else {
            return this.get().call(py, slice_of(args.cast(), count));
        };
        let names = names.cast_unchecked::<PyTuple>();
        let all: &[Bound<'_, PyAny>] = slice_of(args.cast(), count + names.len());
        let (args, values) = all.split_at(count);
        let keywords = names.iter().zip(values).into_py_dict(py)?;
        call_with_keywords(&this, &PyTuple::new(py, args)?, &keywords)
    });
    result.map_or(null_mut(), Bound::into_ptr)
}

#[cold]
fn call_with_keywords<'py>(
    this: &Bound<'py, Callable>,
    args: &Bound<'py, PyTuple>,
    keywords: &Bound<'py, PyDict>,
) -> Result<Bound<'py, PyAny>> {
    let args = hooks::bind_keywords(this.py(), this, args, keywords)?;
    this.get().call(this.py(), args.as_slice())
}

impl Callable {
    #[inline]
    pub fn target(&self) -> PyResult<&Target> {
        self.target.get().ok_or_else(|| PyTypeError::new_err("Function.__init__ has not run"))
    }

    #[inline(always)]
    fn call<'py>(&self, py: Python<'py>, args: &[Bound<'py, PyAny>]) -> Result<Bound<'py, PyAny>> {
        let target = self.target()?;
        let written = autograd::check_writes(args, target.written.unwrap_or(0))?;
        let result = call::kernel(py, target.function(), args)?;
        autograd::note_writes(args, written)?;
        Ok(result)
    }
}

#[pymethods]
impl Callable {
    #[new]
    #[pyo3(signature = (*_args, **_keywords), text_signature = "(function)")]
    fn new(_args: &Bound<'_, PyTuple>, _keywords: Option<&Bound<'_, PyDict>>) -> Self {
        Self { vectorcall, target: OnceBox::new() }
    }

    fn _bind(&self, function: Py<Value>, written: Option<u64>) -> PyResult<()> {
        let target = Box::new(Target { function, written });
        let outcome = self.target.set(target);
        outcome.map_err(|_| PyTypeError::new_err("Function.__init__ has run already"))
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
        match keywords {
            None => Ok(this.get().call(this.py(), args.as_slice())?),
            Some(keywords) => Ok(call_with_keywords(this, args, keywords)?),
        }
    }

    /// Turns vectorcall on for this object's class, as PyO3 has no way to. Call it at import.
    fn _enable_vectorcall(this: &Bound<'_, Self>) {
        let offset = &raw const this.get().vectorcall as isize - this.as_ptr() as isize;
        let class = this.get_type_ptr();
        // SAFETY: every instance has the function at that offset, and no other thread has the class
        // yet. Where the flags are atomic, they are laid out as a `c_ulong` too.
        unsafe {
            (*class).tp_vectorcall_offset = offset;
            let flags = (&raw mut (*class).tp_flags).cast::<c_ulong>();
            *flags |= ffi::Py_TPFLAGS_HAVE_VECTORCALL;
        }
    }
}
