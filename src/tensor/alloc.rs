//! New tensors from a framework's allocator.

use super::{Layout, Requirements, Tensor};
use crate::abi::{DLManagedTensorVersioned, DLPackManagedTensorAllocator, DLTensor};
use crate::error::{Error, ErrorRef, Result, catch_foreign, raised};
use crate::os;
use std::ffi::{c_char, c_int, c_void};
use std::ptr::{NonNull, null_mut};

type SetError = unsafe extern "C" fn(*mut Option<ErrorRef>, *const c_char, *const c_char);

/// `DLPackManagedTensorAllocator`, with this file's error context, and allowed to throw.
type Allocator = unsafe extern "C-unwind" fn(
    prototype: *mut DLTensor,
    out: *mut *mut DLManagedTensorVersioned,
    error: *mut c_void,
    set_error: SetError,
) -> c_int;

unsafe extern "C" fn set_error(
    slot: *mut Option<ErrorRef>,
    kind: *const c_char,
    message: *const c_char,
) {
    // SAFETY: the allocator passes back the slot that it was given, with two C strings or NULLs.
    unsafe {
        let kind = os::c_bytes(kind).unwrap_or(b"RuntimeError");
        let message = os::c_bytes(message).unwrap_or_default();
        *slot = Some(ErrorRef::traced(kind, message));
    }
}

/// Allocates a tensor with a host's allocator, or with `default` if there is none.
///
/// # Safety
/// `allocator` keeps to DLPack's contract for it.
pub(crate) unsafe fn allocate_with(
    allocator: DLPackManagedTensorAllocator,
    prototype: Layout<'_>,
    default: impl FnOnce(Layout<'_>) -> Result<Tensor>,
) -> Result<Tensor> {
    let Some(allocator) = allocator else { return default(prototype) };
    let mut request = *prototype.raw;
    let mut managed = null_mut();
    let mut error = None::<ErrorRef>;
    // SAFETY: the two function types differ only in unwinding and in what pointers point at, and
    // these are the arguments that DLPack asks for.
    let status = catch_foreign(|| unsafe {
        let allocator: Allocator = std::mem::transmute(allocator);
        allocator(&mut request, &mut managed, (&raw mut error).cast(), set_error)
    })?;
    let (0, Some(managed)) = (status, NonNull::new(managed)) else {
        return Err(match error.or_else(raised::take) {
            Some(error) => error.into(),
            None => Error::runtime("the host's allocator gave no tensor and no error"),
        });
    };
    // SAFETY: the allocator gave this tensor to us, so one that is refused is ours to delete.
    unsafe {
        let tensor = Tensor::from_versioned(managed, Requirements::default());
        if tensor.is_err()
            && let Some(delete) = managed.as_ref().deleter
        {
            delete(managed.as_ptr());
        }
        tensor
    }
}
