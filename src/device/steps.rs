//! The steps of a CPU's graph, as data.

use super::graph_pool::CaptureMemory;
use crate::abi::{DLTensor, TVMFFIAny, TVMFFIByteArray, index};
use crate::error::{Error, Result, TryPush, try_collect};
use crate::function::{Function, FunctionObj, arguments};
use crate::object::{Owner, Shared};
use crate::tensor::{Tensor, TensorObj};
use crate::value::{Any, AnyView, byte_array};
use smallvec::SmallVec;
use std::sync::Arc;
use std::{fmt, ptr};

/// A piece of work that each launch submits again.
pub(super) enum Step {
    Copy { from: Tensor, to: Tensor },
    Fill { tensor: Tensor, element: SmallVec<[u8; 16]> },
    Call(SavedCall),
}

impl fmt::Display for Step {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Copy { .. } => out.write_str("a copy"),
            Self::Fill { .. } => out.write_str("a fill"),
            Self::Call(call) => write!(out, "a call of {}", call.function.label()),
        }
    }
}

/// The tensor that a step keeps for `tensor`. For a temporary of the capture that is another object,
/// which keeps only the pool, so that the capture can reuse the block once the caller drops it.
pub(super) fn keep_for_step(tensor: &TensorObj, memory: &CaptureMemory) -> Result<Tensor> {
    if memory.temporary_of(tensor).is_none() {
        return Ok(tensor.to_owned());
    }
    let pool = || Owner::boxed(Arc::clone(&memory.pool));
    // SAFETY: the block is in one of the pool's segments, which stay until the pool is dropped.
    unsafe { Tensor::wrap(tensor.layout()?, tensor.flags(), pool) }
}

/// An owned copy of an argument.
struct SavedArgument {
    /// The type index that it had. A C function may accept only that, so it is passed the same way.
    type_index: i32,
    value: Shared<Any>,
}

impl SavedArgument {
    /// # Safety
    /// As for [`SavedCall::new`].
    unsafe fn new(arg: &AnyView<'_>, memory: &CaptureMemory) -> Result<Self> {
        let type_index = arg.type_index();
        let mut value: Any = if type_index == index::DLTENSOR_PTR {
            let layout =
                arg.tensor_layout().ok_or_else(|| Error::value("a `DLTensor*` is NULL"))?;
            // SAFETY: its memory outlasts every launch, as this function requires.
            unsafe { Tensor::wrap(layout?, 0, Owner::nothing) }?.into()
        } else {
            arg.to_any()?
        };
        if let Some(tensor) = value.downcast::<DLTensor>() {
            value = keep_for_step(tensor, memory)?.into();
        }
        // SAFETY: no thread changes the value during a launch, as this function requires.
        let value = unsafe { Shared::new(value) };
        Ok(Self { type_index, value })
    }

    /// The argument as it was first passed. A `TVMFFIByteArray*` is made to point at `bytes`.
    fn as_passed(&self, bytes: &mut TVMFFIByteArray) -> TVMFFIAny {
        let address = match self.type_index {
            index::DLTENSOR_PTR => {
                let tensor = self.value.downcast::<DLTensor>().expect("it was saved as a tensor");
                ptr::from_ref::<DLTensor>(tensor) as i64
            }
            // Owned text always ends in a NUL.
            index::RAW_STR => self.value.as_str().map_or(0, |text| text.as_ptr() as i64),
            index::BYTE_ARRAY_PTR => {
                *bytes = byte_array(self.value.as_bytes().unwrap_or_default());
                ptr::from_mut(bytes) as i64
            }
            _ => return self.value.raw(),
        };
        TVMFFIAny { type_index: self.type_index, ..AnyView::from(address).raw() }
    }
}

/// A function with owned copies of its arguments.
pub(super) struct SavedCall {
    pub(super) function: Function,
    arguments: Vec<SavedArgument>,
    /// The tensors inside containers, which a List or a Dict may later lose.
    _nested: Vec<Tensor>,
}

impl SavedCall {
    /// # Safety
    /// The memory of each bare `DLTensor*` lasts as long as the result is used, and no thread
    /// changes a List or a Dict among the arguments during `with_arguments`.
    pub(super) unsafe fn new(
        function: &FunctionObj,
        args: &[AnyView<'_>],
        nested: Vec<Tensor>,
        memory: &CaptureMemory,
    ) -> Result<Self> {
        // SAFETY: each argument is as this function requires.
        let arguments =
            try_collect(args.iter().map(|arg| unsafe { SavedArgument::new(arg, memory) }))?;
        Ok(Self { function: function.to_owned(), arguments, _nested: nested })
    }

    /// Lends the arguments to `call`, each with the type index that it was saved with.
    pub(super) fn with_arguments<T>(
        &self,
        call: impl FnOnce(&[AnyView<'_>]) -> Result<T>,
    ) -> Result<T> {
        let mut byte_arrays = SmallVec::<[TVMFFIByteArray; 16]>::new();
        byte_arrays.try_extend(self.arguments.iter().map(|_| byte_array(&[])))?;
        let mut passed = SmallVec::<[TVMFFIAny; 16]>::new();
        for (argument, bytes) in self.arguments.iter().zip(&mut byte_arrays) {
            passed.try_push(argument.as_passed(bytes))?;
        }
        // SAFETY: each value points only into `self` or `byte_arrays`, which outlast the call.
        call(unsafe { arguments(passed.as_ptr(), passed.len() as i64) }?)
    }
}
