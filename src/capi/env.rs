//! What a host sets up for kernels, and what kernels ask of it.

use super::arg::{self, Out, Text};
use crate::abi::*;
use crate::env::{allocators, init_once, signals, stream};
use crate::error::{check_status, guard};
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

/// Sets the stream that kernels on this thread use for a device. Device types run from 0 to 127 and
/// ids from 0 to 4095; any other is a `ValueError`.
///
/// # Safety
/// `opt_out_original_stream`, which receives the stream before, is writable or NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIEnvSetStream(
    device_type: i32,
    device_id: i32,
    stream: TVMFFIStreamHandle,
    opt_out_original_stream: Out<'_, TVMFFIStreamHandle>,
) -> c_int {
    #[cold]
    #[inline(never)]
    extern "C" fn set_first(
        device: DLDevice,
        stream: TVMFFIStreamHandle,
        out: Out<'_, TVMFFIStreamHandle>,
    ) -> c_int {
        guard(|| {
            out.write(stream::replace(device, stream)?);
            Ok(())
        })
    }
    // An entry that exists takes no memory to change, so a host can always restore its stream.
    let device = DLDevice { device_type, device_id };
    match stream::replace_in_place(device, stream) {
        Some(original) => opt_out_original_stream.write(original),
        None => return set_first(device, stream, opt_out_original_stream),
    }
    0
}

/// Gives this thread's stream for a device, or NULL if none is set.
#[unsafe(no_mangle)]
pub extern "C" fn TVMFFIEnvGetStream(device_type: i32, device_id: i32) -> TVMFFIStreamHandle {
    stream::get(DLDevice { device_type, device_id })
}

/// Sets the allocator behind `TVMFFIEnvTensorAlloc` for this thread, and with
/// `write_to_global_context` also for every thread that has none of its own. NULL unsets it.
///
/// # Safety
/// `allocator` stays valid while it is set. `opt_out_original_allocator`, which receives this
/// thread's own allocator before, is writable or NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIEnvSetDLPackManagedTensorAllocator(
    allocator: DLPackManagedTensorAllocator,
    write_to_global_context: c_int,
    opt_out_original_allocator: Out<'_, DLPackManagedTensorAllocator>,
) -> c_int {
    // SAFETY: `allocator` stays valid while it is set, as this function requires.
    let original = unsafe { allocators::set_for_tensors(allocator, write_to_global_context != 0) };
    opt_out_original_allocator.write(original);
    0
}

/// Gives the allocator that a host has set for this thread or for all, or NULL if none has.
#[unsafe(no_mangle)]
pub extern "C" fn TVMFFIEnvGetDLPackManagedTensorAllocator() -> DLPackManagedTensorAllocator {
    allocators::for_tensors()
}

/// Lets an embedding Python handle a signal such as Ctrl-C. Returns -1, with nothing raised, if it
/// now holds an exception; the caller should then fail with the kind `EnvErrorAlreadySet`.
#[unsafe(no_mangle)]
pub extern "C" fn TVMFFIEnvCheckSignals() -> c_int {
    if signals::is_interrupted() { -1 } else { 0 }
}

/// Tells Tenon the address of `PyErr_CheckSignals`, `PyGILState_Ensure` or `PyGILState_Release`.
/// `TenonCheckSignals` names an `int (*)(void)` that any thread may call, in place of all three.
///
/// # Safety
/// `name` is a C string, and `symbol` is the function of that name, or NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIEnvRegisterCAPI(name: Text<'_>, symbol: *mut c_void) -> c_int {
    guard(|| {
        // SAFETY: `symbol` is NULL or the function of this name, as this function requires.
        unsafe { signals::register(name.text("name")?, symbol) }?;
        crate::reflect::name_enum_fields_for_binding()
    })
}

/// Fills `*handle_addr` from `init_func` unless it is set already. Other threads that ask meanwhile
/// wait. After a failure it is still NULL, and the next call tries again.
///
/// # Safety
/// `handle_addr` is an aligned pointer variable that starts as NULL. `init_func` gives a handle that
/// is not NULL, or raises an error and returns nonzero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIHandleInitOnce(
    handle_addr: *mut *mut c_void,
    init_func: Option<unsafe extern "C" fn(result: *mut *mut c_void) -> c_int>,
) -> c_int {
    guard(|| {
        // SAFETY: `handle_addr` is NULL or an aligned pointer variable.
        let handle = unsafe { handle_addr.cast::<AtomicPtr<c_void>>().as_ref() };
        let handle = handle.ok_or_else(|| arg::null("handle_addr"))?;
        init_once::init(handle, || {
            let init = init_func.ok_or_else(|| arg::null("init_func"))?;
            let mut made = null_mut();
            // SAFETY: `init_func` takes the address of a handle to write.
            check_status(unsafe { init(&mut made) })?;
            Ok(made)
        })
    })
}

/// Sets `*handle_addr` to NULL, and passes what it held, if anything, to `deinit_func`. Of several
/// threads, one does.
///
/// # Safety
/// `handle_addr` is as for `TVMFFIHandleInitOnce`, and `deinit_func` suits its handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIHandleDeinitOnce(
    handle_addr: *mut *mut c_void,
    deinit_func: Option<unsafe extern "C" fn(handle: *mut c_void) -> c_int>,
) -> c_int {
    guard(|| {
        // SAFETY: `handle_addr` is NULL or an aligned pointer variable.
        let handle = unsafe { handle_addr.cast::<AtomicPtr<c_void>>().as_ref() };
        let handle = handle.ok_or_else(|| arg::null("handle_addr"))?;
        let deinit = deinit_func.ok_or_else(|| arg::null("deinit_func"))?;
        let held = handle.swap(null_mut(), Ordering::AcqRel);
        if held.is_null() {
            return Ok(());
        }
        // SAFETY: `deinit_func` suits the handle, which only this thread has taken.
        check_status(unsafe { deinit(held) })
    })
}
