//! Checks a caller's description of a tensor, and answers questions about it.

use crate::abi::{self, DLDataType, DLDevice, DLTensor, device_type};
use crate::error::{Error, Result};
use std::ffi::c_void;
use std::hint::cold_path;
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::{NonNull, null_mut};

/// Far above NumPy's 64, and low enough that a wild `ndim` is refused before its shape is read.
pub(crate) const MAX_DIMENSIONS: i32 = 1024;

/// A `DLTensor` whose shape is readable and sane. Its data is not looked at.
#[derive(Clone, Copy)]
pub(crate) struct Layout<'a>(LayoutFields<'a>);

/// What a `Layout` dereferences to, so that its fields can be read but cannot be made to disagree.
#[derive(Clone, Copy)]
pub(crate) struct LayoutFields<'a> {
    pub(crate) raw: &'a DLTensor,
    pub(crate) shape: &'a [i64],
    /// `None` means compact and row-major.
    pub(crate) strides: Option<&'a [i64]>,
    pub(crate) elements: i64,
}

impl<'a> Deref for Layout<'a> {
    type Target = LayoutFields<'a>;

    #[inline(always)]
    fn deref(&self) -> &LayoutFields<'a> {
        &self.0
    }
}

#[cold]
fn invalid(why: std::fmt::Arguments<'_>) -> Error {
    Error::value(format!("invalid tensor: {why}"))
}

/// Whether `data` is known to be a byte address on this device, and not some API's handle.
#[inline]
fn is_addressable(device: DLDevice) -> bool {
    use device_type::*;
    matches!(device.device_type, CPU | CUDA | CUDA_HOST | CUDA_MANAGED | ROCM | ROCM_HOST)
}

/// `None` if an extent is negative, or if the product of those that are not 0 overflows. Zeros are
/// left out so that an empty tensor's compact strides cannot overflow either.
#[inline]
fn count_elements(shape: &[i64]) -> Option<i64> {
    let mut product = 1i64;
    let mut is_empty = false;
    for &extent in shape {
        match product.checked_mul(extent)? {
            more @ 1.. => product = more,
            0 => {
                cold_path();
                is_empty = true;
            }
            _ => return None,
        }
    }
    Some(if is_empty { 0 } else { product })
}

/// A `DLTensor` whose shape and strides are borrowed, from which a `Layout` can be had safely.
pub(crate) struct Description<'a>(DLTensor, PhantomData<&'a [i64]>);

impl<'a> Description<'a> {
    /// A compact tensor whose `data` is NULL.
    pub(crate) fn new(device: DLDevice, dtype: DLDataType, shape: &'a [i64]) -> Self {
        let ndim = i32::try_from(shape.len()).unwrap_or(i32::MAX);
        let data = null_mut();
        let shape = shape.as_ptr().cast_mut();
        let strides = null_mut();
        Self(DLTensor { data, device, ndim, dtype, shape, strides, byte_offset: 0 }, PhantomData)
    }

    /// The same tensor on another device.
    pub(crate) fn on(self, device: DLDevice) -> Self {
        Self(DLTensor { device, ..self.0 }, PhantomData)
    }

    /// The same tensor at another address.
    pub(crate) fn at(self, data: *mut c_void, byte_offset: u64) -> Self {
        Self(DLTensor { data, byte_offset, ..self.0 }, PhantomData)
    }

    /// # Panics
    /// If there are not as many strides as dimensions.
    pub(crate) fn with_strides(self, strides: Option<&'a [i64]>) -> Self {
        assert!(strides.is_none_or(|strides| strides.len() == self.0.ndim as usize));
        let strides = strides.map_or(null_mut(), |strides| strides.as_ptr().cast_mut());
        Self(DLTensor { strides, ..self.0 }, PhantomData)
    }

    #[inline]
    pub(crate) fn layout(&self) -> Result<Layout<'_>> {
        // SAFETY: both arrays are borrowed slices of at least `ndim` values.
        unsafe { Layout::new(&self.0) }
    }
}

