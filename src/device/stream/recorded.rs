//! Saves a call, with copies of its argument views, for an inline device's graph.

use super::call::objects_in;
use super::graph::Work;
use crate::abi::{DLTensor, TVMFFIAny, index};
use crate::error::{Error, Result};
use crate::function::FunctionObj;
use crate::object::Owner;
use crate::tensor::{Layout, Tensor};
use crate::value::{Any, AnyView, Value, byte_array};
use smallvec::SmallVec;

/// An owned copy of an argument, with the type index that it had.
struct Saved {
    type_index: i32,
    value: Any,
}

impl Saved {
    fn new(arg: &Value) -> Result<Self> {
        let value = match arg.type_index() {
            index::DLTENSOR_PTR => {
                let raw = arg.as_dltensor().ok_or_else(|| Error::value("a `DLTensor*` is NULL"))?;
                // SAFETY: an argument's description is readable while it is borrowed.
                Tensor::wrap(unsafe { Layout::new(raw) }?, 0, Owner::nothing)?.into()
            }
            _ => arg.to_any()?,
        };
        Ok(Self { type_index: arg.type_index(), value })
    }

    /// A pointer is passed as a pointer again, since a C function may accept nothing else. `bytes`
    /// describes this value's own.
    fn raw<Bytes>(&self, bytes: &Bytes) -> TVMFFIAny {
        let pointer: *const () = match self.type_index {
            index::DLTENSOR_PTR => {
                self.value.as_dltensor().map(std::ptr::from_ref::<DLTensor>).map(<*const _>::cast)
            }
            // Owned text always ends in a NUL.
            index::RAW_STR => self.value.as_str().map(|text| text.as_ptr().cast()),
            index::BYTE_ARRAY_PTR => Some(std::ptr::from_ref(bytes).cast()),
            _ => return self.value.raw(),
        }
        .unwrap_or_default();
        TVMFFIAny { type_index: self.type_index, ..AnyView::from(pointer as i64).raw() }
    }
}

pub(super) fn call(function: &FunctionObj, args: &[AnyView<'_>]) -> Result<Work> {
    // A List or a Dict may later lose the tensors that it has now.
    let tensors = objects_in(args, false)?;
    let saved = args.iter().map(|arg| Saved::new(arg)).collect::<Result<Vec<_>>>()?;
    let function = function.to_owned();
    Ok(Box::new(move |stream| {
        let _kept = &tensors;
        let bytes = saved.iter().map(|arg| byte_array(arg.value.as_bytes().unwrap_or_default()));
        let bytes: SmallVec<[_; 8]> = bytes.collect();
        let raw: SmallVec<[_; 8]> =
            saved.iter().zip(&bytes).map(|(arg, bytes)| arg.raw(bytes)).collect();
        // SAFETY: each value points into `saved` or `bytes`, which outlive the call.
        let args = unsafe { crate::function::arguments(raw.as_ptr(), raw.len() as i64) }?;
        stream.call(&function, args).map(drop)
    }))
}
