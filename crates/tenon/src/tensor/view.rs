//! Describes anyone's tensor, without lending its elements.

use crate::args::{BorrowKind, without_move};
use crate::callee::borrowed_param;
use crate::runtime::call;
use crate::sys::{DLPACK_FLAG_BITMASK_READ_ONLY, DLTensor, TVMFFIAny, index};
use crate::text::slice;
use crate::{Arg, DataType, Device, Element, Error, Result, ValueView};
use std::ffi::c_void;
use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

/// A tensor of any element type, strides and device, for as long as someone else keeps it. It is
/// the parameter type for a kernel that hands addresses to a GPU.
///
/// ```
/// use tenon::{Function, TensorView};
///
/// let describe = Function::new(|x: TensorView| format!("{x:?}"))?;
/// assert_eq!(describe.call::<String>((&[1i32, 2, 3],))?, "int32[3] on cpu:0");
/// # Ok::<(), tenon::Error>(())
/// ```
///
/// A function cannot keep one:
///
/// ```compile_fail
/// use std::cell::Cell;
/// use tenon::TensorView;
///
/// thread_local!(static KEPT: Cell<Option<TensorView<'static>>> = Cell::new(None));
/// tenon::Function::new(|x: TensorView<'static>| KEPT.set(Some(x)));
/// ```
#[derive(Clone, Copy)]
pub struct TensorView<'a> {
    /// The value that the view was made from, by which it is passed on.
    value: TVMFFIAny,
    raw: &'a DLTensor,
}

impl ValueView {
    #[inline]
    pub(crate) fn is_tensor(&self) -> bool {
        matches!(self.type_index(), index::TENSOR | index::DLTENSOR_PTR)
    }

    /// Whether it converts to a `Tensor` whose elements safe code can write.
    pub(crate) fn is_writable_tensor_object(&self) -> bool {
        self.type_index() == index::TENSOR
            && TensorView::new(self).is_ok_and(|tensor| !tensor.is_read_only())
    }
}

impl<'a> TensorView<'a> {
    /// # Safety
    /// `value` is a tensor that lasts for `'a`, and `raw` is its valid description.
    #[inline]
    pub(super) unsafe fn from_parts(value: TVMFFIAny, raw: &'a DLTensor) -> Self {
        Self { value, raw }
    }

    /// Views a tensor object or a bare `DLTensor*`. Anything else is a `TypeError`.
    #[inline]
    pub fn new(value: &'a ValueView) -> Result<Self> {
        let raw: *const DLTensor = match value.type_index() {
            index::TENSOR => value.body(),
            index::DLTENSOR_PTR => std::ptr::with_exposed_provenance(value.payload() as usize),
            _ => return Err(value.mismatch("a tensor")),
        };
        // SAFETY: the pointer is NULL, or a description that lasts as long as the value.
        if let Some(raw) = unsafe { raw.as_ref() } {
            let view = Self { value: without_move(value), raw };
            if view.is_valid() {
                return Ok(view);
            }
        }
        Err(Error::value("the tensor is NULL, or has a negative or overflowing shape, or no data"))
    }

    #[inline]
    fn is_valid(&self) -> bool {
        if self.raw.ndim < 0 || (self.raw.ndim > 0 && self.raw.shape.is_null()) {
            return false;
        }
        let multiply = |count: i64, &extent: &usize| count.checked_mul(extent.try_into().ok()?);
        let count = self.shape().iter().try_fold(1, multiply);
        count.is_some_and(|count| count == 0 || !self.raw.data.is_null())
    }

