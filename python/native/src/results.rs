//! Turns the ABI's values into Python's.

use crate::any::{Any, View};
use crate::arrays::exchange::{Framework, suits_frameworks};
use crate::blocks::Block;
use crate::containers::{self, is_container};
use crate::interpreter::{Result, owned};
use crate::value::Value;
use crate::{binding, error, hooks};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyList};
use pyo3::{IntoPyObjectExt, ffi};
use tenon_sys::*;

/// The values that Python has types of its own for, and that point at nothing.
#[inline(always)]
pub fn scalar<'py>(py: Python<'py>, value: View<'_>) -> Option<Result<Bound<'py, PyAny>>> {
    // SAFETY: the lock is held, and each function gives a new reference or sets an exception.
    Some(unsafe {
        match value.type_index() {
            index::NONE => Ok(py.None().into_bound(py)),
            index::INT => owned(py, ffi::PyLong_FromLongLong(value.bits())),
            index::BOOL => Ok(PyBool::new(py, value.bits() != 0).to_owned().into_any()),
            index::FLOAT => owned(py, ffi::PyFloat_FromDouble(f64::from_bits(value.bits() as u64))),
            _ => return None,
        }
    })
}

fn bytes<'py>(py: Python<'py>, content: &[u8]) -> Result<Bound<'py, PyAny>> {
    let start = content.as_ptr().cast();
    let size = content.len() as isize;
    // SAFETY: as in `scalar`.
    unsafe { owned(py, ffi::PyBytes_FromStringAndSize(start, size)) }
}

/// As the binding would convert it, but tensors are the package's subclass.
pub fn convert(py: Python<'_>, value: Any) -> Result<Bound<'_, PyAny>> {
    if let Some(scalar) = scalar(py, value.view()) {
        return scalar;
    }
    match value.view().type_index() {
        index::TENSOR => binding::wrap_tensor(py, value),
        index::SMALL_STR | index::STR => {
            let text = value.content();
            let start = text.as_ptr().cast();
            let size = text.len() as isize;
            // SAFETY: as in `scalar`.
            unsafe { owned(py, ffi::PyUnicode_FromStringAndSize(start, size)) }
        }
        index::SMALL_BYTES | index::BYTES => bytes(py, value.content()),
        index::BIG_INT => hooks::make_integer(py, value.content()),
        index::OPAQUE_PTR => hooks::make_pointer(py, value.view().bits() as usize),
        _ => match error::from_opaque(py, value.view()) {
            Some(object) => Ok(object),
            None => binding::wrap(py, value.view(), None),
        },
    }
}

#[pyfunction]
pub fn to_python<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    Ok(convert(py, Any::retain(value.view()))?)
}

/// A kernel's result. With a framework, its tensors become that framework's.
pub fn from_kernel<'py>(
    py: Python<'py>,
    value: Any,
    framework: Option<&Framework<'py>>,
    block: Option<&Block>,
) -> Result<Bound<'py, PyAny>> {
    match (value.view().type_index(), framework) {
        (index::TENSOR, None) => binding::wrap_tensor(py, value),
        (index::TENSOR, Some(framework)) => {
            hand_over(std::slice::from_ref(&value), framework, block)?;
            framework.adopt(value)
        }
        (index::FUNCTION, _) => hooks::make_function(py, Value::new(value)),
        (_, Some(framework)) if is_container(value.view()) => {
            let tensors = containers::tensors_in(py, value.view())?;
            if !tensors.iter().all(|tensor| suits_frameworks(tensor.view())) {
                return binding::wrap(py, value.view(), None);
            }
            hand_over(&tensors, framework, block)?;
            binding::wrap(py, value.view(), Some(&framework.argument))
        }
        _ => convert(py, value),
    }
}

/// A framework will use these results on its own stream, which must wait for the one that made them.
fn hand_over(tensors: &[Any], framework: &Framework<'_>, block: Option<&Block>) -> Result<()> {
    let Some(block) = block.filter(|block| block.is_on_a_gpu()) else { return Ok(()) };
    let mut devices = tensors.iter().filter_map(|tensor| Some(tensor.view().as_tensor()?.device));
    let Some(device) = devices.find(|&device| block.serves(device)) else { return Ok(()) };
    let theirs = framework.current_stream(device)? as usize;
    if theirs != block.native {
        hooks::precede_framework(framework.argument.py(), Value::retain(block.stream()), theirs)?;
    }
    Ok(())
}

/// A result of one of the runtime's own functions, for the package's Python code: plain lists,
/// dicts and pairs, and a `Value` for any other object. They nest only a few deep.
pub fn from_runtime(py: Python<'_>, value: Any) -> Result<Bound<'_, PyAny>> {
    if let Some(DLDevice { device_type, device_id }) = value.view().as_device() {
        return Ok((device_type, device_id).into_bound_py_any(py)?);
    }
    match value.view().type_index() {
        index::ARRAY => {
            let list = PyList::empty(py);
            for item in containers::contents(py, value.view())? {
                list.append(from_runtime(py, item)?)?;
            }
            Ok(list.into_any())
        }
        index::MAP => {
            let dict = PyDict::new(py);
            let mut contents = containers::contents(py, value.view())?.into_iter();
            while let (Some(key), Some(item)) = (contents.next(), contents.next()) {
                dict.set_item(from_runtime(py, key)?, from_runtime(py, item)?)?;
            }
            Ok(dict.into_any())
        }
        index::TENSOR | index::FUNCTION | index::MODULE | index::DYNAMIC_BEGIN.. => {
            Ok(Value::new(value).into_bound_py_any(py)?)
        }
        _ => convert(py, value),
    }
}
