//! Scratch memory on a GPU: a tensor from the environment's allocator, kept until it is returned.
//! That allocator sees to it that queued work and graphs can still use the memory afterwards.

use crate::abi::{DLDataType, DLDevice, DLTensor};
use crate::device;
use crate::env::allocators;
use crate::error::{Error, Result, TryPush};
use crate::sync::Mutex;
use crate::tensor::{self, Layout, Tensor};
use std::ffi::c_void;
use std::ptr::null_mut;

/// Few are out at once, and the newest goes back first.
static LENT: Mutex<Vec<Tensor>> = Mutex::new(Vec::new());

fn address_of(tensor: &Tensor) -> *mut c_void {
    tensor.data.wrapping_byte_add(tensor.byte_offset as usize)
}

/// Never NULL, which compiled code would take for a failure.
pub(crate) fn allocate(device: DLDevice, bytes: u64) -> Result<*mut c_void> {
    let mut extent = i64::try_from(bytes.max(1))
        .map_err(|_| Error::no_memory(format_args!("a workspace of {bytes} bytes")))?;
    let (dtype, shape) = (DLDataType { code: 1, bits: 8, lanes: 1 }, &raw mut extent);
    let raw = DLTensor {
        data: null_mut(),
        device,
        ndim: 1,
        dtype,
        shape,
        strides: null_mut(),
        byte_offset: 0,
    };
    // SAFETY: the shape has one value, and the host set its allocator under DLPack's contract.
    let tensor = unsafe {
        tensor::allocate_with(
            allocators::for_tensors(),
            Layout::new(&raw)?,
            device::empty_for_kernel,
        )
    }?;
    LENT.lock().try_push(tensor.clone())?;
    Ok(address_of(&tensor))
}

pub(crate) fn free(device: DLDevice, memory: *mut c_void) -> Result<()> {
    let returned = {
        let mut lent = LENT.lock();
        let at =
            lent.iter().rposition(|tensor| tensor.device == device && address_of(tensor) == memory);
        at.map(|at| lent.remove(at))
    };
    if returned.is_none() && !memory.is_null() {
        return Err(Error::runtime(format!("{memory:?} is no workspace of that device")));
    }
    Ok(())
}
