//! Tenon: call a compiled kernel from any language, on any device, over TVM FFI's C ABI.
//!
//! The modules form a ladder, listed here from the bottom: each uses only those before it.
// The fuzzer is this crate built as a program, with libFuzzer's `main`.
#![cfg_attr(fuzzing, no_main)]

use tenon_abi as abi;

mod sync;

mod os;

mod object;

mod value;

mod error;

mod types;

mod convert;

mod function;

mod container;
mod dtype;
mod env;

mod reflect;
mod tensor;
mod trace;

mod signature;

mod dataclass;
mod json;
mod module;
mod structural;

mod compile;
mod device_code;
mod serialize;

mod device;

mod tvm_runtime;
mod weights;

mod triton;

mod observe;

mod builtins;

mod capi;

mod cxx;

#[cfg(any(test, fuzzing))]
mod fuzz;

/// Runs when the library is loaded, and so before the initialisers of any library that needs it.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn at_load() {
        os::prepare();
        error::prepare();
        sync::prepare();
        os::at_fork(os::ForkHandlers {
            before: Some(sync::before_fork),
            in_parent: Some(sync::after_fork_in_parent),
            in_child: Some(sync::after_fork_in_child),
        });
        cxx::install();
        capi::context::install_defaults();
        builtins::register().expect("the built-in types and functions are consistent");
        observe::start_from_environment();
    }
    at_load
};
