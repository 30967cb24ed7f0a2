//! The ABI's value, owned and borrowed.

use crate::error::new_value;
use crate::interpreter::Result;
use crate::optional::{
    TVMFFIBigIntFromByteArray, TVMFFIBigIntGetContentByteArray, TenonTensorGetFlags,
};
use pyo3::Python;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, Range};
use std::ptr::null_mut;
use tenon_sys::*;

/// A value that someone else keeps alive.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct View<'a>(TVMFFIAny, PhantomData<&'a Any>);

/// A value that owns its object, if it has one.
#[repr(transparent)]
pub struct Any(TVMFFIAny);

// SAFETY: the ABI's counts are atomic, and any thread may release an object.
unsafe impl Send for Any {}
// SAFETY: nothing changes an `Any` through a shared reference.
unsafe impl Sync for Any {}

impl<'a> View<'a> {
    pub const NONE: Self = Self::plain(index::NONE, 0);

    #[inline]
    const fn plain(type_index: i32, v_int64: i64) -> Self {
        let length = TVMFFIAnyLength { zero_padding: 0 };
        let payload = TVMFFIAnyPayload { v_int64 };
        Self(TVMFFIAny { type_index, length, payload }, PhantomData)
    }

    #[inline]
    pub fn int(value: i64) -> Self {
        Self::plain(index::INT, value)
    }

    #[inline]
    pub fn bool(value: bool) -> Self {
        Self::plain(index::BOOL, value.into())
    }

    #[inline]
    pub fn float(value: f64) -> Self {
        Self::plain(index::FLOAT, value.to_bits() as i64)
    }

    pub fn pointer(address: usize) -> Self {
        Self::plain(index::OPAQUE_PTR, address as i64)
    }

    pub fn device(device: DLDevice) -> Self {
        let mut view = Self::plain(index::DEVICE, 0);
        view.0.payload.v_device = device;
        view
    }

    pub fn dtype(dtype: DLDataType) -> Self {
        let mut view = Self::plain(index::DTYPE, 0);
        view.0.payload.v_dtype = dtype;
        view
    }

    /// # Safety
    /// `object` lives for `'a`.
    #[inline]
    pub unsafe fn object(object: TVMFFIObjectHandle) -> Self {
        // SAFETY: `object` is alive, as this function requires.
        let type_index = unsafe { (*object.cast::<TVMFFIObject>()).type_index };
        Self::plain(type_index, object as i64)
    }

    #[inline]
    pub fn type_index(self) -> i32 {
        self.0.type_index
    }

    /// The payload, whatever it means.
    #[inline]
    pub fn bits(self) -> i64 {
        // SAFETY: the ABI has all eight bytes written.
        unsafe { self.0.payload.v_int64 }
    }

    /// NULL if this is no object, which every C function refuses.
    #[inline]
    pub fn handle(self) -> TVMFFIObjectHandle {
        if self.type_index() >= index::OBJECT { self.bits() as *mut c_void } else { null_mut() }
    }

