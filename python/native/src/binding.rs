//! Trades values with the `tvm_ffi` binding, which is imported when that is first needed.
//!
//! The way that is always right has the binding call one of two bridge functions, so that its own
//! conversions run. Where `_binding.py` has found the fields of the binding's objects, objects are
//! read and tensors are made directly.

use crate::any::{Any, View};
use crate::hooks;
use crate::interpreter::{self, Result, owned};
use crate::value::{Value, release_without_lock};
use once_cell::race::OnceBox;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple, PyType};
use pyo3::{IntoPyObjectExt, exceptions::PySystemError};
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};
use tenon_sys::*;

/// `_binding.Description`. The offsets are in bytes, from the start of a Python object.
#[derive(FromPyObject)]
pub struct Description {
    give: Py<PyAny>,
    take: Py<PyAny>,
    core_namespace: Py<PyDict>,
    tensor_class_key: Py<PyString>,
    handle_offset: Option<usize>,
    dltensor_offset: Option<usize>,
    exchange_offset: Option<usize>,
}

static BINDING: OnceBox<Description> = OnceBox::new();

#[inline]
fn describe(py: Python<'_>) -> Result<&'static Description> {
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
    let binding = describe(py)?;
    // The binding makes the tensors inside the value, and is to give them the package's class.
    tensor_class(py, binding)?;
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
    interpreter::call(describe(py)?.take.bind(py), &[address, object.clone()])?;
    Ok(Value::new(value))
}

/// # Safety
/// `object` has a pointer at `offset`.
#[inline]
unsafe fn field(object: *mut PyObject, offset: usize) -> *mut *mut c_void {
    // SAFETY: the object has a pointer at `offset`, as this function requires.
    unsafe { object.byte_add(offset).cast() }
}

/// The object behind one of the binding's, if that can be read directly and has one.
///
/// # Safety
/// `object` is an instance of the binding's base class for objects.
#[inline]
pub unsafe fn handle_of<'a>(object: &'a Bound<'_, PyAny>) -> Result<Option<View<'a>>> {
    let Some(offset) = describe(object.py())?.handle_offset else { return Ok(None) };
    // SAFETY: by the caller's promise. The Python object keeps its handle alive.
    unsafe {
        let handle = *field(object.as_ptr(), offset);
        Ok((!handle.is_null()).then(|| View::object(handle)))
    }
}

/// The table of the framework whose tensors a container gives, if it has one.
///
/// # Safety
/// `container` is an instance of the binding's base class for containers.
pub unsafe fn exchange_of(
    container: &Bound<'_, PyAny>,
) -> Result<Option<&'static DLPackExchangeAPI>> {
    let offset = describe(container.py())?.exchange_offset;
    // SAFETY: by the caller's promise. DLPack has such tables live as long as the process.
    Ok(offset.and_then(|offset| unsafe {
        (*field(container.as_ptr(), offset)).cast::<DLPackExchangeAPI>().as_ref()
    }))
}

/// The class that the binding gives its tensors, and the package's. On Tenon's library they are one.
struct TensorClasses {
    theirs: Py<PyAny>,
    ours: Py<PyAny>,
    handle_offset: Option<usize>,
}

/// Never freed. It is replaced only when a package, as TVM does, changes the binding's class.
static TENSOR_CLASSES: AtomicPtr<TensorClasses> = AtomicPtr::new(null_mut());

#[inline]
fn tensor_class(py: Python<'_>, binding: &Description) -> Result<*mut ffi::PyTypeObject> {
    let theirs = || {
        let class = binding.core_namespace.bind(py).get_item(binding.tensor_class_key.bind(py))?;
        class.ok_or_else(|| PySystemError::new_err("tvm_ffi has no tensor class"))
    };
    // SAFETY: it is NULL or was leaked below.
    let classes = match unsafe { TENSOR_CLASSES.load(Ordering::Acquire).as_ref() } {
        Some(known) if known.theirs.is(&theirs()?) => known,
        _ => {
            let ours = hooks::tensor_class(py)?.unbind();
            let handle_offset = binding.handle_offset;
            let classes = Box::leak(Box::new(TensorClasses {
                theirs: theirs()?.unbind(),
                ours,
                handle_offset,
            }));
            TENSOR_CLASSES.store(classes, Ordering::Release);
            classes
        }
    };
    Ok(classes.ours.as_ptr().cast())
}

