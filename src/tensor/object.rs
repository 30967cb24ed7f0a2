//! Tensor objects.

use super::{AxesMut, Layout};
use crate::abi::{
    DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED, DLPACK_FLAG_BITMASK_READ_ONLY, DLTensor,
    device_type, index,
};
use crate::error::{Error, Result};
use crate::object::{Body, Extends, Obj, Object, Owner, Ref, spare, whole};
use crate::value::{AnyView, Value};
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

pub(crate) type TensorObj = Obj<DLTensor>;
pub(crate) type Tensor = Ref<DLTensor>;

// SAFETY: every Tensor has a `DLTensor`.
unsafe impl Body for DLTensor {
    const KEY: &'static str = "ffi.Tensor";

    fn type_index() -> i32 {
        index::TENSOR
    }
}

/// A tensor that Tenon made. Its shape and strides follow it, or belong to a DLPack producer.
#[repr(C)]
struct OwnTensor {
    public: DLTensor,
    is_read_only: bool,
    /// See `TensorObj::last_use`.
    last_use: AtomicU64,
    keeper: Keeper,
}

// A DLPack import makes one for each of a call's arguments, and must not need `malloc`.
const _: () = assert!(size_of::<Obj<OwnTensor>>() <= spare::LARGEST);

// SAFETY: this file makes one only of a valid description, and never changes it once it is shared.
unsafe impl Extends for OwnTensor {
    type Public = DLTensor;
}

/// What keeps a tensor's memory alive.
enum Keeper {
    /// Memory that is someone else's to free, such as a DLPack producer's.
    Owner { _owner: Owner },
    /// Memory from a device's allocator.
    Storage(Arc<dyn Storage>),
    /// A view keeps the tensor that has the memory, and never another view, so that no chain grows.
    Parent(Tensor),
}

/// Memory whose allocator follows its use. A tensor's views share it.
pub(crate) trait Storage: std::any::Any + Send + Sync {
    /// Called when a tensor is lent to a DLPack consumer.
    fn note_export(self: Arc<Self>);
}

/// Where a view's first element is.
pub(super) struct FirstElement {
    pub(super) data: *mut c_void,
    pub(super) byte_offset: u64,
}

impl OwnTensor {
    #[inline(always)]
    fn new(public: DLTensor, flags: u64, keeper: Keeper) -> Self {
        let is_read_only = flags & DLPACK_FLAG_BITMASK_READ_ONLY != 0;
        Self { public, is_read_only, last_use: AtomicU64::new(0), keeper }
    }
}

impl Tensor {
    /// A tensor over `layout`'s memory, with its own copy of the shape and strides. `owner` is
    /// called only once nothing can fail, so that a failure leaves the memory with the caller.
    ///
    /// # Safety
    /// The memory that `layout` describes is valid for as long as anyone uses the tensor, which
    /// usually means that the owner keeps it.
    #[inline]
    pub(crate) unsafe fn wrap(
        layout: Layout<'_>,
        flags: u64,
        owner: impl FnOnce() -> Owner,
    ) -> Result<Self> {
        // SAFETY: the memory outlasts the tensor's use, as this function requires.
        unsafe { Self::with_copied_axes(layout, flags, || Keeper::Owner { _owner: owner() }) }
    }

    /// As `wrap`, for memory from a device's allocator.
    ///
    /// # Safety
    /// The storage keeps the memory that `layout` describes.
    pub(crate) unsafe fn over_storage(
        layout: Layout<'_>,
        flags: u64,
        storage: Arc<dyn Storage>,
    ) -> Result<Self> {
        // SAFETY: the tensor keeps the storage, which keeps the memory.
        unsafe { Self::with_copied_axes(layout, flags, || Keeper::Storage(storage)) }
    }

    /// As `wrap`, but refuses NULL data with elements on every device, even where data is a handle.
    ///
    /// # Safety
    /// As for `wrap`.
    #[inline]
    pub(crate) unsafe fn wrap_pointer(
        layout: Layout<'_>,
        flags: u64,
        owner: impl FnOnce() -> Owner,
    ) -> Result<Self> {
        if layout.raw.data.is_null() && layout.elements > 0 {
            return Err(Error::value("invalid tensor: its data is NULL, but it has elements"));
        }
        // SAFETY: this function requires what `wrap` does.
        unsafe { Self::wrap(layout, flags, owner) }
    }

