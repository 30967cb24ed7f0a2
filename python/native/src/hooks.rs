//! The Python functions that the extension calls. `tenon/_hooks.py` says what each does.
#![forbid(unsafe_code)]

use crate::interpreter::{self, Result};
use once_cell::race::OnceBox;
use pyo3::exceptions::PyImportError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

static HOOKS: OnceBox<Py<PyAny>> = OnceBox::new();

pub fn install(hooks: &Bound<'_, PyAny>) -> PyResult<()> {
    HOOKS.get_or_init(|| Box::new(hooks.clone().unbind()));
    Ok(())
}

#[cold]
pub fn call<'py, A>(py: Python<'py>, name: &str, args: A) -> Result<Bound<'py, PyAny>>
where
    A: IntoPyObject<'py, Output = Bound<'py, PyTuple>>,
    A::Error: Into<PyErr>,
{
    let hooks = HOOKS.get().ok_or_else(|| PyImportError::new_err("tenon was not started"))?;
    let args = args.into_pyobject(py).map_err(Into::into)?;
    interpreter::call(&hooks.bind(py).getattr(name)?, args.as_slice())
}

/// As `call`, for a hook that gives numbers or text.
#[cold]
pub fn ask<'py, T, A>(py: Python<'py>, name: &str, args: A) -> Result<T>
where
    T: FromPyObjectOwned<'py>,
    A: IntoPyObject<'py, Output = Bound<'py, PyTuple>>,
    A::Error: Into<PyErr>,
{
    Ok(call(py, name, args)?.extract().map_err(Into::<PyErr>::into)?)
}
