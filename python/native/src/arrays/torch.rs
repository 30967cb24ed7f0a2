//! Reads a PyTorch tensor, if its memory is its value.
//!
//! Its exchange table does not tell a conjugated, negated or fake tensor from a plain one, and
//! asking from Python costs more than a whole call. A tensor's dispatch keys do tell.
//! `_torch_fields.py` finds where they are kept, and checks each new set of keys once.

use super::lent::{Axis, MAX_DIMENSIONS, Owner, Pool};
use crate::any::Any;
use crate::device::DeviceId;
use crate::hooks;
use crate::interpreter::{self, Result};
use crate::kinds::{Classified, Kind};
use crate::value::Value;
use once_cell::race::OnceBox;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use tenon_sys::*;

/// `_torch_fields.Offsets`, in bytes: the first in the Python object, the others in its `TensorImpl`.
#[derive(FromPyObject)]
pub struct Offsets {
    implementation: usize,
    keys: usize,
    storage_offset: usize,
}

/// What `_torch_fields.torch_describe` returns: a tensor's address, shape, strides, dtype and
/// device. A named tuple would slow each call.
pub type TorchLayout<'py> =
    (usize, Bound<'py, PyTuple>, Bound<'py, PyTuple>, Bound<'py, Value>, DeviceId);

static OFFSETS: OnceBox<Option<Offsets>> = OnceBox::new();

/// Caches the sets of dispatch keys that plain tensors have. No tensor has the set of all keys.
/// Relaxed: an entry stands alone, and one that is missed or overwritten is checked again.
static PLAIN_KEYS: [AtomicU64; 16] = [const { AtomicU64::new(u64::MAX) }; _];
static NEXT_SLOT: AtomicUsize = AtomicUsize::new(0);

#[inline]
fn has_plain_keys(tensor: &Bound<'_, PyAny>, keys: u64) -> Result<bool> {
    if PLAIN_KEYS.iter().any(|plain| plain.load(Relaxed) == keys) {
        return Ok(true);
    }
    let is_plain = hooks::torch_keys_are_plain(tensor.py(), tensor)?;
    if is_plain {
        let slot = NEXT_SLOT.fetch_add(1, Relaxed) % PLAIN_KEYS.len();
        PLAIN_KEYS[slot].store(keys, Relaxed);
    }
    Ok(is_plain)
}

#[inline]
pub fn read(tensor: Classified<'_, '_>, pool: &Pool) -> Result<Option<Any>> {
    if tensor.kind() != Kind::Torch {
        return Ok(None);
    }
    let object = tensor.value();
    let py = object.py();
    let offsets = OFFSETS.get_or_try_init(|| hooks::torch_offsets(py).map(Box::new))?;
    let Some(offsets) = offsets else { return Ok(None) };

    // SAFETY: an object of that kind is a `torch.Tensor`, in which the offsets were found. The
    // table is its class's. A description is valid until Python code next runs, and the Python
    // object keeps the memory.
    unsafe {
        let implementation = *object.as_ptr().byte_add(offsets.implementation).cast::<*const u64>();
        if implementation.is_null() {
            return Ok(None);
        }
        let keys = *implementation.byte_add(offsets.keys);
        let storage_offset = *implementation.byte_add(offsets.storage_offset);
        if !has_plain_keys(object, keys)? {
            return Ok(None);
        }
        let table = tensor.exchange_table();
        let Some(describe) = table.and_then(|table| table.dltensor_from_py_object_no_sync) else {
            return read_without_table(object, storage_offset, pool);
        };
        let mut described = MaybeUninit::uninit();
        if describe(object.as_ptr().cast(), described.as_mut_ptr()) != 0 {
            interpreter::clear_exception(py);
            return Ok(None);
        }
        Ok(lend(object, described.assume_init(), storage_offset, pool))
    }
}

/// Has the package's Python code describe a plain tensor, for a release with no exchange table.
#[inline(never)]
fn read_without_table(
    object: &Bound<'_, PyAny>,
    storage_offset: u64,
    pool: &Pool,
) -> Result<Option<Any>> {
    let layout = hooks::torch_describe(object.py(), object)?;
    let Some((address, shape, strides, dtype, device)) = layout else { return Ok(None) };
    let Some(dtype) = dtype.get().view().as_dtype() else { return Ok(None) };
    let ndim = shape.len() as i32;
    let mut shape = first_axes(&shape)?;
    let mut strides = first_axes(&strides)?;
    let described = DLTensor {
        data: address as _,
        device: device.0,
        ndim,
        dtype,
        shape: shape.as_mut_ptr(),
        strides: strides.as_mut_ptr(),
        byte_offset: 0,
    };
    // SAFETY: the hook describes the memory of `object`, and both arrays have `MAX_DIMENSIONS`.
    Ok(unsafe { lend(object, described, storage_offset, pool) })
}

fn first_axes(tuple: &Bound<'_, PyTuple>) -> Result<[i64; MAX_DIMENSIONS]> {
    let mut numbers = [0; _];
    for (number, item) in numbers.iter_mut().zip(tuple.as_slice()) {
        *number = item.extract()?;
    }
    Ok(numbers)
}

/// `None` for a tensor with no memory, no strides or too many axes.
///
/// # Safety
/// `object` keeps the memory that `tensor` describes. Its shape and strides are NULL, or have
/// `ndim` values, or have `MAX_DIMENSIONS` if that is fewer.
#[inline(always)]
unsafe fn lend(
    object: &Bound<'_, PyAny>,
    tensor: DLTensor,
    storage_offset: u64,
    pool: &Pool,
) -> Option<Any> {
    // A view of a storage that was resized to nothing has its offset for an address, and not NULL.
    let element_bytes = (u64::from(tensor.dtype.bits) * u64::from(tensor.dtype.lanes)).div_ceil(8);
    let address = tensor.data as u64 + tensor.byte_offset;
    let has_storage = address > storage_offset.wrapping_mul(element_bytes);
    let ndim = tensor.ndim as usize;
    if !has_storage || ndim > MAX_DIMENSIONS || (ndim > 0 && tensor.strides.is_null()) {
        return None;
    }
    // SAFETY: `object` keeps the memory, and `ndim` is within both arrays and the limit.
    Some(unsafe {
        pool.lend(object, Owner::TorchTensor, tensor, |axis| Axis {
            extent: *tensor.shape.add(axis),
            stride: *tensor.strides.add(axis),
        })
    })
}
