//! Reads a NumPy array's fields, which are part of NumPy's C ABI and the same in NumPy 1 and 2.

use super::lent::{Axis, MAX_DIMENSIONS, Owner, Pool};
use super::wrapped;
use crate::any::Any;
use crate::device::HOST;
use crate::hooks;
use crate::interpreter::Result;
use crate::kinds::{Classified, Kind};
use once_cell::race::OnceBox;
use pyo3::ffi::PyObject;
use pyo3::prelude::*;
use std::ffi::{c_int, c_long, c_void};
use std::ptr::null_mut;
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
    type_number: c_int,
}

const WRITEABLE: c_int = 0x400;
const SWAPPED: u8 = if cfg!(target_endian = "little") { b'>' } else { b'<' };
const FIRST_USER_TYPE_NUMBER: usize = 256;

const fn dtype(code: DLDataTypeCode, bits: u32) -> Option<DLDataType> {
    Some(DLDataType { code: code as u8, bits: bits as u8, lanes: 1 })
}

/// NumPy's own dtypes, by their type numbers.
const BUILT_IN: [Option<DLDataType>; 24] = {
    let mut table = [None; _];
    table[0] = dtype(kDLBool, 8);
    table[1] = dtype(kDLInt, 8);
    table[2] = dtype(kDLUInt, 8);
    table[3] = dtype(kDLInt, 16);
    table[4] = dtype(kDLUInt, 16);
    table[5] = dtype(kDLInt, 32);
    table[6] = dtype(kDLUInt, 32);
    table[7] = dtype(kDLInt, c_long::BITS);
    table[8] = dtype(kDLUInt, c_long::BITS);
    table[9] = dtype(kDLInt, 64);
    table[10] = dtype(kDLUInt, 64);
    table[11] = dtype(kDLFloat, 32);
    table[12] = dtype(kDLFloat, 64);
    table[14] = dtype(kDLComplex, 64);
    table[15] = dtype(kDLComplex, 128);
    table[23] = dtype(kDLFloat, 16);
    table
};

/// The dtypes that packages such as ml_dtypes have registered, each looked up when it is first met.
static REGISTERED: [OnceBox<Option<DLDataType>>; 64] = [const { OnceBox::new() }; _];

#[cold]
fn look_up_dtype(array: &Bound<'_, PyAny>) -> Result<Box<Option<DLDataType>>> {
    let found = hooks::numpy_dtype(array.py(), array)?;
    let dtype = found.and_then(|value| value.get().view().as_dtype());
    Ok(Box::new(dtype.filter(|dtype| dtype.bits >= 8 && dtype.bits.is_power_of_two())))
}

/// An array's dtype, if a tensor can have it and its size is a power of two of bytes.
#[inline]
fn dtype_of(array: &Bound<'_, PyAny>, type_number: usize) -> Result<Option<DLDataType>> {
    if let Some(&dtype) = BUILT_IN.get(type_number) {
        return Ok(dtype);
    }
    match REGISTERED.get(type_number.wrapping_sub(FIRST_USER_TYPE_NUMBER)) {
        Some(cached) => cached.get_or_try_init(|| look_up_dtype(array)).copied(),
        None => Ok(None),
    }
}

#[inline]
pub fn read(array: Classified<'_, '_>, pool: &Pool) -> Result<Option<Any>> {
    if array.kind() != Kind::Numpy {
        return Ok(None);
    }
    let object = array.value();
    let fields = object.as_ptr().cast::<Array>();
    // SAFETY: an object of that kind is a `numpy.ndarray` of NumPy 1 or 2.
    let Descriptor { byte_order, type_number, .. } = unsafe { (*fields).descriptor.read() };
    let Some(dtype) = dtype_of(object, type_number as usize)? else { return Ok(None) };
    let element_shift = dtype.bits.trailing_zeros() - 3;

    // SAFETY: the array keeps its memory, and has `ndim` extents and strides. No Python code runs
    // while they are read.
    unsafe {
        let Array { data, ndim, shape, strides, flags, .. } = *fields;
        if byte_order == SWAPPED || ndim as usize > MAX_DIMENSIONS || data.is_null() {
            return Ok(None);
        }
        let splits_elements = |axis| (*strides.add(axis)).trailing_zeros() < element_shift;
        if (0..ndim as usize).any(splits_elements) {
            return Ok(None);
        }
        let tensor = DLTensor {
            data,
            device: HOST,
            ndim,
            dtype,
            shape: null_mut(),
            strides: null_mut(),
            byte_offset: 0,
        };
        let lent = pool.lend(object, Owner::NumpyArray, tensor, |axis| Axis {
            extent: *shape.add(axis) as i64,
            stride: (*strides.add(axis) >> element_shift) as i64,
        });
        if flags & WRITEABLE == 0 {
            return wrapped::read_only(object.py(), lent.view()).map(Some);
        }
        Ok(Some(lent))
    }
}
