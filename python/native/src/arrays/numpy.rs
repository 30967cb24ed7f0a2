//! Reads a NumPy array's fields, which are part of NumPy's C ABI and the same in NumPy 1 and 2.

use super::lent::{MAX_DIMENSIONS, Owner, Pool};
use super::wrapped;
use crate::any::Any;
use crate::hooks;
use crate::interpreter::Result;
use pyo3::ffi::PyObject;
use pyo3::prelude::*;
use std::ffi::{c_int, c_long, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU32, Ordering};
use tenon_sys::DLDataTypeCode::*;
use tenon_sys::*;

/// The start of `PyArrayObject_fields`.
#[repr(C)]
struct Array {
    head: PyObject,
    data: *mut c_void,
    ndim: c_int,
    shape: *const isize,
    strides: *const isize,
    base: *mut PyObject,
    descriptor: *mut Descriptor,
    flags: c_int,
}

/// The start of `PyArray_Descr`.
#[repr(C)]
struct Descriptor {
    head: PyObject,
    scalar_class: *mut PyObject,
    kind: u8,
    letter: u8,
    byte_order: u8,
    flags: u8,
    number: c_int,
}

const WRITEABLE: c_int = 0x400;
const SWAPPED: u8 = if cfg!(target_endian = "little") { b'>' } else { b'<' };
const FIRST_USER_NUMBER: usize = 256;

/// A dtype's code and bits, as the low half of a `DLDataType` has them. 0 is none.
const fn pack(code: DLDataTypeCode, bits: u32) -> u32 {
    code as u32 | bits << 8
}

/// By NumPy's type number.
const BUILT_IN: [u32; 24] = {
    let mut table = [0; 24];
    let integers = [8, 16, 32, c_long::BITS, 64];
    let mut at = 0;
    while at < integers.len() {
        table[1 + 2 * at] = pack(kDLInt, integers[at]);
        table[2 + 2 * at] = pack(kDLUInt, integers[at]);
        at += 1;
    }
    table[0] = pack(kDLBool, 8);
    (table[23], table[11], table[12]) =
        (pack(kDLFloat, 16), pack(kDLFloat, 32), pack(kDLFloat, 64));
    (table[14], table[15]) = (pack(kDLComplex, 64), pack(kDLComplex, 128));
    table
};

/// The dtypes that packages such as ml_dtypes have registered, learnt as they are met. Relaxed:
/// an entry is the whole answer, and a thread that misses it learns it again.
static REGISTERED: [AtomicU32; 64] = [const { AtomicU32::new(0) }; 64];

#[cold]
fn learn(array: &Bound<'_, PyAny>, slot: &AtomicU32) -> Result<u32> {
    let packed = hooks::numpy_dtype(array.py(), array)? & 0xffff;
    slot.store(packed, Ordering::Relaxed);
    Ok(packed)
}

#[inline]
fn dtype_of(array: &Bound<'_, PyAny>, number: usize) -> Result<Option<DLDataType>> {
    let packed = if let Some(&packed) = BUILT_IN.get(number) {
        packed
    } else if let Some(slot) = REGISTERED.get(number.wrapping_sub(FIRST_USER_NUMBER)) {
        match slot.load(Ordering::Relaxed) {
            0 => learn(array, slot)?,
            known => known,
        }
    } else {
        0
    };
    let dtype = DLDataType { code: packed as u8, bits: (packed >> 8) as u8, lanes: 1 };
    Ok((dtype.bits >= 8 && dtype.bits.is_power_of_two()).then_some(dtype))
}

/// # Safety
/// `object` is a `numpy.ndarray` of NumPy 1 or 2.
#[inline]
pub unsafe fn read(object: &Bound<'_, PyAny>, pool: &Pool) -> Result<Option<Any>> {
    // SAFETY: by the caller's promise. The array keeps its memory, and has `ndim` extents and
    // strides. No Python code runs once they are being read.
    unsafe {
        let array = object.as_ptr().cast::<Array>();
        let Descriptor { byte_order, number, .. } = *(*array).descriptor;
        let Some(dtype) = dtype_of(object, number as usize)? else { return Ok(None) };
        let Array { data, ndim, shape, strides, flags, .. } = *array;
        if byte_order == SWAPPED || ndim as usize > MAX_DIMENSIONS || data.is_null() {
            return Ok(None);
        }
        let shift = dtype.bits.trailing_zeros() - 3;
        if (0..ndim as usize).any(|at| (*strides.add(at)).trailing_zeros() < shift) {
            return Ok(None);
        }
        let device = DLDevice { device_type: device_type::CPU, device_id: 0 };
        let no_shape = null_mut();
        let byte_offset = 0;
        let tensor =
            DLTensor { data, device, ndim, dtype, shape: no_shape, strides: no_shape, byte_offset };
        let axis = |at| (*shape.add(at) as i64, (*strides.add(at) >> shift) as i64);
        let lent = pool.lend(object, Owner::KeepsMemory, tensor, axis);
        let is_writable = flags & WRITEABLE != 0;
        Ok(Some(if is_writable { lent } else { wrapped::read_only(object.py(), lent)? }))
    }
}
