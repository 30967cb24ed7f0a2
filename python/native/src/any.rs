//! The ABI's value, owned and borrowed.

use crate::optional::{TVMFFIBigIntGetContentByteArray, TenonTensorGetFlags};
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ptr::null_mut;
use tenon_sys::*;

/// A value that someone else keeps alive.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct View<'a>(TVMFFIAny, std::marker::PhantomData<&'a Any>);

/// A value that owns its object, if it has one.
#[repr(transparent)]
pub struct Any(TVMFFIAny);

// SAFETY: the ABI's counts are atomic, and any thread may release an object.
unsafe impl Send for Any {}
// SAFETY: as above; nothing changes an `Any` through a shared reference.
unsafe impl Sync for Any {}

impl<'a> View<'a> {
    pub const NONE: Self = Self::plain(index::NONE, 0);

    #[inline]
    const fn plain(type_index: i32, v_int64: i64) -> Self {
        let length = TVMFFIAnyLength { zero_padding: 0 };
        let payload = TVMFFIAnyPayload { v_int64 };
        Self(TVMFFIAny { type_index, length, payload }, std::marker::PhantomData)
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
        Self::plain(unsafe { (*object.cast::<TVMFFIObject>()).type_index }, object as i64)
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

    /// # Safety
    /// Objects of that index have a `T` after their header.
    #[inline]
    unsafe fn cell<T>(self, type_index: i32) -> Option<&'a T> {
        let header = self.bits() as *const TVMFFIObject;
        // SAFETY: objects of this index have a `T` after their header, as this function requires.
        (self.type_index() == type_index).then(|| unsafe { &*header.add(1).cast() })
    }

    #[inline]
    pub fn as_tensor(self) -> Option<&'a DLTensor> {
        // SAFETY: the ABI says so.
        unsafe { self.cell(index::TENSOR) }
    }

    /// Also of a bare description, which is valid only during the call that it was passed to.
    pub fn as_description(self) -> Option<&'a DLTensor> {
        // SAFETY: a value of that index points at a `DLTensor` for as long as it may be used.
        let bare = || unsafe { (self.bits() as *const DLTensor).as_ref() };
        if self.type_index() == index::DLTENSOR_PTR { bare() } else { self.as_tensor() }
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
        // SAFETY: the ABI says so.
        unsafe { self.cell(index::ERROR) }
    }

    pub fn as_opaque(self) -> Option<&'a TVMFFIOpaqueObjectCell> {
        // SAFETY: the ABI says so.
        unsafe { self.cell(index::OPAQUE_PY_OBJECT) }
    }

    pub fn as_device(self) -> Option<DLDevice> {
        // SAFETY: all eight bytes are written, and any will do for a device.
        (self.type_index() == index::DEVICE).then_some(unsafe { self.0.payload.v_device })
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
        View(self.0, std::marker::PhantomData)
    }

    /// The caller takes over the reference, which is what keeps the view valid.
    #[inline]
    pub fn leak(self) -> View<'static> {
        View(ManuallyDrop::new(self).0, std::marker::PhantomData)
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

/// # Safety
/// The array's bytes last for `'a`.
pub unsafe fn bytes_of<'a>(array: TVMFFIByteArray) -> &'a [u8] {
    match array.size {
        0 => &[],
        // SAFETY: the bytes last for `'a`, as this function requires.
        size => unsafe { std::slice::from_raw_parts(array.data.cast(), size) },
    }
}

pub fn byte_array(bytes: &[u8]) -> TVMFFIByteArray {
    TVMFFIByteArray { data: bytes.as_ptr().cast(), size: bytes.len() }
}
