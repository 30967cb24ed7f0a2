//! Trades values with the `tvm_ffi` binding, which is imported when that is first needed.
//!
//! The general way is to have the binding call one of two bridge functions, so that its own
//! conversions run. Where `_binding.py` has found the fields of the binding's objects, objects are
//! read and tensors are made directly.

pub mod tensor;

use crate::any::{Any, View};
use crate::hooks;
use crate::interpreter::{self, Result};
use crate::kinds::{Classified, Kind};
use crate::value::Value;
use once_cell::race::OnceBox;
use pyo3::IntoPyObjectExt;
use pyo3::ffi::PyObject;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use std::ffi::{c_int, c_void};
use tenon_sys::*;

/// `_binding.Binding`. The offsets are in bytes, from the start of a Python object.
#[derive(FromPyObject)]
pub struct Binding {
    /// The two bridge functions, as the binding's `Function`s.
    give: Py<PyAny>,
    take: Py<PyAny>,
    /// The globals of `tvm_ffi.core`.
    core_namespace: Py<PyDict>,
    /// The name of the global that holds the class of its tensors.
    tensor_class_key: Py<PyString>,
    handle_offset: Option<usize>,
    dltensor_offset: Option<usize>,
    exchange_offset: Option<usize>,
}

static BINDING: OnceBox<Binding> = OnceBox::new();

#[inline]
fn binding(py: Python<'_>) -> Result<&'static Binding> {
    BINDING.get_or_try_init(|| hooks::describe_binding(py).map(Box::new))
}

/// `give(address, *ignored)` returns the value at `address`.
unsafe extern "C" fn give(
    _: *mut c_void,
    args: *const TVMFFIAny,
    _: i32,
    result: *mut TVMFFIAny,
) -> c_int {
    // SAFETY: only `wrap` calls this, with the address of a live value.
    unsafe { TVMFFIAnyViewToOwnedAny((*args).payload.v_ptr.cast(), result) }
}

/// `take(address, value)` stores the value at `address`.
unsafe extern "C" fn take(
    _: *mut c_void,
    args: *const TVMFFIAny,
    _: i32,
    _: *mut TVMFFIAny,
) -> c_int {
    // SAFETY: only `from_binding` calls this, with the address of an empty value.
    unsafe { TVMFFIAnyViewToOwnedAny(args.add(1), (*args).payload.v_ptr.cast()) }
}

#[pyfunction]
pub fn bridge_addresses() -> (usize, usize) {
    (give as *const () as usize, take as *const () as usize)
}

/// The binding's object for a value. With `beside`, an array of some framework, a container will
/// give its tensors as that framework's.
pub fn wrap<'py>(
    py: Python<'py>,
    value: View<'_>,
    beside: Option<&Bound<'py, PyAny>>,
) -> Result<Bound<'py, PyAny>> {
    let mut args = vec![(value.as_ptr() as usize).into_bound_py_any(py)?];
    args.extend(beside.cloned());
    let binding = binding(py)?;
    // The binding makes the tensors inside the value, and is to give them the package's class.
    tensor::classes(py, binding)?;
    interpreter::call(binding.give.bind(py), &args)
}

#[pyfunction]
#[pyo3(signature = (value, beside=None))]
pub fn to_binding<'py>(
    value: &Bound<'py, Value>,
    beside: Option<&Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    Ok(wrap(value.py(), value.get().view(), beside)?)
}

/// What the binding would pass to a function for `object`.
#[pyfunction]
pub fn from_binding(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    let py = object.py();
    let mut value = Any::NONE;
    let address = (value.as_mut_ptr() as usize).into_bound_py_any(py)?;
    interpreter::call(binding(py)?.take.bind(py), &[address, object.clone()])?;
    Ok(Value::new(value))
}

/// The address of the pointer that `object` has at `offset`.
#[inline]
fn field(object: *mut PyObject, offset: usize) -> *mut *mut c_void {
    object.wrapping_byte_add(offset).cast()
}

/// # Safety
/// `object` is one of the binding's objects, and keeps its handle at `offset` for `'a`.
#[inline(always)]
unsafe fn read_handle<'a>(object: *mut PyObject, offset: usize) -> Option<View<'a>> {
    // SAFETY: the field is NULL or a live object, as this function requires.
    unsafe {
        let handle = *field(object, offset);
        if handle.is_null() { None } else { Some(View::object(handle)) }
    }
}

/// The object behind one of the binding's, if it has one and that can be read directly.
#[inline]
pub fn object_of<'a>(object: Classified<'a, '_>) -> Result<Option<View<'a>>> {
    if !matches!(object.kind(), Kind::BindingObject | Kind::BindingContainer) {
        return Ok(None);
    }
    let Some(offset) = binding(object.value().py())?.handle_offset else { return Ok(None) };
    // SAFETY: objects of those kinds derive from the class in which the offset was found.
    Ok(unsafe { read_handle(object.value().as_ptr(), offset) })
}

/// The table of the framework whose tensors one of the binding's containers gives, if it has one.
pub fn exchange_table_of(container: Classified<'_, '_>) -> Option<&'static DLPackExchangeAPI> {
    if container.kind() != Kind::BindingContainer {
        return None;
    }
    let table = field(container.value().as_ptr(), BINDING.get()?.exchange_offset?);
    // SAFETY: objects of that kind derive from the class in which the offset was found. DLPack has
    // such tables live as long as the process.
    unsafe { (*table).cast::<DLPackExchangeAPI>().as_ref() }
}
