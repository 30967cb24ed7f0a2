//! Reads a PyTorch tensor through its exchange table, if its memory is its value.
//!
//! The table does not tell a conjugated, negated or fake tensor from a plain one, and asking from
//! Python costs more than a whole call. A tensor's dispatch keys do tell. `_torch.py` finds where
//! they are kept, and judges each new set of keys once.

use super::lent::{MAX_DIMENSIONS, Pool};
use crate::any::Any;
use crate::hooks;
use crate::interpreter::{self, Result};
use once_cell::race::OnceBox;
use pyo3::prelude::*;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use tenon_sys::*;

/// `_torch.Offsets`, in bytes: the first in the Python object, the others in its `TensorImpl`.
#[derive(FromPyObject)]
struct Offsets {
    implementation: usize,
    keys: usize,
    storage_offset: usize,
}

static OFFSETS: OnceBox<Option<Offsets>> = OnceBox::new();
/// Sets of keys that plain tensors have. No tensor has the set of all keys. Relaxed: an entry is
/// the whole answer, and one that is missed or overwritten is judged again.
static PLAIN: [AtomicU64; 16] = [const { AtomicU64::new(u64::MAX) }; 16];
static NEXT_PLAIN: AtomicUsize = AtomicUsize::new(0);

#[cold]
fn judge(tensor: &Bound<'_, PyAny>, keys: u64) -> Result<bool> {
    let is_plain = hooks::ask(tensor.py(), "torch_keys_are_plain", (tensor,))?;
    if is_plain {
        PLAIN[NEXT_PLAIN.fetch_add(1, Relaxed) % PLAIN.len()].store(keys, Relaxed);
    }
    Ok(is_plain)
}

/// # Safety
/// `object` is a `torch.Tensor`, and `table` is its class's.
#[inline]
pub unsafe fn read(
    object: &Bound<'_, PyAny>,
    table: &DLPackExchangeAPI,
    pool: &Pool,
) -> Result<Option<Any>> {
    let py = object.py();
    let offsets = OFFSETS.get_or_try_init(|| hooks::ask(py, "torch_offsets", ()).map(Box::new))?;
    let (Some(offsets), Some(describe)) = (offsets, table.dltensor_from_py_object_no_sync) else {
        return Ok(None);
    };
    // SAFETY: by the caller's promise, and the offsets were found in such objects. The description
    // is valid until Python code next runs, and the Python object keeps the memory.
    unsafe {
        let inner = *object.as_ptr().byte_add(offsets.implementation).cast::<*const u64>();
        if inner.is_null() {
            return Ok(None);
        }
        let (keys, skipped) =
            (*inner.byte_add(offsets.keys), *inner.byte_add(offsets.storage_offset));
        if !PLAIN.iter().any(|plain| plain.load(Relaxed) == keys) && !judge(object, keys)? {
            return Ok(None);
        }
        let mut tensor = MaybeUninit::uninit();
        if describe(object.as_ptr().cast(), tensor.as_mut_ptr()) != 0 {
            interpreter::clear_exception(py);
            return Ok(None);
        }
        let tensor: DLTensor = tensor.assume_init();
        // A view of a storage that was resized to nothing has a small address, and not NULL.
        let size = (u64::from(tensor.dtype.bits) * u64::from(tensor.dtype.lanes)).div_ceil(8);
        let has_storage = tensor.data as u64 + tensor.byte_offset > skipped.wrapping_mul(size);
        let ndim = tensor.ndim as usize;
        if !has_storage || ndim > MAX_DIMENSIONS || (ndim > 0 && tensor.strides.is_null()) {
            return Ok(None);
        }
        Ok(Some(pool.lend(object, tensor, |at| (*tensor.shape.add(at), *tensor.strides.add(at)))))
    }
}
