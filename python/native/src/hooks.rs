//! The package's Python functions that the extension calls. `Hooks` in `_native.pyi` has their
//! Python types, against which `tenon/_hooks.py` is checked.
#![forbid(unsafe_code)]

use crate::arguments::Purpose;
use crate::arrays::torch;
use crate::binding;
use crate::device::DeviceId;
use crate::function::Callable;
use crate::interpreter::{self, Result};
use crate::kinds::Kind;
use crate::value::Value;
use once_cell::race::OnceBox;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyImportError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

type Object<'py> = Bound<'py, PyAny>;

/// Makes a field of `Hooks` for each declaration, and a function that calls it.
macro_rules! hooks {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        #[derive(FromPyObject)]
        pub struct Hooks {
            $($name: Py<PyAny>,)*
        }

        $(
            $(#[$doc])*
            #[cold]
            pub fn $name<'py>(py: Python<'py>, $($argument: $type),*) -> Result<$result> {
                let args: &[Object<'py>] = &[$($argument.into_bound_py_any(py)?),*];
                let result = interpreter::call(installed()?.$name.bind(py), args)?;
                Ok(result.extract::<$result>().map_err(PyErr::from)?)
            }
        )*
    };
}

hooks! {
    /// How a class's instances are converted, and the address of its exchange table or 0.
    fn classify(class: &Object<'py>) -> (Kind, usize);
    /// A value of a kind that the extension can convert.
    fn simplify(value: &Object<'py>, purpose: Purpose) -> Object<'py>;
    /// The exception of a failed conversion, with the argument's position in it.
    fn add_position(exception: Object<'py>, position: isize) -> Object<'py>;
    /// A NumPy array's dtype, if a tensor can have it.
    fn numpy_dtype(array: &Object<'py>) -> Option<Bound<'py, Value>>;
    /// The arguments, with each keyword's value in its position.
    fn bind_keywords(
        function: &Bound<'py, Callable>,
        args: &Bound<'py, PyTuple>,
        keywords: &Bound<'py, PyDict>
    ) -> Bound<'py, PyTuple>;

    // Python's objects for a result or an error.
    fn make_function(function: Value) -> Object<'py>;
    fn make_integer(words: &[u8]) -> Object<'py>;
    fn make_pointer(address: usize) -> Object<'py>;
    fn make_exception(kind: &str, message: &str, backtrace: &str, error: Value) -> Object<'py>;
    /// An exception's kind, message and backtrace.
    fn describe_exception(exception: &Object<'py>) -> [Vec<u8>; 3];

    /// Imports the binding, and finds its objects' fields.
    fn describe_binding() -> binding::Binding;
    /// The class of the package's tensors, which derives from the one that the binding has now.
    fn tensor_class() -> Object<'py>;

    /// Has a framework's native stream wait for a stream on the same device.
    fn precede_framework(stream: Value, native: usize) -> Object<'py>;
    fn warn_of_stray_tensor(tensor: DeviceId, stream: DeviceId) -> Object<'py>;

    /// `None` for a release whose layout has not been checked.
    fn torch_offsets() -> Option<torch::Offsets>;
    /// Whether every tensor with this one's dispatch keys holds its values in its memory.
    fn torch_keys_are_plain(tensor: &Object<'py>) -> bool;
    /// The object that owns a tensor's memory.
    fn torch_storage(tensor: &Object<'py>) -> Object<'py>;
    /// Raises if a direct call must not write this argument, which has that position.
    fn torch_check_write(tensor: &Object<'py>, position: usize) -> Object<'py>;
    /// Tells autograd, and any capture, of a write to a tensor or to those in a container.
    fn torch_note_write(value: &Object<'py>) -> Object<'py>;
    /// A function that tells only autograd, of a tuple of tensors, and more quickly.
    fn torch_version_incrementer() -> Py<PyAny>;

    // These three stand in for PyTorch's exchange table, where it has none or that is wrong.
    fn torch_describe(tensor: &Object<'py>) -> Option<torch::TorchLayout<'py>>;
    fn torch_stream(device: DeviceId) -> usize;
    fn to_torch(tensor: Object<'py>) -> Object<'py>;
}

static HOOKS: OnceBox<Hooks> = OnceBox::new();

pub fn install(hooks: Hooks) {
    HOOKS.get_or_init(|| Box::new(hooks));
}

fn installed() -> PyResult<&'static Hooks> {
    HOOKS.get().ok_or_else(|| PyImportError::new_err("tenon was not started"))
}
