//! Scratch memory on a GPU: a tensor from the environment's allocator, kept until it is returned.
//! That allocator sees to it that queued work and graphs can still use the memory afterwards.

use crate::abi::{DLDataType, DLDevice};
use crate::device;
use crate::env::allocators;
use crate::error::{Error, Result, TryPush};
use crate::sync::Mutex;
use crate::tensor::{self, Description, Tensor};
use std::ffi::c_void;

/// Few are out at once, and the newest goes back first.
static LENT: Mutex<Vec<Tensor>> = Mutex::new(Vec::new());

fn address_of(tensor: &Tensor) -> *mut c_void {
    tensor.data.wrapping_byte_add(tensor.byte_offset as usize)
}

/// Of at least one byte.
pub(crate) fn new_tensor(device: DLDevice, bytes: u64) -> Result<Tensor> {
    let shape = [i64::try_from(bytes.max(1))
        .map_err(|_| Error::no_memory(format_args!("a workspace of {bytes} bytes")))?];
    let wanted = Description::new(device, DLDataType { code: 1, bits: 8, lanes: 1 }, &shape);
    let allocator = allocators::for_tensors();
    let layout = wanted.layout()?;
    // SAFETY: the host set its allocator under DLPack's contract.
    unsafe { tensor::allocate_with(allocator, layout, device::empty_for_kernel) }
}

/// Never NULL, which compiled code would take for a failure.
pub(crate) fn allocate(device: DLDevice, bytes: u64) -> Result<*mut c_void> {
    let tensor = new_tensor(device, bytes)?;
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