    /// The extent along each axis.
    #[inline]
    pub fn shape(&self) -> &'a [usize] {
        // SAFETY: a tensor has that many extents, and the two types have one layout.
        unsafe { slice(self.raw.shape.cast(), self.raw.ndim as usize) }
    }

    /// The step along each axis, in elements, or `None` if its maker left them out as compact.
    #[inline]
    pub fn strides(&self) -> Option<&'a [i64]> {
        // SAFETY: a tensor that has strides has that many.
        let strides = unsafe { slice(self.raw.strides, self.raw.ndim as usize) };
        Some(strides).filter(|strides| strides.len() == self.raw.ndim as usize)
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.shape().iter().fold(1, |count, &extent| count.wrapping_mul(extent))
    }

    /// Whether it has no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes that a contiguous tensor of its shape and type takes.
    #[inline]
    pub fn size_in_bytes(&self) -> usize {
        self.dtype().bytes_for(self.len())
    }

    /// The type of its elements.
    #[inline]
    pub fn dtype(&self) -> DataType {
        self.raw.dtype.into()
    }

    /// Where its memory is.
    #[inline]
    pub fn device(&self) -> Device {
        self.raw.device.into()
    }

    /// The address of its first element, on its device.
    #[inline]
    pub fn data_ptr(&self) -> *mut c_void {
        self.raw.data.wrapping_byte_add(self.raw.byte_offset as usize)
    }

    /// Whether its elements are compact and row-major.
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        let Some(strides) = self.strides() else { return true };
        let mut compact_stride = 1usize;
        for (&extent, &stride) in self.shape().iter().zip(strides).rev() {
            if extent != 1 && stride as usize != compact_stride {
                return self.is_empty();
            }
            compact_stride = compact_stride.wrapping_mul(extent);
        }
        true
    }

    /// Whether it is marked as not to be written. Only Tenon's tensor objects carry that mark.
    #[inline]
    pub fn is_read_only(&self) -> bool {
        // Apache TVM FFI lacks the function, and each call would search for it again. Relaxed: a
        // stale value costs only that search.
        static HAS_FLAGS: AtomicBool = AtomicBool::new(true);
        if self.value.type_index != index::TENSOR || !HAS_FLAGS.load(Ordering::Relaxed) {
            return false;
        }
        let mut flags = 0;
        // SAFETY: the value is a tensor object, which the view's owner keeps.
        let status = unsafe { call!(TenonTensorGetFlags(self.value.payload.v_ptr, &mut flags)) };
        let Ok(status) = status else {
            HAS_FLAGS.store(false, Ordering::Relaxed);
            return false;
        };
        // The runtime refuses every call when memory has run out. Then writing is not allowed.
        Error::check(status).is_err() || flags & DLPACK_FLAG_BITMASK_READ_ONLY != 0
    }

    /// DLPack's description of it.
    #[inline]
    pub fn as_raw(&self) -> &'a DLTensor {
        self.raw
    }

    /// Borrows its elements. It must be contiguous and aligned, in host memory, and of type `T`.
    ///
    /// # Safety
    /// Nothing writes to them while the slice is in use.
    #[inline]
    pub unsafe fn as_slice<T: Element>(&self) -> Result<&'a [T]> {
        // SAFETY: the tensor keeps these elements, and the caller keeps writers away.
        Ok(unsafe { &*self.elements()? })
    }

    /// As [`as_slice`](Self::as_slice), for writing. A read-only tensor is a `ValueError`.
    ///
    /// # Safety
    /// Nothing else uses them while the slice is in use, and they were not lent as a `&[T]`.
    #[inline]
    pub unsafe fn as_mut_slice<T: Element>(&self) -> Result<&'a mut [T]> {
        let elements = self.elements()?;
        if self.is_read_only() {
            return Err(Error::value("the tensor is read-only"));
        }
        // SAFETY: the tensor keeps these elements, and the caller keeps everyone else away.
        Ok(unsafe { &mut *elements })
    }

    #[inline]
    pub(crate) fn require_dtype<T: Element>(&self) -> Result<()> {
        #[cold]
        fn refuse(wanted: DataType, found: DataType) -> Error {
            Error::wrong_type(format!("expected a tensor of {wanted}, not of {found}"))
        }
        if self.dtype() == T::DATA_TYPE { Ok(()) } else { Err(refuse(T::DATA_TYPE, self.dtype())) }
    }

    #[inline]
    fn elements<T: Element>(&self) -> Result<*mut [T]> {
        self.require_dtype::<T>()?;
        let first =
            if self.is_empty() { std::ptr::dangling_mut() } else { self.data_ptr().cast::<T>() };
        if !self.device().is_host_memory() {
            return Err(self.refuse("is not in host memory"));
        }
        if !self.is_contiguous() {
            return Err(self.refuse("is not contiguous"));
        }
        if !first.is_aligned() {
            return Err(self.refuse("is not aligned for its elements"));
        }
        if std::alloc::Layout::array::<T>(self.len()).is_err() {
            return Err(self.refuse("is larger than memory"));
        }
        Ok(std::ptr::slice_from_raw_parts_mut(first, self.len()))
    }

    #[cold]
    fn refuse(&self, why: &str) -> Error {
        Error::value(format!("the tensor ({self:?}) {why}"))
    }

    /// The addresses from its lowest element to the end of its highest, if it has any elements in
    /// host memory.
    pub(crate) fn host_span(&self) -> Option<Range<usize>> {
        if self.is_empty() || !self.device().is_host_memory() {
            return None;
        }
        // How many elements the span has below the one at index zero, and from that one up.
        let mut below = 0usize;
        let mut above = self.len();
        if let Some(strides) = self.strides() {
            above = 1;
            for (&extent, &stride) in self.shape().iter().zip(strides) {
                let side = if stride < 0 { &mut below } else { &mut above };
                let reach = (extent - 1).saturating_mul(stride.unsigned_abs() as usize);
                *side = side.saturating_add(reach);
            }
        }
        let first = self.data_ptr().addr();
        let start = first.saturating_sub(self.dtype().bytes_for(below));
        let end = first.saturating_add(self.dtype().bytes_for(above));
        Some(start..end)
    }
}

impl fmt::Debug for TensorView<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{:?} on {}", self.dtype(), self.shape(), self.device())
    }
}

borrowed_param!([] TensorView<'_>, TensorView<'a>, "DLTensor*", None, |value| TensorView::new(value));

// SAFETY: the view's owner keeps the value.
unsafe impl Arg for TensorView<'_> {
    type Held = Self;
    const BORROW: BorrowKind = BorrowKind::View;

    #[inline]
    fn hold(self) -> Result<Self> {
        Ok(self)
    }

    #[inline]
    fn lend(held: &mut Self) -> TVMFFIAny {
        held.value
    }
}