impl<'a> Layout<'a> {
    /// # Safety
    /// `shape` and `strides` are NULL or have `ndim` readable values for `'a`.
    #[inline]
    pub(crate) unsafe fn new(raw: &'a DLTensor) -> Result<Self> {
        let ndim = raw.ndim;
        if !(0..=MAX_DIMENSIONS).contains(&ndim) {
            return Err(invalid(format_args!(
                "ndim is {}, outside 0 to {MAX_DIMENSIONS}",
                raw.ndim
            )));
        }
        let read = |values: *mut i64| {
            let values = NonNull::new(values)?;
            // SAFETY: the array has `ndim` values that last for `'a`, as this function requires.
            Some(unsafe { std::slice::from_raw_parts(values.as_ptr(), ndim as usize) })
        };
        let shape = match read(raw.shape) {
            Some(shape) => shape,
            None if ndim == 0 => &[],
            None => return Err(invalid(format_args!("its shape is NULL, with ndim {}", raw.ndim))),
        };
        let Some(elements) = count_elements(shape) else { return Err(Self::bad_shape(shape)) };
        Ok(Self(LayoutFields { raw, shape, strides: read(raw.strides), elements }))
    }

    /// A copy of the description, from which to make a changed one.
    #[inline]
    pub(crate) fn description(&self) -> Description<'a> {
        Description(*self.raw, PhantomData)
    }

    #[cold]
    fn bad_shape(shape: &[i64]) -> Error {
        if shape.iter().any(|&extent| extent < 0) {
            return invalid(format_args!("its shape {shape:?} has a negative extent"));
        }
        invalid(format_args!("the product of its shape {shape:?} overflows 64 bits"))
    }

    /// Refuses NULL data where there are elements and `data` is an address.
    #[inline]
    pub(crate) fn require_data(&self) -> Result<()> {
        if self.raw.data.is_null() && self.elements > 0 && is_addressable(self.raw.device) {
            // A copy, so that the message does not force the whole layout into memory.
            let shape = self.shape;
            return Err(invalid(format_args!("its data is NULL, with shape {shape:?}")));
        }
        Ok(())
    }

    /// Whether it is compact and row-major. The strides that are never used do not count.
    #[inline]
    pub(crate) fn is_contiguous(&self) -> bool {
        self.strides.is_none_or(|strides| abi::strides::are_contiguous(self.shape, strides))
    }

    /// The address of the first element: `data` plus `byte_offset`.
    #[inline]
    pub(crate) fn first_address(&self) -> u64 {
        (self.raw.data as u64).wrapping_add(self.raw.byte_offset)
    }

    /// Whether the first element is at a multiple of `alignment`, which is not 0.
    #[inline]
    pub(super) fn is_aligned(&self, alignment: u64) -> bool {
        let has_address = is_addressable(self.raw.device);
        let first = if has_address { self.first_address() } else { self.raw.byte_offset };
        // Alignments are powers of two in practice, and those need no division.
        if (first | alignment) & (alignment - 1) == 0 {
            return true;
        }
        cold_path();
        self.elements == 0 || first.is_multiple_of(alignment)
    }

    /// Narrow elements are packed, but for `uint1`, the old spelling of bool, which takes a byte.
    #[inline]
    pub(crate) fn element_bits(&self) -> usize {
        let dtype = self.raw.dtype;
        let is_old_bool = (dtype.code, dtype.bits, dtype.lanes) == (1, 1, 1);
        if is_old_bool { 8 } else { usize::from(dtype.bits) * usize::from(dtype.lanes) }
    }

    /// `None` if an element does not end on a byte.
    pub(crate) fn element_bytes(&self) -> Option<usize> {
        self.element_bits().is_multiple_of(8).then(|| self.element_bits() / 8)
    }

    /// The bytes that a compact tensor of this shape and dtype takes.
    pub(crate) fn compact_bytes(&self) -> Result<usize> {
        let bits = self.elements as u128 * self.element_bits() as u128;
        match isize::try_from(bits.div_ceil(8)) {
            Ok(bytes) => Ok(bytes as usize),
            Err(_) => Err(Error::no_memory(format_args!("a tensor of shape {:?}", self.shape))),
        }
    }
}