    /// The object's body, if it has that type.
    ///
    /// # Safety
    /// Objects of that index have a `T` after their header.
    #[inline]
    unsafe fn cell<T>(self, type_index: i32) -> Option<&'a T> {
        if self.type_index() != type_index {
            return None;
        }
        let header = self.bits() as *const TVMFFIObject;
        // SAFETY: objects of this index have a `T` after their header, as this function requires.
        Some(unsafe { &*header.add(1).cast() })
    }

    #[inline]
    pub fn as_tensor(self) -> Option<TensorRef<'a>> {
        // SAFETY: a tensor object's body is a `DLTensor`.
        unsafe { self.cell(index::TENSOR) }.map(TensorRef)
    }

    /// A tensor object, or a bare `DLTensor` that is lent for a call.
    pub fn as_any_tensor(self) -> Option<TensorRef<'a>> {
        if self.type_index() != index::DLTENSOR_PTR {
            return self.as_tensor();
        }
        // SAFETY: a value of that index points at a `DLTensor` for as long as it may be used.
        unsafe { (self.bits() as *const DLTensor).as_ref() }.map(TensorRef)
    }

    /// Whether this is a tensor whose memory must not be written.
    pub fn is_read_only(self) -> bool {
        let mut flags = 0;
        if self.as_tensor().is_some() {
            // SAFETY: the handle is a tensor's, for which this cannot fail.
            unsafe { TenonTensorGetFlags(self.handle(), &mut flags) };
        }
        flags & DLPACK_FLAG_BITMASK_READ_ONLY != 0
    }

    pub fn as_error(self) -> Option<&'a TVMFFIErrorCell> {
        // SAFETY: an error object's body is this cell.
        unsafe { self.cell(index::ERROR) }
    }

    pub fn as_opaque(self) -> Option<&'a TVMFFIOpaqueObjectCell> {
        // SAFETY: an opaque object's body is this cell.
        unsafe { self.cell(index::OPAQUE_PY_OBJECT) }
    }

    pub fn as_device(self) -> Option<DLDevice> {
        // SAFETY: all eight bytes are written, and any will do for a device.
        (self.type_index() == index::DEVICE).then_some(unsafe { self.0.payload.v_device })
    }

    pub fn as_dtype(self) -> Option<DLDataType> {
        // SAFETY: all eight bytes are written, and any will do for a dtype.
        (self.type_index() == index::DTYPE).then_some(unsafe { self.0.payload.v_dtype })
    }

    #[inline]
    pub fn as_ptr(&self) -> *const TVMFFIAny {
        &self.0
    }
}

impl Any {
    pub const NONE: Self = Self(View::NONE.0);

    /// # Safety
    /// `object` is a reference that the caller gives up.
    #[inline]
    pub unsafe fn from_object(object: TVMFFIObjectHandle) -> Self {
        // SAFETY: the caller gives up this reference, so the object is alive.
        Self(unsafe { View::object(object) }.0)
    }

    pub fn string(py: Python<'_>, text: &str) -> Result<Self> {
        let text = byte_array(text.as_bytes());
        // SAFETY: the function copies the text, and writes an owned value.
        unsafe { new_value(py, |out| TVMFFIStringFromByteArray(&text, out)) }
    }

    pub fn bytes(py: Python<'_>, bytes: &[u8]) -> Result<Self> {
        // SAFETY: the function copies the bytes, and writes an owned value.
        unsafe { new_value(py, |out| TVMFFIBytesFromByteArray(&byte_array(bytes), out)) }
    }

    /// From little-endian words of two's complement.
    pub fn big_int(py: Python<'_>, words: &[u8]) -> Result<Self> {
        // SAFETY: the function copies the words, and writes an owned value.
        unsafe { new_value(py, |out| TVMFFIBigIntFromByteArray(&byte_array(words), out)) }
    }

    /// As `retain`, for a C caller's argument: a raw string is copied too.
    pub fn from_argument(py: Python<'_>, view: View<'_>) -> Result<Self> {
        // SAFETY: a view's value is alive, and the function writes an owned one.
        unsafe { new_value(py, |out| TVMFFIAnyViewToOwnedAny(view.as_ptr(), out)) }
    }

    /// Another reference to an object, or a copy of a value that points at nothing.
    #[inline]
    pub fn retain(view: View<'_>) -> Self {
        if !view.handle().is_null() {
            // SAFETY: a view's object is alive.
            unsafe { TVMFFIObjectIncRef(view.handle()) };
        }
        Self(view.0)
    }

