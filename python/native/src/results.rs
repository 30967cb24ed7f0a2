//! Turns the ABI's values into Python's.

use crate::any::{Any, View};
use crate::arrays::exchange::{Framework, suits_frameworks};
use crate::error::{self, check, new_object, new_value};
use crate::interpreter::{Result, owned};
use crate::value::Value;
use crate::{binding, hooks};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyList};
use pyo3::{IntoPyObjectExt, ffi};
use std::collections::HashSet;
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
    let (start, size) = (content.as_ptr().cast(), content.len() as isize);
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
            let (start, size) = (text.as_ptr().cast(), text.len() as isize);
            // SAFETY: as in `scalar`.
            unsafe { owned(py, ffi::PyUnicode_FromStringAndSize(start, size)) }
        }
        index::SMALL_BYTES | index::BYTES => bytes(py, value.content()),
        index::BIG_INT => hooks::call(py, "from_words", (bytes(py, value.content())?,)),
        index::OPAQUE_PTR => hooks::call(py, "void_pointer", (value.view().bits() as usize,)),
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
) -> Result<Bound<'py, PyAny>> {
    match (value.view().type_index(), framework) {
        (index::TENSOR, Some(framework)) => framework.adopt(value),
        (index::TENSOR, None) => binding::wrap_tensor(py, value),
        (index::FUNCTION, _) => hooks::call(py, "make_function", (Value::new(value),)),
        (index::ARRAY | index::LIST | index::MAP | index::DICT, Some(framework)) => {
            let beside = all_suit_frameworks(py, value.view())?.then_some(&framework.argument);
            binding::wrap(py, value.view(), beside)
        }
        _ => convert(py, value),
    }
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
            for item in items(py, value.view())? {
                list.append(from_runtime(py, item)?)?;
            }
            Ok(list.into_any())
        }
        index::MAP => {
            let dict = PyDict::new(py);
            for (key, item) in pairs(py, value.view())? {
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

fn items(py: Python<'_>, sequence: View<'_>) -> Result<Vec<Any>> {
    let (mut size, mut items) = (0, Vec::new());
    // SAFETY: the handle is an object, and each index is checked.
    unsafe {
        check(py, TenonContainerSize(sequence.handle(), &mut size))?;
        items.try_reserve_exact(size as usize).map_err(error::no_memory)?;
        for at in 0..size {
            items.push(new_value(py, |out| TenonArrayGet(sequence.handle(), at, out))?);
        }
    }
    Ok(items)
}

fn pairs(py: Python<'_>, map: View<'_>) -> Result<Vec<(Any, Any)>> {
    let mut pairs = Vec::new();
    // SAFETY: the handle is an object, and each key is alive.
    unsafe {
        let keys = items(py, new_object(py, |out| TenonMapKeys(map.handle(), out))?.view())?;
        pairs.try_reserve_exact(keys.len()).map_err(error::no_memory)?;
        for key in keys {
            let item = new_value(py, |out| TenonMapGet(map.handle(), key.view().as_ptr(), out))?;
            pairs.push((key, item));
        }
    }
    Ok(pairs)
}

/// Looks at every tensor in a container, at any depth.
fn all_suit_frameworks(py: Python<'_>, container: View<'_>) -> Result<bool> {
    let (mut waiting, mut seen) = (vec![Any::retain(container)], HashSet::new());
    while let Some(next) = waiting.pop() {
        let next = next.view();
        seen.try_reserve(1).map_err(error::no_memory)?;
        match next.type_index() {
            index::TENSOR if !suits_frameworks(next) => return Ok(false),
            index::ARRAY | index::LIST if seen.insert(next.handle()) => {
                let items = items(py, next)?;
                waiting.try_reserve(items.len()).map_err(error::no_memory)?;
                waiting.extend(items);
            }
            index::MAP | index::DICT if seen.insert(next.handle()) => {
                let pairs = pairs(py, next)?;
                waiting.try_reserve(2 * pairs.len()).map_err(error::no_memory)?;
                waiting.extend(pairs.into_iter().flat_map(<[Any; 2]>::from));
            }
            _ => {}
        }
    }
    Ok(true)
}
