//! Takes tensors from DLPack producers, and lends them to consumers.

use super::{Layout, Tensor, TensorObj};
use crate::abi::{
    DLManagedTensor, DLManagedTensorVersioned, DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION,
    DLPackVersion, DLTensor, TVMFFIObjectHandle,
};
use crate::error::{Error, Result};
use crate::object::{Owner, Release, spare};
use std::ptr::NonNull;

/// What an importer insists on.
#[derive(Clone, Copy, Default)]
pub(crate) struct Requirements {
    /// In bytes, or 0 for any.
    pub(crate) alignment: i32,
    pub(crate) contiguous: bool,
}

impl Requirements {
    #[inline]
    fn check(self, layout: Layout<'_>) -> Result<()> {
        let is_aligned = match self.alignment {
            0 => true,
            alignment => alignment > 0 && layout.is_aligned(alignment as u64),
        };
        if !is_aligned {
            return Err(not_aligned(self.alignment));
        }
        if self.contiguous && !layout.is_contiguous() {
            return Err(not_contiguous(layout.shape, layout.strides.unwrap_or_default()));
        }
        Ok(())
    }
}

#[cold]
fn not_aligned(bytes: i32) -> Error {
    if bytes < 0 {
        return Error::value(format!("FromDLPack: alignment {bytes} is negative"));
    }
    Error::runtime(format!("FromDLPack: Data is not aligned to {bytes} bytes"))
}

#[cold]
fn not_contiguous(shape: &[i64], strides: &[i64]) -> Error {
    Error::runtime(format!(
        "FromDLPack: Tensor is not contiguous: shape {shape:?}, strides {strides:?}"
    ))
}

impl Tensor {
    /// Takes over `managed` on success; after a failure it is still the caller's.
    ///
    /// # Safety
    /// `managed` is valid until its deleter is called, which any thread may do.
    #[inline]
    pub(crate) unsafe fn from_versioned(
        managed: NonNull<DLManagedTensorVersioned>,
        needs: Requirements,
    ) -> Result<Self> {
        // SAFETY: `managed` is valid until its deleter is called. Every version of the struct starts
        // with its number, and the rest is read only if that is known.
        unsafe {
            let DLPackVersion { major, minor } = managed.cast().read();
            if major > DLPACK_MAJOR_VERSION {
                return Err(unknown_version(major, minor));
            }
            let DLManagedTensorVersioned { dl_tensor, flags, deleter, .. } = managed.as_ref();
            import(managed, *deleter, dl_tensor, *flags, needs)
        }
    }

    /// # Safety
    /// As for `from_versioned`.
    #[inline]
    pub(crate) unsafe fn from_legacy(
        managed: NonNull<DLManagedTensor>,
        needs: Requirements,
    ) -> Result<Self> {
        // SAFETY: `managed` is valid until its deleter is called, and the context of one of our own
        // exports is its tensor.
        unsafe {
            let DLManagedTensor { dl_tensor, manager_ctx, deleter } = managed.as_ref();
            // This form has no flags, but one of our own exports leads to a tensor that has them.
            let ours: unsafe extern "C" fn(_) = delete_export::<DLManagedTensor>;
            let mut flags = 0;
            if deleter.is_some_and(|deleter| std::ptr::fn_addr_eq(deleter, ours))
                && let Some(exported) = TensorObj::from_borrowed(*manager_ctx)
            {
                flags = exported.flags();
            }
            import(managed, *deleter, dl_tensor, flags, needs)
        }
    }
}

#[cold]
fn unknown_version(major: u32, minor: u32) -> Error {
    Error::runtime(format!(
        "FromDLPack: the tensor has DLPack version {major}.{minor}, \
         and only major version {DLPACK_MAJOR_VERSION} can be read"
    ))
}

type Deleter<M> = Option<unsafe extern "C" fn(*mut M)>;

/// # Safety
/// `raw` and its arrays are valid until `deleter(managed)`, which any thread may call.
#[inline(always)]
unsafe fn import<M>(
    managed: NonNull<M>,
    deleter: Deleter<M>,
    raw: &DLTensor,
    flags: u64,
    needs: Requirements,
) -> Result<Tensor> {
    // SAFETY: `raw` and its arrays last until the owner calls the deleter, whose type differs from
    // `Release` only in what its parameter points at.
    unsafe {
        let layout = Layout::new(raw)?;
        needs.check(layout)?;
        let release = std::mem::transmute::<Deleter<M>, Release>(deleter);
        Tensor::adopt(layout, flags, || Owner::new(managed.as_ptr().cast(), release))
    }
}

/// Either of DLPack's two structs.
trait Managed {
    fn context(&self) -> TVMFFIObjectHandle;
}

impl Managed for DLManagedTensor {
    #[inline]
    fn context(&self) -> TVMFFIObjectHandle {
        self.manager_ctx
    }
}

impl Managed for DLManagedTensorVersioned {
    #[inline]
    fn context(&self) -> TVMFFIObjectHandle {
        self.manager_ctx
    }
}

/// The deleter of an export. Not inlined, so that it has one address for `from_legacy` to compare.
#[inline(never)]
unsafe extern "C" fn delete_export<M: Managed>(managed: *mut M) {
    // SAFETY: the consumer passes back, once, a spare block whose context is a tensor's reference.
    unsafe {
        let tensor = Tensor::from_owned((*managed).context());
        spare::give(NonNull::new_unchecked(managed));
        drop(tensor);
    }
}

impl TensorObj {
    /// Lends the tensor until the result's deleter is called.
    #[inline]
    pub(crate) fn to_versioned(&self) -> *mut DLManagedTensorVersioned {
        self.note_export();
        let managed = DLManagedTensorVersioned {
            version: DLPackVersion { major: DLPACK_MAJOR_VERSION, minor: DLPACK_MINOR_VERSION },
            manager_ctx: self.to_owned().into_handle(),
            deleter: Some(delete_export),
            flags: self.flags(),
            dl_tensor: **self,
        };
        spare::place(managed).as_ptr()
    }

    /// As `to_versioned`. This form cannot say that the memory is read-only.
    #[inline]
    pub(crate) fn to_legacy(&self) -> *mut DLManagedTensor {
        self.note_export();
        let manager_ctx = self.to_owned().into_handle();
        let managed =
            DLManagedTensor { dl_tensor: **self, manager_ctx, deleter: Some(delete_export) };
        spare::place(managed).as_ptr()
    }
}
