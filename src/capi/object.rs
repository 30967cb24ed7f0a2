//! Counting references, and objects that callers make.

use super::arg::{self, Handle, Out, return_handle, return_plain};
use crate::abi::*;
use crate::env::allocators;
use crate::error::{Error, guard};
use crate::object::{ObjectRef, Owner, new_opaque};
use std::ffi::{c_int, c_void};

/// Gives the TVM FFI release whose ABI this library implements.
///
/// # Safety
/// `out_version` is writable, or NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIGetVersion(out_version: Out<'_, TVMFFIVersion>) {
    out_version.write(TVMFFIVersion {
        major: TVM_FFI_VERSION_MAJOR,
        minor: TVM_FFI_VERSION_MINOR,
        patch: TVM_FFI_VERSION_PATCH,
    });
}

/// Gives Tenon's own release, which is also that of its crates, Python package and CMake package.
///
/// # Safety
/// `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonGetVersion(out: Out<'_, TVMFFIVersion>) -> c_int {
    const fn number(digits: &str) -> u32 {
        let Ok(number) = u32::from_str_radix(digits, 10) else { panic!("cargo gives digits") };
        number
    }
    const VERSION: TVMFFIVersion = TVMFFIVersion {
        major: number(env!("CARGO_PKG_VERSION_MAJOR")),
        minor: number(env!("CARGO_PKG_VERSION_MINOR")),
        patch: number(env!("CARGO_PKG_VERSION_PATCH")),
    };
    return_plain(out, || Ok(VERSION))
}

/// Adds a reference. Always returns 0.
///
/// # Safety
/// `obj` is a live object, or NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIObjectIncRef(obj: Handle<'_>) -> c_int {
    if let Some(object) = obj.optional() {
        std::mem::forget(object.to_owned());
    }
    0
}

/// Gives up a reference; the last one destroys the object, on this thread. Always returns 0.
///
/// # Safety
/// `obj` is a reference that the caller owns, or NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIObjectDecRef(obj: TVMFFIObjectHandle) -> c_int {
    // SAFETY: `obj` is NULL or a reference that the caller gives up, as this function requires.
    drop(unsafe { ObjectRef::from_owned(obj) });
    0
}

/// Makes an object that stands for `handle`. `type_index` must be `kTVMFFIOpaquePyObject`.
///
/// `deleter(handle)` runs when the object is destroyed, and never if this fails.
///
/// # Safety
/// Any thread may call `deleter`, which may be NULL. `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIObjectCreateOpaque(
    handle: *mut c_void,
    type_index: i32,
    deleter: Option<unsafe extern "C" fn(handle: *mut c_void)>,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || {
        if type_index != index::OPAQUE_PY_OBJECT {
            return Err(Error::runtime(format!(
                "an opaque object must be kTVMFFIOpaquePyObject, not type {type_index}"
            )));
        }
        // SAFETY: any thread may call `deleter(handle)`, as this function requires.
        Ok(new_opaque(unsafe { Owner::new(handle, deleter) }))
    })
}

/// Gives the allocator for objects that callers make themselves. Never NULL.
#[unsafe(no_mangle)]
pub extern "C" fn TVMFFIGetCustomAllocator() -> *mut TVMFFICustomAllocator {
    allocators::for_objects()
}

/// Sets the allocator that `TVMFFIGetCustomAllocator` gives. NULL restores the default.
///
/// # Safety
/// `allocator` stays valid until the process ends.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFISetCustomAllocator(allocator: *mut TVMFFICustomAllocator) -> c_int {
    // SAFETY: `allocator` is NULL or valid until the process ends, as this function requires.
    guard(|| unsafe {
        if allocator.as_ref().is_some_and(|allocator| allocator.allocate.is_none()) {
            return Err(arg::null("allocator->allocate"));
        }
        allocators::set_for_objects(allocator);
        Ok(())
    })
}