/// The object behind one of the package's own tensors, which are the commonest arguments.
#[inline(always)]
pub fn own_tensor<'a>(object: &'a Bound<'_, PyAny>) -> Option<View<'a>> {
    // SAFETY: it is NULL or was leaked above.
    let classes = unsafe { TENSOR_CLASSES.load(Ordering::Acquire).as_ref() }?;
    if object.get_type_ptr().cast() != classes.ours.as_ptr() {
        return None;
    }
    // SAFETY: the class derives from the binding's object, and an instance keeps its handle alive.
    unsafe {
        let handle = *field(object.as_ptr(), classes.handle_offset?);
        (!handle.is_null()).then(|| View::object(handle))
    }
}

/// An instance of the package's subclass of the binding's tensor.
#[inline]
pub fn wrap_tensor(py: Python<'_>, tensor: Any) -> Result<Bound<'_, PyAny>> {
    let binding = describe(py)?;
    let (Some(handle_offset), Some(dltensor_offset), Some(dltensor)) =
        (binding.handle_offset, binding.dltensor_offset, tensor.view().as_tensor())
    else {
        return wrap(py, tensor.view(), None);
    };
    let class = tensor_class(py, binding)?;
    let dltensor = std::ptr::from_ref(dltensor);
    // SAFETY: the class derives from the binding's tensor, which has these two fields, and whose
    // deallocation releases the handle.
    unsafe {
        let new = (*class).tp_new.ok_or_else(|| PySystemError::new_err("an abstract tensor"))?;
        let object = owned(py, new(class, PyTuple::empty(py).as_ptr(), null_mut()))?;
        *field(object.as_ptr(), dltensor_offset) = dltensor.cast_mut().cast();
        *field(object.as_ptr(), handle_offset) = tensor.leak().handle();
        Ok(object)
    }
}

static BINDING_TENSOR: AtomicPtr<ffi::PyTypeObject> = AtomicPtr::new(null_mut());

/// As the binding's deallocation, but memory other than the CPU's is released without the lock.
unsafe extern "C" fn deallocate_tensor(object: *mut PyObject) {
    // SAFETY: CPython passes an instance of `tensor_base`'s class, with the lock held.
    unsafe {
        let class = ffi::Py_TYPE(object);
        let base = BINDING_TENSOR.load(Ordering::Acquire);
        let offset = BINDING.get().and_then(|binding| binding.handle_offset);
        let handle = offset.map(|offset| *field(object, offset)).filter(|handle| !handle.is_null());
        let may_wait = |tensor: &View<'_>| {
            tensor.as_tensor().is_some_and(|tensor| tensor.device.device_type != device_type::CPU)
        };
        let kept = handle.map(|handle| View::object(handle)).filter(may_wait).map(Any::retain);
        if let Some(deallocate) = (*base).tp_dealloc {
            deallocate(object);
        }
        // An instance holds a reference to its heap class, which a static base does not release.
        if ffi::PyType_HasFeature(base, ffi::Py_TPFLAGS_HEAPTYPE) == 0 {
            ffi::Py_DECREF(class.cast());
        }
        if let Some(tensor) = kept {
            release_without_lock(Python::assume_attached(), tensor);
        }
    }
}

/// A subclass of `tvm_ffi.core.Tensor`, which is `base`, that `deallocate_tensor` frees.
#[pyfunction]
pub fn tensor_base<'py>(base: &Bound<'py, PyType>) -> PyResult<Bound<'py, PyAny>> {
    BINDING_TENSOR.store(base.clone().into_ptr().cast(), Ordering::Release);
    let mut slots = [
        ffi::PyType_Slot { slot: ffi::Py_tp_dealloc, pfunc: deallocate_tensor as *mut c_void },
        ffi::PyType_Slot::default(),
    ];
    let mut spec = ffi::PyType_Spec {
        name: c"tenon._native.TensorBase".as_ptr(),
        flags: (ffi::Py_TPFLAGS_DEFAULT | ffi::Py_TPFLAGS_BASETYPE) as _,
        slots: slots.as_mut_ptr(),
        basicsize: 0,
        itemsize: 0,
    };
    // SAFETY: the slots end with an empty one, and the name is static.
    Ok(unsafe { owned(base.py(), ffi::PyType_FromSpecWithBases(&mut spec, base.as_ptr())) }?)
}
