//! The Rust half of upstream's C++ exports. The C++ half only forwards and converts exceptions.

use crate::abi::TVMFFIObjectHandle;
use crate::capi::arg::Text;
use crate::function::registry;

type FindBuiltin = extern "C" fn(name: Text<'_>) -> TVMFFIObjectHandle;

unsafe extern "C" {
    /// In `bridge.cc`. A pointer is passed because a Rust symbol that C++ could link to would be
    /// exported from the library too.
    safe fn tenon_cxx_install(find_builtin: FindBuiltin);
}

pub(crate) fn install() {
    tenon_cxx_install(find_builtin);
}

extern "C" fn find_builtin(name: Text<'_>) -> TVMFFIObjectHandle {
    let function = name.optional().and_then(registry::builtin);
    function.map_or(std::ptr::null_mut(), |function| function.handle())
}
