//! Counted tensors, which own their memory.

use super::{Layout, TensorView, Uses};
use crate::convert::object_conversions;
use crate::error::drop_quietly;
use crate::handle::{SharedHandle, create};
use crate::runtime::output;
use crate::sys::{DLManagedTensorVersioned, DLPackVersion, DLTensor, TVMFFIObjectHandle, index};
use crate::value::raw_pointer;
use crate::{DataType, Device, Element, Error, Result, Stream};
use std::any::Any;
use std::ffi::c_void;
use std::fmt;
use std::ptr::null_mut;
use std::sync::Arc;

/// A tensor on any device. Its clones, and any kernel or stream that keeps it, share its memory,
/// which lives until the last of them lets go.
///
/// Any of those may write to it, so safe code copies elements in and out, and never borrows them.
/// Copies and fills of one piece of host memory take turns, from whichever thread, clone or view.
///
/// ```
/// use tenon::Tensor;
///
/// let x = Tensor::from_vec(vec![1.0f32, 2.0, 3.0, 4.0], &[2, 2])?;
/// let same = x.clone();
/// x.copy_from_slice(&[5.0f32, 6.0, 7.0, 8.0])?;
/// assert_eq!(same.to_vec::<f32>()?, [5.0, 6.0, 7.0, 8.0]);
/// # Ok::<(), tenon::Error>(())
/// ```
///
/// Borrowing them is unsafe:
///
/// ```compile_fail,E0133
/// let x = tenon::Tensor::from_vec(vec![1u8], &[1]).unwrap();
/// let elements = x.view().as_slice::<u8>();
/// ```
#[derive(Clone)]
pub struct Tensor {
    handle: SharedHandle,
    /// The `Vec` that `from_vec` was given, which the object shares.
    source: Option<Arc<dyn Any + Send + Sync>>,
}

object_conversions!(Tensor, "ffi.Tensor", index::TENSOR,
    wrap: |handle| Self::from_handle(SharedHandle::checked(handle)), handle: handle);

/// What the runtime imports: DLPack's struct, and what that points at.
#[repr(C)]
struct Export<O> {
    managed: DLManagedTensorVersioned,
    _layout: Box<Layout>,
    _owner: O,
}

/// # Safety
/// `managed` is a `Box<Export<O>>`, which is not used again.
unsafe extern "C" fn delete_export<O>(managed: *mut DLManagedTensorVersioned) {
    // SAFETY: this is the start of the box that `from_raw_parts` gave up.
    drop_quietly(unsafe { Box::from_raw(managed.cast::<Export<O>>()) });
}

impl Tensor {
    /// # Panics
    /// If the object is of another type.
    #[inline]
    pub(crate) fn from_handle(handle: SharedHandle) -> Self {
        assert_eq!(handle.type_index(), index::TENSOR);
        Self { handle, source: None }
    }

    #[inline]
    pub(crate) fn raw_handle(&self) -> TVMFFIObjectHandle {
        self.handle.raw()
    }

    /// A tensor on the CPU over a `Vec`, with no copy. It is aligned only as a `Vec` is; for a
    /// kernel that needs 64 bytes, as Apache TVM's do, copy into one from [`zeros`](Self::zeros).
    pub fn from_vec<T: Element>(mut elements: Vec<T>, shape: &[usize]) -> Result<Self> {
        Layout::holding(shape, elements.len())?;
        let data = elements.as_mut_ptr().cast();
        let source = Arc::new(elements);
        // SAFETY: the owner keeps that many elements, and nothing borrows them while it lives.
        let tensor = unsafe {
            Self::from_raw_parts(data, shape, T::DATA_TYPE, Device::CPU, Arc::clone(&source))
        }?;
        Ok(Self { source: Some(source), ..tensor })
    }

