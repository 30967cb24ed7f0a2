//! The key under which an operator keeps its plan for a call.

use crate::arguments::{Arguments, Purpose};
use crate::thread::Thread;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};
use smallvec::SmallVec;
use tenon_sys::DLTensor;

type Key = SmallVec<[[u8; 8]; 64]>;

#[inline]
fn push(key: &mut Key, word: i64) {
    key.push(word.to_ne_bytes());
}

fn push_tensor(key: &mut Key, tensor: &DLTensor, alignment: u64) {
    let DLTensor { device, dtype, ndim, .. } = *tensor;
    let address = (tensor.data as u64).wrapping_add(tensor.byte_offset);
    let aligned_bits = (address | alignment).trailing_zeros() as u8;
    key.push([dtype.code, dtype.bits, aligned_bits, tensor.strides.is_null().into(), 0, 0, 0, 0]);
    push(key, i64::from(device.device_type) << 32 | i64::from(device.device_id));
    push(key, i64::from(ndim) << 32 | i64::from(dtype.lanes));
    for values in [tensor.shape, tensor.strides] {
        if !values.is_null() {
            // SAFETY: a tensor's shape and strides are NULL or have `ndim` values.
            let values = unsafe { std::slice::from_raw_parts(values, ndim as usize) };
            values.iter().for_each(|&value| push(key, value));
        }
    }
}

/// Equal for calls whose arguments have the same types, whose tensors have the same layouts as far
/// as `alignment`, and whose ints are equal at each position that has a bit in `sizes`.
#[pyfunction]
pub fn layout_key<'py>(
    args: &Bound<'py, PyTuple>,
    sizes: u64,
    alignment: u64,
) -> PyResult<Bound<'py, PyBytes>> {
    let mut key = Key::new();
    Thread::with(|thread| {
        let mut arguments = Arguments::new(args.py(), thread, Purpose::Runtime, None);
        for (position, arg) in args.as_slice().iter().enumerate() {
            // SAFETY: the view is not used after this round.
            let converted = unsafe { arguments.convert(arg) };
            let view = converted.map_err(|raised| arguments.blame(position as isize, raised))?;
            push(&mut key, view.type_index().into());
            match view.as_description() {
                Some(tensor) => push_tensor(&mut key, tensor, alignment),
                None if sizes.unbounded_shr(position as u32) & 1 != 0 => {
                    push(&mut key, view.bits())
                }
                None => {}
            }
        }
        Ok(PyBytes::new(args.py(), key.as_flattened()))
    })
}
