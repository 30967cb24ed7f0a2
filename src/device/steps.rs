//! The steps of a CPU's graph, as data.

use super::allocation::Allocation;
use super::graph_pool::CaptureMemory;
use crate::abi::{DLTensor, TVMFFIAny, TVMFFIByteArray, index};
use crate::error::{Error, Result};
use crate::function::{Function, FunctionObj, arguments};
use crate::object::Owner;
use crate::tensor::{Tensor, TensorObj};
use crate::value::{Any, AnyView, byte_array};
use smallvec::SmallVec;
use std::ptr;
use std::sync::Arc;

pub(super) enum Step {
    Copy { from: Tensor, to: Tensor },
    Fill { tensor: Tensor, element: SmallVec<[u8; 16]> },
    Call(SavedCall),
}

/// The tensor that a step keeps for `tensor`. For a temporary of the capture that is another object,
/// which keeps only the pool, so that the capture can reuse the block once the caller drops it.
pub(super) fn keep_for_step(tensor: &TensorObj, memory: &CaptureMemory) -> Result<Tensor> {
    if !Allocation::owned_by(tensor).is_some_and(|allocation| memory.owns(&allocation)) {
        return Ok(tensor.to_owned());
    }
    let pool = || Owner::boxed(Arc::clone(&memory.pool));
    // SAFETY: the block is in one of the pool's segments, which stay until the pool is dropped.
    unsafe { Tensor::wrap(tensor.layout()?, tensor.flags(), pool) }
}

/// An owned copy of an argument, with the type index that it had.
struct Saved {
    type_index: i32,
    value: Any,
}

impl Saved {
    fn new(arg: &AnyView<'_>, memory: &CaptureMemory) -> Result<Self> {
        let mut value: Any = match arg.type_index() {
            index::DLTENSOR_PTR => {
                let layout =
                    arg.tensor_layout().ok_or_else(|| Error::value("a `DLTensor*` is NULL"))??;
                // SAFETY: whoever records a bare `DLTensor*` keeps its memory for the graph's life.
                unsafe { Tensor::wrap(layout, 0, Owner::nothing) }?.into()
            }
            _ => arg.to_any()?,
        };
        if let Some(tensor) = value.downcast::<DLTensor>() {
            value = keep_for_step(tensor, memory)?.into();
        }
        Ok(Self { type_index: arg.type_index(), value })
    }

    /// The argument with its original type index, since a C function may accept only that. `bytes`
    /// is the byte array to point at, if it was a `TVMFFIByteArray*`.
    fn raw(&self, bytes: &TVMFFIByteArray) -> TVMFFIAny {
        let address = match self.type_index {
            index::DLTENSOR_PTR => {
                self.value.downcast::<DLTensor>().map(|it| ptr::from_ref::<DLTensor>(it) as i64)
            }
            // Owned text always ends in a NUL.
            index::RAW_STR => self.value.as_str().map(|text| text.as_ptr() as i64),
            index::BYTE_ARRAY_PTR => Some(ptr::from_ref(bytes) as i64),
            _ => return self.value.raw(),
        };
        TVMFFIAny { type_index: self.type_index, ..AnyView::from(address.unwrap_or(0)).raw() }
    }
}

/// A function with its arguments, ready to pass, and all that they point at.
pub(super) struct SavedCall {
    pub(super) function: Function,
    raw: Vec<TVMFFIAny>,
    _bytes: Vec<TVMFFIByteArray>,
    _saved: Vec<Saved>,
    /// A List or a Dict may later lose the tensors that it has now.
    _tensors: Vec<Tensor>,
}

// SAFETY: the pointers lead only into its own vectors and objects, which never change.
unsafe impl Send for SavedCall {}
// SAFETY: as for `Send`.
unsafe impl Sync for SavedCall {}

impl SavedCall {
    /// `_tensors` are those inside containers.
    pub(super) fn new(
        function: &FunctionObj,
        args: &[AnyView<'_>],
        _tensors: Vec<Tensor>,
        memory: &CaptureMemory,
    ) -> Result<Self> {
        let mut saved = Vec::new();
        let mut bytes = Vec::new();
        let mut raw = Vec::new();
        saved.try_reserve_exact(args.len())?;
        bytes.try_reserve_exact(args.len())?;
        raw.try_reserve_exact(args.len())?;
        for arg in args {
            saved.push(Saved::new(arg, memory)?);
        }
        bytes.extend(saved.iter().map(|arg| byte_array(arg.value.as_bytes().unwrap_or_default())));
        raw.extend(saved.iter().zip(&bytes).map(|(arg, bytes)| arg.raw(bytes)));
        Ok(Self { function: function.to_owned(), raw, _bytes: bytes, _saved: saved, _tensors })
    }

    pub(super) fn args(&self) -> Result<&[AnyView<'_>]> {
        // SAFETY: each value points only at what `self` keeps.
        unsafe { arguments(self.raw.as_ptr(), self.raw.len() as i64) }
    }
}
