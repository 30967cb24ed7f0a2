//! Tensor objects.

use super::{AxesMut, Layout};
use crate::abi::{
    DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED, DLPACK_FLAG_BITMASK_READ_ONLY, DLTensor,
    device_type, index,
};
use crate::error::{Error, Result};
use crate::object::{Body, Extends, Obj, Object, Owner, Ref, spare};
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

/// A tensor that Tenon made. Its shape and strides follow it, unless its keeper keeps them.
#[repr(C)]
struct Own {
    public: DLTensor,
    is_read_only: bool,
    /// See `last_use`.
    last_use: AtomicU64,
    keeper: Keeper,
}

// A DLPack import makes one for each call's argument, which `malloc` would slow by a third.
const _: () = assert!(size_of::<Obj<Own>>() <= spare::LARGEST);

// SAFETY: this file makes one only of a valid description, and never changes it.
unsafe impl Extends for Own {
    type Public = DLTensor;
}

enum Keeper {
    Owner {
        _owner: Owner,
    },
    Storage(Arc<dyn Storage>),
    /// A view keeps the tensor that has the memory, and never another view, so that no chain grows.
    Parent(Tensor),
}

/// A description whose memory is valid for as long as anyone uses a tensor made of it. Only the
/// `unsafe` functions below make one, on their callers' word.
struct ValidMemory<'a> {
    layout: Layout<'a>,
    is_read_only: bool,
}

/// Keeps memory whose allocator follows its use. A tensor's views share it.
pub(crate) trait Storage: std::any::Any + Send + Sync {
    /// Called when a tensor is lent to a DLPack consumer.
    fn note_export(self: Arc<Self>);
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
        let memory = ValidMemory { layout, is_read_only: accept(layout, flags)? };
        memory.into_tensor(|| Keeper::Owner { _owner: owner() })
    }

    /// # Safety
    /// The storage keeps the memory that `layout` describes.
    pub(crate) unsafe fn over_storage(
        layout: Layout<'_>,
        flags: u64,
        storage: Arc<dyn Storage>,
    ) -> Result<Self> {
        let memory = ValidMemory { layout, is_read_only: accept(layout, flags)? };
        memory.into_tensor(|| Keeper::Storage(storage))
    }

    /// As `wrap`, for a caller's raw pointer, which may be NULL on no device if there are elements.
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
        let memory = ValidMemory { layout, is_read_only: accept(layout, flags)? };
        memory.into_tensor(|| Keeper::Owner { _owner: owner() })
    }

    /// As `wrap`, but uses the layout's own shape and strides where it has them.
    ///
    /// # Safety
    /// As for `wrap`, and they too last as long as the owner does.
    #[inline(always)]
    pub(super) unsafe fn adopt(
        layout: Layout<'_>,
        flags: u64,
        owner: impl FnOnce() -> Owner,
    ) -> Result<Self> {
        let is_read_only = accept(layout, flags)?;
        let keeper = || Keeper::Owner { _owner: owner() };
        if layout.strides.is_none() {
            // Only producers older than DLPack 1.2 leave them out.
            std::hint::cold_path();
            return ValidMemory { layout, is_read_only }.into_tensor(keeper);
        }
        let last_use = AtomicU64::new(0);
        Ok(Own { public: *layout.raw, is_read_only, last_use, keeper: keeper() }.into_ref())
    }
}

impl ValidMemory<'_> {
    /// A tensor with its own copy of the shape and strides.
    fn into_tensor(self, keeper: impl FnOnce() -> Keeper) -> Result<Tensor> {
        let Self { layout, is_read_only } = self;
        let ndim = layout.shape.len();
        // SAFETY: `Own` starts with the `DLTensor`, and the tail has room for the two arrays.
        let tensor = unsafe {
            let own = Ref::with_tail(index::TENSOR, 2 * size_of_val(layout.shape), |tail| {
                let shape = tail.cast::<i64>();
                let strides = tail.cast::<i64>().add(ndim);
                let mut compact = 1;
                for (axis, &extent) in layout.shape.iter().enumerate().rev() {
                    shape.add(axis).write(extent);
                    strides.add(axis).write(layout.strides.map_or(compact, |given| given[axis]));
                    compact *= extent;
                }
                let public = DLTensor { ndim: ndim as i32, shape, strides, ..*layout.raw };
                Own { public, is_read_only, last_use: AtomicU64::new(0), keeper: keeper() }
            });
            own.map(|own| own.cast_into())
        };
        tensor.ok_or_else(|| Error::no_memory("a tensor object"))
    }
}

