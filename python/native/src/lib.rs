//! `tenon._native`: the call path of the Python package. `_native.pyi` describes it to Python.
//!
//! Common values are converted here. Rare ones go to the package's Python code, through `hooks`,
//! which gives back something simpler. Each module uses only those before it in this list, but for
//! `callback` and `arguments`, which need each other as a call in each direction does:
//! `interpreter`, `hooks`, `any`, `error`, `value`, `binding`, `kinds`, `arrays`, `thread`,
//! `results`, `stack`, `arguments`, `callback`, `call`, `function`.

mod any;
mod arguments;
mod arrays;
mod binding;
mod call;
mod callback;
mod error;
mod function;
mod hooks;
mod interpreter;
mod kinds;
mod results;
mod stack;
mod thread;
mod value;

#[pyo3::pymodule(gil_used = false)]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        arguments::convert,
        arrays::dlpack::{buffer_address, from_capsule, to_capsule},
        binding::{bridge_addresses, from_binding, tensor_base, to_binding},
        call::{call_global, call_on, call_staged},
        function::Callable,
        interpreter::note_exit,
        results::to_python,
        thread::{enter, innermost, leave, stream_for},
        value::Value,
    };

    #[pymodule_export]
    #[expect(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn start(hooks: &Bound<'_, PyAny>) -> PyResult<()> {
        crate::hooks::install(hooks)?;
        crate::interpreter::offer_signal_check();
        Ok(())
    }
}
