//! `tenon._native`: the call path of the Python package. `_native.pyi` describes it to Python.
//!
//! A call enters at `function`, and `call` takes it through these steps:
//!
//! 1. `blocks` says which stream the caller's `with` blocks have chosen, if any.
//! 2. `arguments` converts each value. `kinds` remembers how each class is converted, and `arrays`
//!    reads the usual arrays. A rare value goes to the package's Python code, through `hooks`,
//!    which gives back a simpler one.
//! 3. The function runs without the interpreter lock: on the chosen stream, or else with the stream
//!    and the allocator of the first framework among the arguments.
//! 4. `results` converts the result, with `binding` for the values that are `tvm_ffi`'s. `error`
//!    converts a failure.
//!
//! `callback` is the same path in reverse. The extension also runs on Apache TVM FFI's own library,
//! so it links only to what every release of that has, and `optional` looks up the rest.

mod any;
mod arguments;
mod arrays;
mod binding;
mod blocks;
mod call;
mod callback;
mod containers;
mod environment;
mod error;
mod function;
mod globals;
mod hooks;
mod interpreter;
mod kinds;
mod operator;
mod optional;
mod results;
mod stack;
mod thread;
mod value;

#[pyo3::pymodule(gil_used = false)]
mod _native {
    use pyo3::prelude::*;
    use tenon_sys::{
        DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION, TVMFFIObject, TenonAccess, device_type, index,
    };

    #[pymodule_export]
    use crate::{
        arguments::{Purpose, convert},
        arrays::dlpack::{buffer_address, from_capsule, to_capsule},
        arrays::wrapped::wrap_memory,
        binding::{bridge_addresses, from_binding, tensor_base, to_binding},
        blocks::{chosen_stream, enter, leave, stream_for},
        call::{call_global, call_on, call_staged},
        function::Callable,
        interpreter::note_exit,
        kinds::Kind,
        operator::{Plan, Shortcut, layout_key},
        optional::{is_on_tenon, require_tenon},
        results::to_python,
        value::Value,
    };

    #[pymodule_export]
    #[expect(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    /// Gives Python the ABI's numbers, so that it has no copy of them.
    #[pymodule_init]
    fn add_numbers(module: &Bound<'_, PyModule>) -> PyResult<()> {
        for (name, number) in [
            ("CPU", device_type::CPU),
            ("CUDA", device_type::CUDA),
            ("CUDA_MANAGED", device_type::CUDA_MANAGED),
            ("ROCM", device_type::ROCM),
            ("ASCEND", device_type::ASCEND),
            ("EXT_DEV", device_type::EXT_DEV),
            ("FUNCTION", index::FUNCTION),
            ("TENSOR", index::TENSOR),
            ("OPAQUE", index::OPAQUE_PY_OBJECT),
            ("OBJECT_HEADER_BYTES", size_of::<TVMFFIObject>() as i32),
            ("ACCESS_AS_IS", TenonAccess::kTenonAccessAsIs as i32),
            ("ACCESS_READ", TenonAccess::kTenonAccessRead as i32),
            ("ACCESS_WRITE", TenonAccess::kTenonAccessWrite as i32),
            ("ACCESS_READ_WRITE", TenonAccess::kTenonAccessReadWrite as i32),
        ] {
            module.add(name, number)?;
        }
        module.add("DLPACK_VERSION", (DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION))
    }

    #[pyfunction]
    fn is_host_accessible(device_type: i32) -> bool {
        device_type::is_host_accessible(device_type)
    }

    #[pyfunction]
    fn driver_of(device_type: i32) -> i32 {
        device_type::driver_of(device_type)
    }

    #[pyfunction]
    fn start(hooks: crate::hooks::Hooks) {
        crate::hooks::install(hooks);
        if is_on_tenon() {
            crate::interpreter::offer_signal_check();
        }
    }
}
