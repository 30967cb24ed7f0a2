//! The Python class of the package's tensors, which derives from the binding's.

use super::{BINDING, Binding, binding, field, read_handle};
use crate::any::{Any, View};
use crate::device::is_cpu;
use crate::hooks;
use crate::interpreter::{Result, owned};
use crate::value::release_without_lock;
use pyo3::exceptions::PySystemError;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyType};
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

/// The class that the binding gives its tensors, and the package's. On Tenon's library they are one.
pub(super) struct TensorClasses {
    theirs: Py<PyAny>,
    ours: Py<PyAny>,
    /// A copy of the binding's, which saves a load for each argument.
    handle_offset: Option<usize>,
}

/// Never freed. It is replaced only when a package, as TVM does, changes the binding's class.
static CLASSES: AtomicPtr<TensorClasses> = AtomicPtr::new(null_mut());

#[inline(always)]
fn cached_classes() -> Option<&'static TensorClasses> {
    // SAFETY: the pointer is NULL, or `classes` has leaked it.
    unsafe { CLASSES.load(Ordering::Acquire).as_ref() }
}

#[inline]
fn bindings_class<'py>(py: Python<'py>, binding: &Binding) -> PyResult<Bound<'py, PyAny>> {
    let class = binding.core_namespace.bind(py).get_item(binding.tensor_class_key.bind(py))?;
    class.ok_or_else(|| PySystemError::new_err("tvm_ffi has no tensor class"))
}

/// Makes the package's class first, if the binding's is new.
#[inline]
pub(super) fn classes(py: Python<'_>, binding: &Binding) -> Result<&'static TensorClasses> {
    if let Some(cached) = cached_classes()
        && cached.theirs.is(&bindings_class(py, binding)?)
    {
        return Ok(cached);
    }
    // The hook may change the binding's class, so that is read after it.
    let ours = hooks::tensor_class(py)?.unbind();
    let theirs = bindings_class(py, binding)?.unbind();
    let classes = TensorClasses { theirs, ours, handle_offset: binding.handle_offset };
    let classes = Box::leak(Box::new(classes));
    CLASSES.store(classes, Ordering::Release);
    Ok(classes)
}

/// The object behind one of the package's own tensors, which are the commonest arguments.
#[inline(always)]
pub fn as_own<'a>(object: &'a Bound<'_, PyAny>) -> Option<View<'a>> {
    let classes = cached_classes()?;
    if object.get_type_ptr().cast() != classes.ours.as_ptr() {
        return None;
    }
    // SAFETY: the class derives from the one in which the offset was found.
    unsafe { read_handle(object.as_ptr(), classes.handle_offset?) }
}

/// An instance of the package's class for a tensor object.
#[inline]
pub fn wrap(py: Python<'_>, tensor: Any) -> Result<Bound<'_, PyAny>> {
    let binding = binding(py)?;
    let (Some(handle_offset), Some(dltensor_offset), Some(dltensor)) =
        (binding.handle_offset, binding.dltensor_offset, tensor.view().as_tensor())
    else {
        return super::wrap(py, tensor.view(), None);
    };
    let class = classes(py, binding)?.ours.as_ptr().cast::<ffi::PyTypeObject>();
    let dltensor = &raw const *dltensor;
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

/// `tvm_ffi.core.Tensor`, with a reference.
static BINDINGS_BASE: AtomicPtr<ffi::PyTypeObject> = AtomicPtr::new(null_mut());

/// As the binding's deallocation, but memory other than the CPU's is released without the
/// interpreter lock, since that may wait.
unsafe extern "C" fn deallocate(object: *mut PyObject) {
    let base = BINDINGS_BASE.load(Ordering::Acquire);
    let offset = BINDING.get().and_then(|binding| binding.handle_offset);
    let is_on_a_gpu = |view: &View<'_>| view.as_tensor().is_some_and(|it| !is_cpu(it.device));
    // SAFETY: CPython holds the lock, and passes an instance of the class that `tensor_base` made,
    // which derives from `base`.
    unsafe {
        let class = ffi::Py_TYPE(object);
        let tensor = offset.and_then(|offset| read_handle(object, offset));
        let kept = tensor.filter(is_on_a_gpu).map(Any::retain);
        if let Some(deallocate_base) = (*base).tp_dealloc {
            deallocate_base(object);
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

/// A subclass of `base`, which is `tvm_ffi.core.Tensor`, whose instances `deallocate` frees.
#[pyfunction]
pub fn tensor_base<'py>(base: &Bound<'py, PyType>) -> PyResult<Bound<'py, PyAny>> {
    BINDINGS_BASE.store(base.clone().into_ptr().cast(), Ordering::Release);
    let mut slots = [
        ffi::PyType_Slot { slot: ffi::Py_tp_dealloc, pfunc: deallocate as *mut c_void },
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
