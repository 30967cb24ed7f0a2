//! Loading kernel libraries, and what their code asks of its module.

use super::arg::{self, Handle, Out, Text, return_handle, return_plain};
use crate::abi::*;
use crate::error::guard;
use crate::module::{self, Binding, ModuleObj, symbols};
use std::ffi::{c_int, c_void};

/// Loads a kernel library and binds all its symbols now: a missing file or symbol is an error that
/// names it. A bare name is sought in the current folder, and then where `dlopen` looks.
///
/// The library stays mapped until the process ends. A file that was replaced at the same path is
/// loaded afresh; one that was overwritten in place is refused.
///
/// # Safety
/// `path` is a C string that names code which the caller trusts, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonModuleLoad(
    path: Text<'_>,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || module::load_file(path.text("path")?, Binding::Now))
}

/// Finds a function in a module or its imports. A missing one is an `AttributeError`. The function
/// still works after the module is released. If Apache TVM compiled it, it is given an aligned copy
/// of each CPU array that is not aligned to 64 bytes.
///
/// # Safety
/// `module` is an object, `name` is a C string, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonModuleGetFunction(
    module: Handle<'_>,
    name: Text<'_>,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || {
        let function = ModuleObj::function(module.object("module")?, name.text("name")?)?;
        Ok(function.taking_any_alignment())
    })
}

/// Gives the names of a module's own functions, as a sorted Array of strings. A module of a
/// library's own class, such as a Relax executable, has no such list, and is a `TypeError`.
///
/// # Safety
/// `module` is an object, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonModuleListFunctions(
    module: Handle<'_>,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || ModuleObj::list_functions(module.object("module")?))
}

/// For a library's own code: finds a function in its module's imports, or else among the globals.
/// The handle is borrowed, and lasts as long as the module.
///
/// # Safety
/// `library_ctx` is the value of the library's `__tvm_ffi__library_ctx`, which is no object handle.
/// `func_name` is a C string, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIEnvModLookupFromImports(
    library_ctx: TVMFFIObjectHandle,
    func_name: Text<'_>,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_plain(out, || {
        // SAFETY: `library_ctx` is NULL or a library's context, as this function requires.
        let module = unsafe { ModuleObj::from_context(library_ctx) };
        let module = module.ok_or_else(|| arg::null("library_ctx"))?;
        module.lend_import(func_name.text("func_name")?)
    })
}

/// Has each library that is loaded from now on receive `symbol` in its pointer variable `name`, if
/// it has one. The latest registration of a name wins. It also replaces Tenon's default for that
/// name in the libraries that are loaded already.
///
/// # Safety
/// `name` is a C string. In each library that exports that name, it is a pointer variable, and
/// `symbol` is a valid value for it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIEnvModRegisterContextSymbol(
    name: Text<'_>,
    symbol: *mut c_void,
) -> c_int {
    // SAFETY: `symbol` suits each library's variable of this name, as this function requires.
    guard(|| unsafe { symbols::register_context(name.text("name")?, symbol) })
}

/// Adds a symbol to the system library, which `ffi.SystemLib` gives as a module.
///
/// # Safety
/// `name` is a C string, and `symbol` is what a library's symbol of that name would be.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIEnvModRegisterSystemLibSymbol(
    name: Text<'_>,
    symbol: *mut c_void,
) -> c_int {
    // SAFETY: `symbol` is what a library's symbol of this name would be.
    guard(|| unsafe { symbols::register_system(name.text("name")?, symbol) })
}
