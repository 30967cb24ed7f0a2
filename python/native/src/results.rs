//! Turns the ABI's values into Python's.

use crate::any::{Any, View};
use crate::containers::{self, is_container};
use crate::device::DeviceId;
use crate::framework::{Framework, suits_frameworks};
use crate::interpreter::{Result, owned};
use crate::placement::Placement;
use crate::value::Value;
use crate::{binding, hooks, opaque};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyList};
use pyo3::{IntoPyObjectExt, ffi};
use tenon_sys::*;

/// The values that Python has types of its own for, and that point at nothing.
#[inline(always)]
pub fn scalar<'py>(py: Python<'py>, value: View<'_>) -> Option<Result<Bound<'py, PyAny>>> {
    let bits = value.bits();
    // SAFETY: the lock is held, and each function gives a new reference or sets an exception.
    Some(unsafe {
        match value.type_index() {
            index::NONE => Ok(py.None().into_bound(py)),
            index::INT => owned(py, ffi::PyLong_FromLongLong(bits)),
            index::BOOL => Ok(PyBool::new(py, bits != 0).to_owned().into_any()),
            index::FLOAT => owned(py, ffi::PyFloat_FromDouble(f64::from_bits(bits as u64))),
            _ => return None,
        }
    })
}

/// A `str` or `bytes`. Unlike PyO3's constructors, this does not panic without memory.
fn text<'py>(py: Python<'py>, value: &Any) -> Result<Bound<'py, PyAny>> {
    let is_str = matches!(value.view().type_index(), index::SMALL_STR | index::STR);
    let create =
        if is_str { ffi::PyUnicode_FromStringAndSize } else { ffi::PyBytes_FromStringAndSize };
    let content = value.content();
    // SAFETY: the lock is held. The function copies the content, and gives a new reference or sets
    // an exception.
    unsafe { owned(py, create(content.as_ptr().cast(), content.len() as isize)) }
}

/// As the binding would convert it, but tensors are the package's subclass.
pub fn convert(py: Python<'_>, value: Any) -> Result<Bound<'_, PyAny>> {
    if let Some(scalar) = scalar(py, value.view()) {
        return scalar;
    }
    match value.view().type_index() {
        index::TENSOR => binding::tensor::wrap(py, value),
        index::SMALL_STR | index::STR | index::SMALL_BYTES | index::BYTES => text(py, &value),
        index::BIG_INT => hooks::make_integer(py, value.content()),
        index::OPAQUE_PTR => hooks::make_pointer(py, value.view().bits() as usize),
        _ => match opaque::object_in(py, value.view()) {
            Some(object) => Ok(object),
            None => binding::wrap(py, value.view(), None),
        },
    }
}

#[pyfunction]
pub fn to_python<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    Ok(convert(py, Any::retain(value.view()))?)
}

/// A kernel's result. If the call had a framework's array, its tensors become that framework's.
#[inline(always)]
pub fn from_kernel<'py>(
    py: Python<'py>,
    value: Any,
    placement: &Placement<'_, 'py>,
) -> Result<Bound<'py, PyAny>> {
    match scalar(py, value.view()) {
        Some(scalar) => {
            // It has nothing to release, and this saves the test for that.
            value.leak();
            scalar
        }
        None => object_from_kernel(py, value, placement),
    }
}

fn object_from_kernel<'py>(
    py: Python<'py>,
    value: Any,
    placement: &Placement<'_, 'py>,
) -> Result<Bound<'py, PyAny>> {
    match (value.view().type_index(), &placement.framework) {
        (index::TENSOR, None) => binding::tensor::wrap(py, value),
        (index::TENSOR, Some(framework)) => {
            hand_over(value.view(), framework, placement)?;
            framework.adopt(value)
        }
        (index::FUNCTION, _) => hooks::make_function(py, Value::new(value)),
        (_, Some(framework)) if is_container(value.view()) => {
            let mut all_suit = true;
            containers::for_each_tensor(py, value.view(), |tensor| {
                all_suit &= suits_frameworks(tensor);
                Ok(())
            })?;
            if !all_suit {
                return binding::wrap(py, value.view(), None);
            }
            hand_over(value.view(), framework, placement)?;
            binding::wrap(py, value.view(), Some(&framework.argument))
        }
        _ => convert(py, value),
    }
}

/// A framework will use a result on its own stream, so that must wait for the call's.
fn hand_over(
    result: View<'_>,
    framework: &Framework<'_>,
    placement: &Placement<'_, '_>,
) -> Result<()> {
    let py = framework.argument.py();
    let Some(block) = placement.gpu_block() else { return Ok(()) };
    let mut served = None;
    containers::for_each_tensor(py, result, |tensor| {
        if let Some(tensor) = tensor.as_tensor()
            && block.serves(tensor.device)
        {
            served = Some(tensor.device);
        }
        Ok(())
    })?;
    let Some(device) = served else { return Ok(()) };
    let theirs = framework.current_stream(device)?;
    if theirs != block.native() {
        hooks::precede_framework(py, Value::retain(block.stream()), theirs as usize)?;
    }
    Ok(())
}

/// A result of one of the runtime's own functions, for the package's Python code: plain lists and
/// dicts, a `DeviceId`, and a `Value` for any other object. They nest only a few deep.
pub fn from_runtime(py: Python<'_>, value: Any) -> Result<Bound<'_, PyAny>> {
    if let Some(device) = value.view().as_device() {
        return Ok(DeviceId(device).into_bound_py_any(py)?);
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
