//! New tensors from a framework's allocator.

use super::{Layout, Requirements, Tensor};
use crate::abi::{DLManagedTensorVersioned, DLPackManagedTensorAllocator, DLTensor};
use crate::error::{Error, ErrorRef, Result, catch_foreign, raised};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{NonNull, null_mut};

/// Asks a host's allocator, or else `default`.
///
/// # Safety
/// `allocator` keeps to DLPack's contract for it.
pub(crate) unsafe fn allocate_with(
    allocator: DLPackManagedTensorAllocator,
    prototype: Layout<'_>,
    default: impl FnOnce(Layout<'_>) -> Result<Tensor>,
) -> Result<Tensor> {
    type SetError = unsafe extern "C" fn(*mut c_void, *const c_char, *const c_char);
    type MayThrow =
        unsafe extern "C-unwind" fn(*mut DLTensor, *mut c_void, *mut c_void, SetError) -> c_int;

    unsafe extern "C" fn set_error(slot: *mut c_void, kind: *const c_char, message: *const c_char) {
        // SAFETY: the allocator passes back the slot below, with two strings or NULLs.
        unsafe {
            let text =
                |text: *const c_char| text.as_ref().map(|text| CStr::from_ptr(text).to_bytes());
            let error = ErrorRef::traced(
                text(kind).unwrap_or(b"RuntimeError"),
                text(message).unwrap_or_default(),
            );
            *slot.cast::<Option<ErrorRef>>() = Some(error);
        }
    }

    let Some(allocator) = allocator else { return default(prototype) };
    let mut request = *prototype.raw;
    let mut managed = null_mut::<DLManagedTensorVersioned>();
    let mut error = None::<ErrorRef>;
    // SAFETY: by the caller's promise; only the pointers' types and the unwinding differ.
    let status = catch_foreign(|| unsafe {
        let allocator: MayThrow = std::mem::transmute(allocator);
        allocator(&mut request, (&raw mut managed).cast(), (&raw mut error).cast(), set_error)
    })?;
    let Some(managed) = NonNull::new(managed).filter(|_| status == 0) else {
        let error = error.or_else(raised::take).map(Error::from);
        return Err(error.unwrap_or_else(|| {
            Error::runtime("the host's allocator gave no tensor and no error")
        }));
    };
    // SAFETY: the allocator gave this tensor to us, so one that is refused is ours to delete.
    unsafe {
        Tensor::from_versioned(managed, Requirements::default()).inspect_err(|_| {
            managed.as_ref().deleter.inspect(|delete| delete(managed.as_ptr()));
        })
    }
}
