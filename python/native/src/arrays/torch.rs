//! Reads a PyTorch tensor, if its memory is its value.
//!
//! Its exchange table does not tell a conjugated, negated or fake tensor from a plain one, and asking from
//! Python costs more than a whole call. A tensor's dispatch keys do tell. `_torch.py` finds where
//! they are kept, and judges each new set of keys once.

use super::lent::{MAX_DIMENSIONS, Owner, Pool};
use crate::any::Any;
use crate::interpreter::{self, Result};
use crate::kinds::{self, Kind};
use crate::{blocks, hooks};
use once_cell::race::OnceBox;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use tenon_sys::*;

/// `_torch.Offsets`, in bytes: the first in the Python object, the others in its `TensorImpl`.
#[derive(FromPyObject)]
pub struct Offsets {
    implementation: usize,
    keys: usize,
    storage_offset: usize,
}

/// A tensor's address, shape and strides, its dtype as `Value.bits` gives it, and its device.
pub type Description<'py> = (usize, Bound<'py, PyTuple>, Bound<'py, PyTuple>, u32, (i32, i32));

static OFFSETS: OnceBox<Option<Offsets>> = OnceBox::new();
/// Sets of keys that plain tensors have. No tensor has the set of all keys. Relaxed: an entry is
/// the whole answer, and one that is missed or overwritten is judged again.
static PLAIN: [AtomicU64; 16] = [const { AtomicU64::new(u64::MAX) }; 16];
static NEXT_PLAIN: AtomicUsize = AtomicUsize::new(0);

#[cold]
fn check_dispatch_keys(tensor: &Bound<'_, PyAny>, keys: u64) -> Result<bool> {
    let is_plain = hooks::torch_keys_are_plain(tensor.py(), tensor)?;
    if is_plain {
        PLAIN[NEXT_PLAIN.fetch_add(1, Relaxed) % PLAIN.len()].store(keys, Relaxed);
    }
    Ok(is_plain)
}

/// Shape and strides, for a description that has no arrays of its own.
type Axes = [[i64; MAX_DIMENSIONS]; 2];

/// Describes a plain tensor of a release that has no exchange table. The result points at `axes`.
#[inline(never)]
fn describe_in_python(
    object: &Bound<'_, PyAny>,
    axes: &mut MaybeUninit<Axes>,
) -> Result<Option<DLTensor>> {
    let described = hooks::torch_describe(object.py(), object)?;
    let Some((address, shape, strides, dtype, (device_type, device_id))) = described else {
        return Ok(None);
    };
    let axes = axes.write(Axes::default());
    for (numbers, tuple) in axes.iter_mut().zip([&shape, &strides]) {
        for (number, item) in numbers.iter_mut().zip(tuple.as_slice()) {
            *number = item.extract()?;
        }
    }
    let [extents, steps] = axes;
    Ok(Some(DLTensor {
        data: address as _,
        device: DLDevice { device_type, device_id },
        ndim: shape.len() as i32,
        dtype: DLDataType {
            code: dtype as u8,
            bits: (dtype >> 8) as u8,
            lanes: (dtype >> 16) as u16,
        },
        shape: extents.as_mut_ptr(),
        strides: steps.as_mut_ptr(),
        byte_offset: 0,
    }))
}

/// # Safety
/// `object` is a `torch.Tensor`, and `table` is its class's.
#[inline]
pub unsafe fn read(
    object: &Bound<'_, PyAny>,
    table: Option<&DLPackExchangeAPI>,
    pool: &Pool,
) -> Result<Option<Any>> {
    let py = object.py();
    let offsets = OFFSETS.get_or_try_init(|| hooks::torch_offsets(py).map(Box::new))?;
    let Some(offsets) = offsets else { return Ok(None) };
    // SAFETY: `object` is a tensor, and the offsets were found in such objects. The description is
    // valid until Python code next runs, and the Python object keeps the memory.
    unsafe {
        let inner = *object.as_ptr().byte_add(offsets.implementation).cast::<*const u64>();
        if inner.is_null() {
            return Ok(None);
        }
        let keys = *inner.byte_add(offsets.keys);
        let skipped = *inner.byte_add(offsets.storage_offset);
        if !PLAIN.iter().any(|plain| plain.load(Relaxed) == keys)
            && !check_dispatch_keys(object, keys)?
        {
            return Ok(None);
        }
        let mut axes = MaybeUninit::uninit();
        let tensor = match table.and_then(|table| table.dltensor_from_py_object_no_sync) {
            Some(describe) => {
                let mut tensor = MaybeUninit::uninit();
                if describe(object.as_ptr().cast(), tensor.as_mut_ptr()) != 0 {
                    interpreter::clear_exception(py);
                    return Ok(None);
                }
                tensor.assume_init()
            }
            None => match describe_in_python(object, &mut axes)? {
                Some(tensor) => tensor,
                None => return Ok(None),
            },
        };
        // A view of a storage that was resized to nothing has a small address, and not NULL.
        let size = (u64::from(tensor.dtype.bits) * u64::from(tensor.dtype.lanes)).div_ceil(8);
        let has_storage = tensor.data as u64 + tensor.byte_offset > skipped.wrapping_mul(size);
        let ndim = tensor.ndim as usize;
        if !has_storage || ndim > MAX_DIMENSIONS || (ndim > 0 && tensor.strides.is_null()) {
            return Ok(None);
        }
        let axis = |at| (*tensor.shape.add(at), *tensor.strides.add(at));
        Ok(Some(pool.lend(object, Owner::HasStorage, tensor, axis)))
    }
}

/// Tells autograd that `argument` is written, if it is or holds PyTorch's tensors.
pub fn note_write(argument: &Bound<'_, PyAny>) -> Result<()> {
    static INCREMENT: OnceBox<Py<PyAny>> = OnceBox::new();
    let py = argument.py();
    match kinds::of(argument)?.kind() {
        // A capture is a block, so there is none to tell.
        Kind::Torch if !blocks::any_exist() => {}
        Kind::Torch | Kind::Sequence | Kind::Dict => {
            return hooks::torch_note_write(py, argument).map(drop);
        }
        _ => return Ok(()),
    }
    let increment =
        INCREMENT.get_or_try_init(|| hooks::torch_version_incrementer(py).map(Box::new))?;
    let tensors = PyTuple::new(py, [argument])?.into_any();
    interpreter::call(increment.bind(py), &[tensors]).map(drop)
}
