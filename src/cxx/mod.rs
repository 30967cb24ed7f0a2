//! The Rust half of upstream's C++ exports. The C++ half only forwards and converts exceptions.

use crate::abi::TVMFFIObjectHandle;
use crate::function::registry;
use std::ffi::{CStr, c_char};

type FindBuiltin = unsafe extern "C" fn(name: *const c_char) -> TVMFFIObjectHandle;

unsafe extern "C" {
    /// In `bridge.cc`. A pointer is passed because a Rust symbol that C++ could link to would be
    /// exported from the library too.
    safe fn tenon_cxx_install(find_builtin: FindBuiltin);
}

pub(crate) fn install() {
    tenon_cxx_install(find_builtin);
}

unsafe extern "C" fn find_builtin(name: *const c_char) -> TVMFFIObjectHandle {
    // SAFETY: `bridge.cc` passes a string literal.
    let name = unsafe { CStr::from_ptr(name) };
    registry::builtin(name.to_bytes()).map_or(std::ptr::null_mut(), |function| function.handle())
}
