//! Making tensors, and trading them through DLPack.

use super::arg::{self, Handle, In, Out, return_handle, return_plain};
use crate::abi::*;
use crate::device;
use crate::env::allocators;
use crate::object::Owner;
use crate::tensor::{self, Layout, Requirements, Tensor};
use std::ffi::{c_int, c_void};
use std::ptr::NonNull;

/// Imports a legacy DLPack tensor; otherwise as `TVMFFITensorFromDLPackVersioned`.
///
/// # Safety
/// `from` is valid until its deleter is called, which any thread may do. `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFITensorFromDLPack(
    from: *mut DLManagedTensor,
    require_alignment: i32,
    require_contiguous: i32,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    let needs = Requirements { alignment: require_alignment, contiguous: require_contiguous != 0 };
    return_handle(out, || {
        let from = NonNull::new(from).ok_or_else(|| arg::null("from"))?;
        // SAFETY: `from` is valid until its deleter is called, as this function requires.
        unsafe { Tensor::from_legacy(from, needs) }
    })
}

/// Imports a DLPack tensor with no copy. On success its deleter will be called once, when the last
/// reference goes; after a failure it is still the caller's.
///
/// `require_alignment` is in bytes, for the first element, or 0 for any.
///
/// # Safety
/// `from` is valid until its deleter is called, which any thread may do. `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFITensorFromDLPackVersioned(
    from: *mut DLManagedTensorVersioned,
    require_alignment: i32,
    require_contiguous: i32,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    let needs = Requirements { alignment: require_alignment, contiguous: require_contiguous != 0 };
    return_handle(out, || {
        let from = NonNull::new(from).ok_or_else(|| arg::null("from"))?;
        // SAFETY: `from` is valid until its deleter is called, as this function requires.
        unsafe { Tensor::from_versioned(from, needs) }
    })
}

/// Exports a tensor in DLPack's legacy form, which has no read-only flag; otherwise as
/// `TVMFFITensorToDLPackVersioned`.
///
/// # Safety
/// `from` is an object, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFITensorToDLPack(
    from: Handle<'_>,
    out: Out<'_, *mut DLManagedTensor>,
) -> c_int {
    return_plain(out, || Ok(from.object::<DLTensor>("from")?.to_legacy()))
}

/// Exports a tensor with no copy, and without waiting for any stream. The memory lives until the
/// consumer calls the export's deleter.
///
/// # Safety
/// `from` is an object, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFITensorToDLPackVersioned(
    from: Handle<'_>,
    out: Out<'_, *mut DLManagedTensorVersioned>,
) -> c_int {
    return_plain(out, || Ok(from.object::<DLTensor>("from")?.to_versioned()))
}

/// Makes the tensor that `prototype` describes, which keeps `source` alive and is read-only if that
/// is. The shape and strides are copied.
///
/// # Safety
/// `prototype` describes memory that `source` owns; that is not checked. `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFITensorCreateUnsafeView(
    source: Handle<'_>,
    prototype: In<'_, DLTensor>,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || {
        let source = source.object::<DLTensor>("source")?;
        let layout = prototype.layout("prototype")?;
        // SAFETY: `layout` describes memory that `source` owns, as this function requires.
        unsafe { source.view(layout) }
    })
}

/// Makes a tensor over memory that the caller has, on any device, with no copy and no driver. The
/// shape and strides are copied. `dlpack_flags` is 0 or `DLPACK_FLAG_BITMASK_READ_ONLY`.
///
/// `release(owner)` runs once, after the last reference and the last DLPack export are gone, and
/// never if this fails. A negative extent, or NULL data with elements, is a `ValueError`.
///
/// # Safety
/// `view` and its arrays are readable. Any thread may call `release`, which may be NULL. `out` is
/// writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonTensorWrap(
    view: In<'_, DLTensor>,
    dlpack_flags: u64,
    owner: *mut c_void,
    release: Option<unsafe extern "C" fn(owner: *mut c_void)>,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || {
        let layout = view.layout("view")?;
        // SAFETY: the caller keeps the memory until `release(owner)`, which any thread may call.
        unsafe { Tensor::wrap_pointer(layout, dlpack_flags, || Owner::new(owner, release)) }
    })
}

/// Gives a tensor's DLPack flags: `DLPACK_FLAG_BITMASK_READ_ONLY` if its memory must not be written,
/// and otherwise 0.
///
/// # Safety
/// `tensor` is an object, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonTensorGetFlags(tensor: Handle<'_>, out: Out<'_, u64>) -> c_int {
    return_plain(out, || Ok(tensor.object::<DLTensor>("tensor")?.flags()))
}

/// Allocates a compact tensor with the prototype's shape, dtype and device, aligned to 64 bytes or
/// better. Its memory is not cleared; with no elements it has none. The device may also be
/// pinned or managed memory.
///
/// # Safety
/// `prototype` and its shape are readable, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonTensorEmpty(
    prototype: In<'_, DLTensor>,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || device::empty(prototype.layout("prototype")?))
}

/// Allocates a tensor for a kernel: from the host's allocator if it has set one, and otherwise as
/// `TenonTensorEmpty` does, for work on the environment's stream. That default refuses while the
/// host, and not Tenon, is capturing that stream.
///
/// # Safety
/// As for `TenonTensorEmpty`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TVMFFIEnvTensorAlloc(
    prototype: *mut DLTensor,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || {
        // SAFETY: `prototype` is NULL or readable, as this function requires.
        let prototype = unsafe { prototype.as_ref() }.ok_or_else(|| arg::null("prototype"))?;
        // SAFETY: the prototype's shape is readable, as this function requires.
        let layout = unsafe { Layout::new(prototype) }?;
        // SAFETY: the host set its allocator under DLPack's contract.
        unsafe {
            tensor::allocate_with(allocators::for_tensors(), layout, device::empty_for_kernel)
        }
    })
}