/// Refuses what no tensor object can stand for, and says whether the memory is read-only.
#[inline]
fn accept(layout: Layout<'_>, flags: u64) -> Result<bool> {
    layout.require_data()?;
    if flags & DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED != 0 {
        return Err(Error::runtime("Subbyte type padded tensors are not supported"));
    }
    Ok(flags & DLPACK_FLAG_BITMASK_READ_ONLY != 0)
}

impl TensorObj {
    /// DLPack's flags for this memory. Only Tenon's own tensors remember any.
    #[inline]
    pub(crate) fn flags(&self) -> u64 {
        if self.is_read_only() { DLPACK_FLAG_BITMASK_READ_ONLY } else { 0 }
    }

    #[inline]
    pub(crate) fn storage(&self) -> Option<&Arc<dyn Storage>> {
        match &Own::of(self)?.keeper {
            Keeper::Storage(storage) => Some(storage),
            Keeper::Owner { .. } | Keeper::Parent(_) => None,
        }
    }

    /// Called when it is lent to a DLPack consumer.
    #[inline]
    pub(super) fn note_export(&self) {
        if let Some(storage) = self.storage() {
            Arc::clone(storage).note_export();
        }
    }

    /// Where a stream notes that it has seen this object. Only Tenon's own tensors have room.
    #[inline]
    pub(crate) fn last_use(&self) -> Option<&AtomicU64> {
        Own::of(self).map(|own| &own.last_use)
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
        Own::of(self).is_some_and(|own| own.is_read_only)
    }

    /// Another description of this tensor's memory, which keeps it alive.
    ///
    /// # Safety
    /// `layout` describes memory that this tensor keeps.
    #[inline]
    pub(crate) unsafe fn view(&self, layout: Layout<'_>) -> Result<Tensor> {
        let memory = ValidMemory { layout, is_read_only: accept(layout, self.flags())? };
        memory.into_tensor(|| self.keeper_for_view())
    }

    /// As `view`, but quicker: `arrange` writes the view's `ndim` axes in their place, and gives its
    /// `data` and `byte_offset`.
    ///
    /// # Safety
    /// If it succeeds, that is a valid description of memory that this tensor keeps.
    #[inline]
    pub(super) unsafe fn view_with(
        &self,
        ndim: usize,
        arrange: impl FnOnce(&mut AxesMut<'_>) -> Result<(*mut c_void, u64)>,
    ) -> Result<Tensor> {
        let mut outcome = Ok(());
        let body = |tail: *mut u8| {
            let shape = tail.cast::<i64>();
            let strides = shape.wrapping_add(ndim);
            // SAFETY: the tail is new, and has room for the two arrays.
            let mut axes = unsafe {
                shape.write_bytes(0, 2 * ndim);
                let shape = std::slice::from_raw_parts_mut(shape, ndim);
                AxesMut { shape, strides: std::slice::from_raw_parts_mut(strides, ndim) }
            };
            let mut public = DLTensor { ndim: ndim as i32, shape, strides, ..**self };
            outcome = arrange(&mut axes).map(|place| (public.data, public.byte_offset) = place);
            let is_read_only = self.is_read_only();
            Own {
                public,
                is_read_only,
                last_use: AtomicU64::new(0),
                keeper: self.keeper_for_view(),
            }
        };
        // SAFETY: `Own` starts with the `DLTensor`. One that is not valid is dropped unread.
        let view = unsafe {
            Ref::with_tail(index::TENSOR, 2 * ndim * size_of::<i64>(), body)
                .map(|own| own.cast_into())
        };
        outcome?;
        view.ok_or_else(|| Error::no_memory("a tensor object"))
    }

    #[inline]
    fn keeper_for_view(&self) -> Keeper {
        match Own::of(self).map(|own| &own.keeper) {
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
