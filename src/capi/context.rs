//! The defaults for what compiled code asks of TVM's runtime, by pointer or by name. None is an
//! export: an exported `TVMBackend*` would stand in for TVM's own in a process that has both.

use super::arg::{self, Out, return_plain};
use super::{env, error, function, module};
use crate::abi::{DLDevice, device_type::CPU};
use crate::error::{catch_foreign, check_status, guard};
use crate::module::{blob, symbols};
use crate::tvm_runtime::parallel::{self, TaskEnv};
use crate::tvm_runtime::{gpu, workspace};
use std::ffi::{c_int, c_void};
use std::ptr::{null_mut, with_exposed_provenance_mut};

type LoopBody = unsafe extern "C-unwind" fn(c_int, *mut TaskEnv, *mut c_void) -> c_int;

pub(crate) fn install_defaults() {
    blob::set_default_loader(gpu::load);
    let context = || {
        vec![
            ("__TVMBackendAllocWorkspace", allocate_workspace as _),
            ("__TVMBackendFreeWorkspace", free_workspace as _),
            ("__TVMBackendParallelLaunch", launch as _),
            ("__TVMBackendParallelBarrier", barrier as _),
            ("__TVMBackendSetDevice", set_device as _),
            ("__TVMBackendGetDeviceIndex", device_index as _),
            ("__TVMBackendGetFuncFromEnv", module::TVMFFIEnvModLookupFromImports as _),
            ("__TVMFFIErrorSetRaisedFromCStr", error::TVMFFIErrorSetRaisedFromCStr as _),
            ("__TVMFFIFunctionCall", function::TVMFFIFunctionCall as _),
            ("__TVMFFIEnvModLookupFromImports", module::TVMFFIEnvModLookupFromImports as _),
            ("__TVMFFIHandleInitOnce", env::TVMFFIHandleInitOnce as _),
        ]
    };
    let importable = || {
        vec![
            ("TVMBackendAllocWorkspace", imported::allocate_workspace as _),
            ("TVMBackendFreeWorkspace", imported::free_workspace as _),
            ("TVMBackendParallelLaunch", imported::launch as _),
            ("TVMBackendParallelBarrier", imported::barrier as _),
            ("TVMBackendSetDevice", imported::set_device as _),
            ("TVMBackendGetDeviceIndex", imported::device_index as _),
            ("TVMBackendGetFuncFromEnv", module::TVMFFIEnvModLookupFromImports as _),
        ]
    };
    // SAFETY: these are TVM's names for its runtime's functions, and each has TVM's signature.
    unsafe { symbols::set_defaults(context, importable) };
}

/// The functions that libraries import by name. The loader binds an import once, so each call here
/// checks whether another runtime has registered its own function since. That one may throw through
/// these frames, which have nothing to clean up.
mod imported {
    use super::*;

    macro_rules! registered_or_default {
        ($($symbol:literal => fn $name:ident($($arg:ident: $type:ty),*) -> $result:ty;)*) => {$(
            /// # Safety
            /// As for the default of the same name.
            pub(super) unsafe extern "C-unwind" fn $name($($arg: $type),*) -> $result {
                type Function = unsafe extern "C-unwind" fn($($type),*) -> $result;
                let address = symbols::CONTEXT.get($symbol).unwrap_or(super::$name as _);
                // SAFETY: by the ABI, a context symbol of this name has this type.
                unsafe { std::mem::transmute::<*mut c_void, Function>(address)($($arg),*) }
            }
        )*};
    }

    registered_or_default! {
        b"__TVMBackendAllocWorkspace" =>
            fn allocate_workspace(kind: c_int, id: c_int, bytes: u64, code: c_int, bits: c_int)
                -> *mut c_void;
        b"__TVMBackendFreeWorkspace" =>
            fn free_workspace(kind: c_int, id: c_int, memory: *mut c_void) -> c_int;
        b"__TVMBackendParallelLaunch" =>
            fn launch(body: Option<LoopBody>, data: *mut c_void, tasks: c_int) -> c_int;
        b"__TVMBackendParallelBarrier" => fn barrier(task: c_int, env: *mut TaskEnv) -> c_int;
        b"__TVMBackendSetDevice" => fn set_device(kind: c_int, id: c_int) -> c_int;
        b"__TVMBackendGetDeviceIndex" => fn device_index(kind: c_int, out: Out<'_, c_int>) -> c_int;
    }
}

/// NULL, with an error raised, on failure.
extern "C" fn allocate_workspace(
    device_type: c_int,
    device_id: c_int,
    bytes: u64,
    _dtype_code: c_int,
    _dtype_bits: c_int,
) -> *mut c_void {
    let mut memory = null_mut();
    guard(|| {
        memory = match device_type {
            CPU => workspace::allocate(bytes)?,
            _ => gpu::workspace::allocate(DLDevice { device_type, device_id }, bytes)?,
        };
        Ok(())
    });
    memory
}

/// # Safety
/// `memory` is NULL, or came from `allocate_workspace` and is not used again.
unsafe extern "C" fn free_workspace(
    device_type: c_int,
    device_id: c_int,
    memory: *mut c_void,
) -> c_int {
    guard(|| {
        if device_type != CPU {
            return gpu::workspace::free(DLDevice { device_type, device_id }, memory);
        }
        // SAFETY: `memory` came from `allocate_workspace`, and is not used again.
        unsafe { workspace::free(memory) };
        Ok(())
    })
}

/// # Safety
/// Several threads at once may call `body` with `data`.
unsafe extern "C" fn launch(body: Option<LoopBody>, data: *mut c_void, tasks: c_int) -> c_int {
    guard(|| {
        let body = body.ok_or_else(|| arg::null("flambda"))?;
        let data = data.expose_provenance();
        parallel::launch(tasks, move |task, env| {
            let data = with_exposed_provenance_mut(data);
            // SAFETY: any thread may call `body` with `data`, and every task ends before `launch` returns.
            check_status(catch_foreign(|| unsafe { body(task, env, data) })?)
        })
    })
}

extern "C" fn barrier(_task: c_int, env: *mut TaskEnv) -> c_int {
    guard(|| parallel::barrier(env))
}

extern "C" fn set_device(device_type: c_int, device_id: c_int) -> c_int {
    guard(|| {
        gpu::choose_device(DLDevice { device_type, device_id });
        Ok(())
    })
}

extern "C" fn device_index(device_type: c_int, out: Out<'_, c_int>) -> c_int {
    return_plain(out, || gpu::chosen_device(device_type))
}