    /// Allocates a contiguous tensor whose bytes are all zero, aligned to 64 bytes or better. On a
    /// GPU this waits for the memory to be cleared, so in a capture use [`Stream::zeros`].
    pub fn zeros(shape: &[usize], dtype: DataType, device: Device) -> Result<Self> {
        let stream = Stream::new(if device.is_host_memory() { Device::CPU } else { device })?;
        // SAFETY: it is cleared before anyone else has it.
        let tensor = unsafe { Self::empty(shape, dtype, device) }?;
        stream.clear(&tensor)?;
        stream.synchronize()?;
        Ok(tensor)
    }

    /// As [`zeros`](Self::zeros), but its elements are uninitialised.
    ///
    /// # Safety
    /// In host memory, no element is read before it has been written.
    pub unsafe fn empty(shape: &[usize], dtype: DataType, device: Device) -> Result<Self> {
        let layout = Layout::new(shape)?;
        // SAFETY: the prototype is readable.
        unsafe { create!(TenonTensorEmpty(&layout.describe(null_mut(), dtype, device))) }
            .map(Self::from_handle)
    }

    /// As [`empty`](Self::empty), in host memory that `device` reaches directly. Copies of it do
    /// not block, and can be captured.
    ///
    /// # Safety
    /// No element is read before it has been written.
    pub unsafe fn empty_pinned(shape: &[usize], dtype: DataType, device: Device) -> Result<Self> {
        let layout = Layout::new(shape)?;
        // SAFETY: the prototype is readable.
        unsafe { create!(TenonTensorEmptyPinned(&layout.describe(null_mut(), dtype, device))) }
            .map(Self::from_handle)
    }

