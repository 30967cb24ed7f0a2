//! `Value`: how the package's Python code holds a value of the ABI's, without the binding.

use crate::any::{Any, View, byte_array};
use crate::error::{self, check, new_value};
use crate::optional::TVMFFIBigIntFromByteArray;
use crate::{globals, interpreter};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use tenon_sys::*;

#[pyclass(frozen, module = "tenon._native")]
pub struct Value(Any);

impl Value {
    pub fn new(any: Any) -> Self {
        Self(any)
    }

    pub fn retain(view: View<'_>) -> Self {
        Self(Any::retain(view))
    }

    #[inline]
    pub fn view(&self) -> View<'_> {
        self.0.view()
    }
}

/// Releasing a stream, a graph or device memory may wait, so other threads run meanwhile.
pub fn release_without_lock(py: Python<'_>, any: Any) {
    // SAFETY: a deleter that needs the interpreter attaches to it.
    unsafe { interpreter::detach(py, || drop(any)) }
}

impl Drop for Value {
    fn drop(&mut self) {
        let any = std::mem::replace(&mut self.0, Any::NONE);
        if !any.view().handle().is_null() {
            interpreter::attach(|py| release_without_lock(py, any));
        }
    }
}

pub fn parse_dtype(py: Python<'_>, name: &str) -> PyResult<DLDataType> {
    let mut dtype = DLDataType { code: 0, bits: 0, lanes: 0 };
    // SAFETY: the text outlives the call.
    check(py, unsafe { TVMFFIDataTypeFromString(&byte_array(name.as_bytes()), &mut dtype) })?;
    Ok(dtype)
}

#[pymethods]
impl Value {
    #[staticmethod]
    fn device(device_type: i32, device_id: i32) -> Self {
        Self::retain(View::device(DLDevice { device_type, device_id }))
    }

    #[staticmethod]
    fn dtype(py: Python<'_>, name: &str) -> PyResult<Self> {
        Ok(Self::retain(View::dtype(parse_dtype(py, name)?)))
    }

    #[staticmethod]
    fn pointer(address: usize) -> Self {
        Self::retain(View::pointer(address))
    }

    #[staticmethod]
    fn big_int(py: Python<'_>, words: &[u8]) -> PyResult<Self> {
        // SAFETY: the bytes outlive the call.
        Ok(Self(new_value(py, |out| unsafe {
            TVMFFIBigIntFromByteArray(&byte_array(words), out)
        })?))
    }

    #[staticmethod]
    fn opaque(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self(error::opaque(object)?))
    }

    #[staticmethod]
    fn global_function(py: Python<'_>, name: &str) -> PyResult<Option<Self>> {
        Ok(globals::find(py, name)?.map(Self))
    }

    #[getter]
    fn type_index(&self) -> i32 {
        self.view().type_index()
    }

    #[getter]
    fn bits(&self) -> i64 {
        self.view().bits()
    }

    /// The fields of a `_layout.Layout`.
    fn describe<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let tensor =
            self.view().as_description().ok_or_else(|| PyTypeError::new_err("not a tensor"))?;
        let DLTensor { data, device, ndim, dtype, shape, strides, byte_offset } = *tensor;
        // SAFETY: each array is NULL or has `ndim` values.
        let [shape, strides] = [shape, strides].map(|values| unsafe {
            (!values.is_null()).then(|| std::slice::from_raw_parts(values, ndim as usize))
        });
        // SAFETY: it only reads the dtype.
        let name = new_value(py, |out| unsafe { TVMFFIDataTypeToString(&dtype, out) })?;
        (
            (data as u64).wrapping_add(byte_offset),
            (device.device_type, device.device_id),
            String::from_utf8_lossy(name.content()),
            usize::from(dtype.bits) * usize::from(dtype.lanes),
            PyTuple::new(py, shape.unwrap_or_default())?,
            strides.map(|strides| PyTuple::new(py, strides)).transpose()?,
            self.view().is_read_only(),
        )
            .into_pyobject(py)
    }
}
