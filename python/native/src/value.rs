//! `Value`: how the package's Python code holds a value of the ABI's, without the binding.

use crate::any::{Any, TensorRef, View, byte_array};
use crate::arguments::{Converter, Purpose};
use crate::device::DeviceId;
use crate::error::{check, new_value};
use crate::{globals, interpreter, opaque};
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

fn dtype_name(py: Python<'_>, dtype: DLDataType) -> PyResult<String> {
    // SAFETY: the function only reads the dtype, and writes an owned string.
    let name = unsafe { new_value(py, |out| TVMFFIDataTypeToString(&dtype, out)) }?;
    Ok(String::from_utf8_lossy(name.content()).into_owned())
}

#[pymethods]
impl Value {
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
        Ok(Self(Any::big_int(py, words)?))
    }

    #[staticmethod]
    fn opaque(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self(opaque::create(object)?))
    }

    #[staticmethod]
    fn global_function(py: Python<'_>, name: &str) -> PyResult<Option<Self>> {
        Ok(globals::find(py, name)?.map(Self))
    }

    #[getter]
    fn type_index(&self) -> i32 {
        self.view().type_index()
    }

    /// The bits in one lane of a dtype.
    #[getter]
    fn dtype_bits(&self) -> PyResult<u8> {
        let dtype = self.view().as_dtype().ok_or_else(|| PyTypeError::new_err("not a dtype"))?;
        Ok(dtype.bits)
    }
}

/// The fields of a `_layout.Layout`, for any tensor. It orders no streams.
#[pyfunction]
pub fn describe<'py>(tensor: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyTuple>> {
    let py = tensor.py();
    Converter::with(py, Purpose::Runtime, None, |converter| {
        let value = converter.convert(tensor)?;
        let tensor = require_tensor(value)?;
        let fields = (
            tensor.address(),
            DeviceId(tensor.device),
            dtype_name(py, tensor.dtype)?,
            tensor.element_bits(),
            PyTuple::new(py, tensor.shape())?,
            tensor.strides().map(|strides| PyTuple::new(py, strides)).transpose()?,
            value.is_read_only(),
        );
        fields.into_pyobject(py)
    })
}

#[pyfunction]
pub fn are_contiguous(shape: Vec<i64>, strides: Vec<i64>) -> bool {
    strides::are_contiguous(&shape, &strides)
}

pub fn require_tensor(value: View<'_>) -> PyResult<TensorRef<'_>> {
    value.as_any_tensor().ok_or_else(|| PyTypeError::new_err("not a tensor"))
}