    #[inline]
    pub fn view(&self) -> View<'_> {
        View(self.0, PhantomData)
    }

    /// The caller takes over the reference, which is what keeps the view valid.
    #[inline]
    pub fn leak(self) -> View<'static> {
        View(ManuallyDrop::new(self).0, PhantomData)
    }

    /// For a C function to fill.
    #[inline]
    pub fn as_mut_ptr(&mut self) -> *mut TVMFFIAny {
        &mut self.0
    }

    /// The content of a string, of bytes or of a big integer, and otherwise nothing.
    pub fn content(&self) -> &[u8] {
        // SAFETY: each index names the layout that is read, and `self` keeps the bytes.
        unsafe {
            match self.0.type_index {
                index::SMALL_STR | index::SMALL_BYTES => {
                    let start = self.0.payload.v_bytes.as_ptr().cast();
                    std::slice::from_raw_parts(start, self.0.length.small_str_len as usize)
                }
                index::BIG_INT => bytes_of(TVMFFIBigIntGetContentByteArray(&self.0)),
                kind @ (index::STR | index::BYTES) => {
                    self.view().cell(kind).map_or(&[], |cell| bytes_of(*cell))
                }
                _ => &[],
            }
        }
    }
}

impl Drop for Any {
    #[inline]
    fn drop(&mut self) {
        if self.0.type_index >= index::OBJECT {
            // SAFETY: gives up the one reference that `self` holds.
            unsafe { TVMFFIObjectDecRef(self.view().handle()) };
        }
    }
}

/// The description of a live tensor.
#[derive(Clone, Copy)]
pub struct TensorRef<'a>(&'a DLTensor);

impl Deref for TensorRef<'_> {
    type Target = DLTensor;

    #[inline]
    fn deref(&self) -> &DLTensor {
        self.0
    }
}

impl<'a> TensorRef<'a> {
    /// The address of its first element.
    #[inline]
    pub fn address(self) -> u64 {
        (self.data as u64).wrapping_add(self.byte_offset)
    }

    pub fn element_bits(self) -> u32 {
        u32::from(self.dtype.bits) * u32::from(self.dtype.lanes)
    }

    #[inline]
    pub fn shape(self) -> &'a [i64] {
        // SAFETY: a live tensor has `ndim` extents.
        unsafe { slice_of(self.0.shape, self.ndim as usize) }
    }

    /// In elements. `None` is compact.
    #[inline]
    pub fn strides(self) -> Option<&'a [i64]> {
        if self.0.strides.is_null() {
            return None;
        }
        // SAFETY: a live tensor that has strides has `ndim` of them.
        Some(unsafe { slice_of(self.0.strides, self.ndim as usize) })
    }

    /// The addresses from its lowest element to the end of its highest.
    pub fn byte_range(self) -> Range<u64> {
        let address = self.address();
        if self.shape().contains(&0) {
            return address..address;
        }
        // In elements, from the first.
        let mut before = 0u64;
        let mut after = 1u64;
        match self.strides() {
            None => after = self.shape().iter().fold(1, |all, &it| all.saturating_mul(it as u64)),
            Some(strides) => {
                for (&extent, &stride) in self.shape().iter().zip(strides) {
                    let reach = (extent as u64 - 1).saturating_mul(stride.unsigned_abs());
                    let side = if stride < 0 { &mut before } else { &mut after };
                    *side = side.saturating_add(reach);
                }
            }
        }
        let bytes = |elements: u64| elements.saturating_mul(self.element_bits().into()).div_ceil(8);
        address.saturating_sub(bytes(before))..address.saturating_add(bytes(after))
    }
}

/// As `slice::from_raw_parts`, but `start` may be NULL if `count` is 0, as in C.
///
/// # Safety
/// `start` points at `count` values, which last for `'a`.
#[inline]
pub unsafe fn slice_of<'a, T>(start: *const T, count: usize) -> &'a [T] {
    if count == 0 {
        return &[];
    }
    // SAFETY: `start` points at `count` values, as this function requires.
    unsafe { std::slice::from_raw_parts(start, count) }
}

/// # Safety
/// The array's bytes last for `'a`.
pub unsafe fn bytes_of<'a>(array: TVMFFIByteArray) -> &'a [u8] {
    // SAFETY: the array has `size` bytes, which last as this function requires.
    unsafe { slice_of(array.data.cast(), array.size) }
}

pub fn byte_array(bytes: &[u8]) -> TVMFFIByteArray {
    TVMFFIByteArray { data: bytes.as_ptr().cast(), size: bytes.len() }
}
