//! The key under which an operator keeps its plan for a call.
#![forbid(unsafe_code)]

use crate::any::TensorRef;
use crate::arguments::{Converter, Purpose};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};
use smallvec::SmallVec;
use tenon_sys::DLTensor;

type Key = SmallVec<[[u8; 8]; 64]>;

#[inline]
fn push(key: &mut Key, word: i64) {
    key.push(word.to_ne_bytes());
}

fn push_tensor(key: &mut Key, tensor: TensorRef<'_>, alignment: u64) {
    let DLTensor { device, dtype, ndim, .. } = *tensor;
    let aligned_bits = (tensor.address() | alignment).trailing_zeros() as u8;
    let has_strides = tensor.strides().is_some();
    key.push([dtype.code, dtype.bits, aligned_bits, has_strides.into(), 0, 0, 0, 0]);
    push(key, i64::from(device.device_type) << 32 | i64::from(device.device_id));
    push(key, i64::from(ndim) << 32 | i64::from(dtype.lanes));
    for &extent in tensor.shape() {
        push(key, extent);
    }
    for &stride in tensor.strides().unwrap_or_default() {
        push(key, stride);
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
    Converter::with(args.py(), Purpose::Runtime, None, |converter| {
        for (position, arg) in args.as_slice().iter().enumerate() {
            let value = converter.argument(arg, position as isize)?;
            let is_size = sizes.unbounded_shr(position as u32) & 1 != 0;
            push(&mut key, value.type_index().into());
            if let Some(tensor) = value.as_any_tensor() {
                push_tensor(&mut key, tensor, alignment);
            } else if is_size {
                push(&mut key, value.bits());
            }
        }
        Ok(PyBytes::new(args.py(), key.as_flattened()))
    })
}
