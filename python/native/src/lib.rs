//! `tenon._native`: the call path of the Python package. `_native.pyi` describes it to Python.
//!
//! A call enters at `function`, and `call` takes it through these steps:
//!
//! 1. `blocks` says which stream the caller's `with` blocks have chosen, if any.
//! 2. `arguments` converts each value. `kinds` caches how each class is converted, and `arrays`
//!    reads the usual arrays. A rare value goes through `hooks` to the package's Python code, which
//!    returns a simpler one.
//! 3. `placement` notes the arrays' frameworks and devices meanwhile, and has the chosen stream
//!    wait for the frameworks' streams.
//! 4. The function runs without the interpreter lock: on the chosen stream, or else with the stream
//!    and the allocator of the first framework among the arguments.
//! 5. `results` converts the result, with `binding` for the values that are `tvm_ffi`'s. `error`
//!    converts a failure.
//! 6. `autograd` tells PyTorch which of its tensors were written.
//!
//! `callback` is the same path in reverse. The extension also runs on Apache TVM FFI's own library,
//! so it links only to what every release of that has, and `optional` looks up the rest.

mod any;
mod arguments;
mod arrays;
mod autograd;
mod binding;
mod blocks;
mod call;
mod callback;
mod containers;
mod device;
mod environment;
mod error;
mod framework;
mod function;
mod globals;
mod hooks;
mod interpreter;
mod kinds;
mod opaque;
mod operator;
mod optional;
mod placement;
mod results;
mod stack;
mod temporaries;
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
        arrays::alias::{alias, aliased_arrays, aliased_stream},
        arrays::dlpack::{from_capsule, to_capsule},
        arrays::wrapped::{buffer_address, wrap_memory},
        binding::tensor::tensor_base,
        binding::{bridge_addresses, from_binding, to_binding},
        blocks::{chosen_stream, enter, leave, stream_for},
        call::{call_global, call_on, call_staged},
        device::DeviceId,
        function::Callable,
        interpreter::note_exit,
        kinds::Kind,
        operator::{Plan, Shortcut, layout_key},
        optional::{is_on_tenon, require_tenon},
        results::to_python,
        value::{Value, are_contiguous, describe},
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

    /// The package calls this once, as it is imported.
    #[pyfunction]
    fn start(hooks: crate::hooks::Hooks) {
        crate::hooks::install(hooks);
        if is_on_tenon() {
            crate::interpreter::register_signal_check();
        }
    }
}