    /// As `wrap`, but uses the layout's own shape and strides where it has them.
    ///
    /// # Safety
    /// As for `wrap`, and the shape and strides also last as long as the owner does.
    #[inline(always)]
    pub(super) unsafe fn adopt(
        layout: Layout<'_>,
        flags: u64,
        owner: impl FnOnce() -> Owner,
    ) -> Result<Self> {
        if layout.strides.is_none() {
            // Only producers older than DLPack 1.2 leave them out.
            std::hint::cold_path();
            // SAFETY: this function requires what `wrap` does.
            return unsafe { Self::wrap(layout, flags, owner) };
        }
        require_supported(layout, flags)?;
        let keeper = Keeper::Owner { _owner: owner() };
        Ok(OwnTensor::new(*layout.raw, flags, keeper).into_ref())
    }

    /// # Safety
    /// The memory that `layout` describes is valid for as long as anyone uses the tensor.
    unsafe fn with_copied_axes(
        layout: Layout<'_>,
        flags: u64,
        keeper: impl FnOnce() -> Keeper,
    ) -> Result<Self> {
        require_supported(layout, flags)?;
        // SAFETY: both arrays have room for each axis, and the loop fills them.
        unsafe {
            let tensor = Self::with_blank_axes(layout.raw, layout.shape.len(), flags, keeper)?;
            let mut compact_stride = 1;
            for (axis, &extent) in layout.shape.iter().enumerate().rev() {
                let stride = layout.strides.map_or(compact_stride, |strides| strides[axis]);
                tensor.shape.add(axis).write(extent);
                tensor.strides.add(axis).write(stride);
                compact_stride *= extent;
            }
            Ok(tensor)
        }
    }

    /// A tensor that is like `like`, but has `ndim` uninitialised extents and then as many strides.
    /// `keeper` is called only if this succeeds.
    ///
    /// # Safety
    /// The caller makes the description valid before anything reads it, or else drops the tensor.
    #[inline]
    unsafe fn with_blank_axes(
        like: &DLTensor,
        ndim: usize,
        flags: u64,
        keeper: impl FnOnce() -> Keeper,
    ) -> Result<Self> {
        let body = |tail: *mut u8| {
            let shape = tail.cast::<i64>();
            let strides = shape.wrapping_add(ndim);
            OwnTensor::new(DLTensor { ndim: ndim as i32, shape, strides, ..*like }, flags, keeper())
        };
        // SAFETY: `OwnTensor` starts with the `DLTensor`, which the caller makes valid.
        unsafe {
            match Ref::with_tail(index::TENSOR, 2 * ndim * size_of::<i64>(), body) {
                Some(tensor) => Ok(tensor.cast_into()),
                None => Err(Error::no_memory("a tensor object")),
            }
        }
    }
}

/// Refuses what no tensor object can stand for.
#[inline]
fn require_supported(layout: Layout<'_>, flags: u64) -> Result<()> {
    layout.require_data()?;
    if flags & DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED != 0 {
        return Err(Error::runtime("Subbyte type padded tensors are not supported"));
    }
    Ok(())
}

impl TensorObj {
    /// DLPack's flags for this memory. Only Tenon's own tensors remember any.
    #[inline]
    pub(crate) fn flags(&self) -> u64 {
        if self.is_read_only() { DLPACK_FLAG_BITMASK_READ_ONLY } else { 0 }
    }

    /// `None` unless the memory is from a device's allocator.
    #[inline]
    pub(crate) fn storage(&self) -> Option<&Arc<dyn Storage>> {
        match &OwnTensor::of(self)?.keeper {
            Keeper::Storage(storage) => Some(storage),
            Keeper::Owner { .. } | Keeper::Parent(_) => None,
        }
    }

    /// Tells the storage that the tensor is being lent to a DLPack consumer.
    #[inline]
    pub(super) fn note_export(&self) {
        if let Some(storage) = self.storage() {
            Arc::clone(storage).note_export();
        }
    }

    /// A word in which streams record the batch that last used this object, or 0. `None` for a
    /// tensor that someone else made.
    #[inline]
    pub(crate) fn last_use(&self) -> Option<&AtomicU64> {
        OwnTensor::of(self).map(|own| &own.last_use)
    }

