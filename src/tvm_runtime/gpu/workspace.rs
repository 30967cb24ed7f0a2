//! Scratch memory on a GPU: a tensor from the environment's allocator, kept until it is returned.
//! That allocator keeps the memory valid for queued work and graphs afterwards.

use crate::abi::DLDevice;
use crate::device;
use crate::env::allocators;
use crate::error::{Error, Result};
use crate::sync::Mutex;
use crate::tensor::{self, BYTE, Description, Tensor};
use std::ffi::c_void;

/// The workspaces in use. They are few, and the newest is usually freed first.
static IN_USE: Mutex<Vec<Tensor>> = Mutex::new(Vec::new());

fn address_of(tensor: &Tensor) -> *mut c_void {
    tensor.data.wrapping_byte_add(tensor.byte_offset as usize)
}

/// A workspace as a tensor of at least one byte.
pub(crate) fn new_tensor(device: DLDevice, bytes: u64) -> Result<Tensor> {
    let Ok(size) = i64::try_from(bytes.max(1)) else {
        return Err(Error::no_memory(format_args!("a workspace of {bytes} bytes")));
    };
    let shape = [size];
    let wanted = Description::new(device, BYTE, &shape);
    let allocator = allocators::for_tensors();
    let layout = wanted.layout()?;
    // SAFETY: the host set its allocator under DLPack's contract.
    unsafe { tensor::allocate_with(allocator, layout, device::empty_for_kernel) }
}

/// Never NULL, which compiled code would take for a failure.
pub(crate) fn allocate(device: DLDevice, bytes: u64) -> Result<*mut c_void> {
    let tensor = new_tensor(device, bytes)?;
    IN_USE.lock().push(tensor.clone());
    Ok(address_of(&tensor))
}

pub(crate) fn free(device: DLDevice, memory: *mut c_void) -> Result<()> {
    if memory.is_null() {
        return Ok(());
    }
    let mut in_use = IN_USE.lock();
    let is_it = |tensor: &Tensor| tensor.device == device && address_of(tensor) == memory;
    let tensor = in_use.iter().rposition(is_it).map(|at| in_use.remove(at));
    // The tensor's deleter may be a caller's code.
    drop(in_use);
    match tensor {
        Some(_) => Ok(()),
        None => Err(Error::runtime(format!("{memory:?} is no workspace of that device"))),
    }
}