    /// A contiguous tensor over memory on any device, with no copy. `owner` is dropped after the
    /// tensor's last user, on that user's thread, or at once if this fails.
    ///
    /// # Safety
    /// `data` is that much memory on `device`, for anyone to read and write while `owner` lives.
    pub unsafe fn from_raw_parts<O: Send + 'static>(
        data: *mut c_void,
        shape: &[usize],
        dtype: DataType,
        device: Device,
        owner: O,
    ) -> Result<Self> {
        let layout = Box::new(Layout::new(shape)?);
        let managed = DLManagedTensorVersioned {
            version: DLPackVersion { major: 1, minor: 0 },
            manager_ctx: null_mut(),
            deleter: Some(delete_export::<O>),
            flags: 0,
            dl_tensor: layout.describe(data, dtype, device),
        };
        let export = Box::into_raw(Box::new(Export { managed, _layout: layout, _owner: owner }));
        // SAFETY: the export is valid until it is deleted.
        let imported = unsafe { Self::from_dlpack(export.cast()) };
        if imported.is_err() {
            // SAFETY: after a failure the export is still ours.
            unsafe { delete_export::<O>(export.cast()) };
        }
        imported
    }

    /// Takes over another framework's tensor, with no copy. After a failure it is still the
    /// caller's.
    ///
    /// # Safety
    /// `managed` is valid until its deleter is called, which any thread may do.
    pub unsafe fn from_dlpack(managed: *mut DLManagedTensorVersioned) -> Result<Self> {
        let any_alignment = 0;
        let any_strides = 0;
        // SAFETY: `managed` is valid until its deleter runs, as this function requires.
        unsafe { create!(TVMFFITensorFromDLPackVersioned(managed, any_alignment, any_strides)) }
            .map(Self::from_handle)
    }

    /// Lends it to another framework, which calls the result's deleter once. It waits for no
    /// stream.
    ///
    /// ```
    /// let x = tenon::Tensor::from_vec(vec![7u8], &[])?;
    /// // SAFETY: the export is valid, and is given away once.
    /// let y = unsafe { tenon::Tensor::from_dlpack(x.to_dlpack()?) }?;
    /// assert_eq!(y.view().data_ptr(), x.view().data_ptr());
    /// # Ok::<(), tenon::Error>(())
    /// ```
    pub fn to_dlpack(&self) -> Result<*mut DLManagedTensorVersioned> {
        // SAFETY: the handle is a tensor.
        unsafe { output!(TVMFFITensorToDLPackVersioned(self.raw_handle())) }
    }

    /// Its whole description: strides, address and more.
    #[inline]
    pub fn view(&self) -> TensorView<'_> {
        let value = raw_pointer(index::TENSOR, self.raw_handle());
        // SAFETY: a tensor object's body starts with its valid description, which never changes.
        unsafe { TensorView::from_parts(value, &*self.handle.body()) }
    }

    /// The extent along each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        self.view().shape()
    }

    /// The type of its elements.
    #[inline]
    pub fn dtype(&self) -> DataType {
        self.view().dtype()
    }

    /// Where its memory is.
    #[inline]
    pub fn device(&self) -> Device {
        self.view().device()
    }

    /// The same memory with another shape and element type, which must come to the same number of
    /// bytes. It must be contiguous, and aligned for the new type.
    ///
    /// ```
    /// use tenon::{DataType, Tensor};
    ///
    /// let halves = Tensor::from_vec(vec![0x3c00u16; 6], &[6])?.reinterpret(&[2, 3], DataType::F16)?;
    /// assert_eq!(format!("{halves:?}"), "float16[2, 3] on cpu:0");
    /// # Ok::<(), tenon::Error>(())
    /// ```
    pub fn reinterpret(&self, shape: &[usize], dtype: DataType) -> Result<Self> {
        let layout = Layout::new(shape)?;
        let view = self.view();
        let refuse =
            |why| Err(Error::value(format!("cannot see {view:?} as {dtype}{shape:?}: {why}")));
        let count = layout.element_count();
        let alignment = usize::from(dtype.bits / 8).clamp(1, 8).next_power_of_two();
        if dtype.bytes_for(count) != view.size_in_bytes() {
            return refuse("the sizes differ");
        }
        if !view.is_contiguous() {
            return refuse("it is not contiguous");
        }
        if count > 0 && !view.data_ptr().addr().is_multiple_of(alignment) {
            return refuse("it is not aligned");
        }
        let DLTensor { data, byte_offset, .. } = *view.as_raw();
        let prototype = DLTensor { byte_offset, ..layout.describe(data, dtype, view.device()) };
        // SAFETY: the prototype describes exactly this tensor's memory.
        let handle =
            unsafe { create!(TVMFFITensorCreateUnsafeView(self.raw_handle(), &prototype)) }?;
        Ok(Self::from_handle(handle))
    }

    /// Copies its elements out in row-major order, from any device and any strides. It first waits
    /// for the writes that Tenon's streams have queued.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        Stream::new(Device::CPU)?.download(self)
    }

    /// As [`to_vec`](Self::to_vec), but if nobody else holds a tensor that
    /// [`from_vec`](Self::from_vec) made, gives that `Vec` back with no copy.
    pub fn into_vec<T: Element>(mut self) -> Result<Vec<T>> {
        if !self.handle.is_unique() {
            return self.to_vec();
        }
        let Some(Ok(source)) = self.source.take().map(Arc::downcast) else { return self.to_vec() };
        let uses = Uses::default().read(self.view());
        // The object shares the `Vec`, so it goes first.
        drop(self);
        Ok(uses.locked(|| Arc::unwrap_or_clone(source)))
    }

    /// Overwrites its elements in row-major order, on any device, and returns when that is done. It
    /// first waits for the work that Tenon's streams have queued on them. Another type or number of
    /// elements is an error.
    pub fn copy_from_slice<T: Element>(&self, elements: &[T]) -> Result<()> {
        self.view().require_dtype::<T>()?;
        Layout::holding(self.shape(), elements.len())?;
        let data = elements.as_ptr().cast_mut().cast();
        let stream = Stream::new(Device::CPU)?;
        // SAFETY: a new stream of the CPU is in no capture, so it only reads the source, at once.
        let source =
            unsafe { Self::from_raw_parts(data, self.shape(), T::DATA_TYPE, Device::CPU, ()) }?;
        stream.copy(&source, self)
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(out)
    }
}