    #[inline]
    pub(crate) fn layout(&self) -> Result<Layout<'_>> {
        // SAFETY: a tensor keeps its shape and strides.
        unsafe { Layout::new(self) }
    }

    /// The elements of a compact tensor in host memory. `purpose` is a verb, for the error.
    pub(crate) fn host_bytes(&self, purpose: &str) -> Result<&[u8]> {
        let layout = self.layout()?;
        if self.device.device_type != device_type::CPU {
            return Err(Error::internal(format!("Can only {purpose} CPU tensor contents")));
        }
        if !layout.is_contiguous() {
            return Err(Error::internal(format!("Can only {purpose} contiguous tensor contents")));
        }
        layout.require_data()?;
        let first = self.data.cast::<u8>().wrapping_add(self.byte_offset as usize);
        Ok(match layout.compact_bytes()? {
            0 => &[],
            // SAFETY: a tensor keeps its memory, and a compact one has this much of it.
            size => unsafe { std::slice::from_raw_parts(first, size) },
        })
    }

    #[inline]
    pub(crate) fn is_read_only(&self) -> bool {
        OwnTensor::of(self).is_some_and(|own| own.is_read_only)
    }

    /// Another description of this tensor's memory, which keeps it alive.
    ///
    /// # Safety
    /// `layout` describes memory that this tensor keeps.
    #[inline]
    pub(crate) unsafe fn view(&self, layout: Layout<'_>) -> Result<Tensor> {
        // SAFETY: the view keeps what keeps this tensor's memory, which `layout` describes.
        unsafe { Tensor::with_copied_axes(layout, self.flags(), || self.keeper_for_view()) }
    }

    /// As `view`, with no copy of the axes: `arrange` writes the view's `ndim` axes in place.
    ///
    /// # Safety
    /// If `arrange` succeeds, it has described memory that this tensor keeps, with a valid shape.
    #[inline]
    pub(super) unsafe fn view_with(
        &self,
        ndim: usize,
        arrange: impl FnOnce(&mut AxesMut<'_>) -> Result<FirstElement>,
    ) -> Result<Tensor> {
        // SAFETY: nobody else has the view yet, and its two arrays are adjacent. It is returned only
        // once `arrange` has made it valid.
        unsafe {
            let view =
                Tensor::with_blank_axes(self, ndim, self.flags(), || self.keeper_for_view())?;
            view.shape.write_bytes(0, 2 * ndim);
            let (shape, strides) =
                std::slice::from_raw_parts_mut(view.shape, 2 * ndim).split_at_mut(ndim);
            let first = arrange(&mut AxesMut { shape, strides })?;
            let description = whole::<DLTensor>(&view).cast::<DLTensor>();
            (*description).data = first.data;
            (*description).byte_offset = first.byte_offset;
            Ok(view)
        }
    }

    #[inline]
    fn keeper_for_view(&self) -> Keeper {
        match OwnTensor::of(self).map(|own| &own.keeper) {
            Some(Keeper::Storage(storage)) => Keeper::Storage(Arc::clone(storage)),
            Some(Keeper::Parent(parent)) => Keeper::Parent(parent.clone()),
            Some(Keeper::Owner { .. }) | None => Keeper::Parent(self.to_owned()),
        }
    }
}

impl Value {
    /// Whether this is a Tensor or a `DLTensor*`, and not NULL.
    #[inline]
    pub(crate) fn is_tensor(&self) -> bool {
        matches!(self.type_index(), index::TENSOR | index::DLTENSOR_PTR) && self.payload() != 0
    }
}

impl<'a> AnyView<'a> {
    /// The description in a Tensor or behind a `DLTensor*`.
    #[inline]
    pub(crate) fn as_dltensor(self) -> Option<&'a DLTensor> {
        let offset = match self.type_index() {
            index::DLTENSOR_PTR => 0,
            index::TENSOR if self.payload() != 0 => size_of::<Object>(),
            _ => return None,
        };
        // SAFETY: a view's `DLTensor*` is NULL or valid, and a Tensor has one after its header.
        unsafe { (self.payload() as *const DLTensor).wrapping_byte_add(offset).as_ref() }
    }

    /// `None` if this is no tensor.
    #[inline]
    pub(crate) fn tensor_layout(self) -> Option<Result<Layout<'a>>> {
        // SAFETY: a valid description has a readable shape and strides.
        self.as_dltensor().map(|raw| unsafe { Layout::new(raw) })
    }
}
