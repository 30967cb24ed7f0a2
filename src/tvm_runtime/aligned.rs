//! Lets CPU code from Apache TVM take any array. It assumes that each is aligned to 64 bytes.

use crate::abi::DLTensor;
use crate::abi::TenonAccess::*;
use crate::device::{Device, Stream};
use crate::error::Result;
use crate::function::{Function, FunctionObj};
use crate::signature::Access;
use crate::tensor::HOST;
use crate::value::{Any, AnyView};

const ALIGNMENT: u64 = 64;

impl Function {
    /// Wraps a function that assumes alignment, so that it gets aligned copies of other arrays.
    pub(crate) fn taking_any_alignment(self) -> Self {
        let contract = self.contract();
        if !contract.assumes_alignment {
            return self;
        }
        let inner = self.clone();
        self.intercepted(contract, move |args| {
            if args.iter().any(is_misaligned) {
                return call_staged(&inner, args);
            }
            inner.call_unwatched(args)
        })
    }
}

/// A `byte_offset` counts as misaligned, since TVM's code takes none.
#[inline]
fn is_misaligned(arg: &AnyView<'_>) -> bool {
    arg.as_dltensor().is_some_and(|tensor| {
        let is_aligned = (tensor.data as u64).is_multiple_of(ALIGNMENT) && tensor.byte_offset == 0;
        !is_aligned && tensor.device.device_type == HOST.device_type
    })
}

#[cold]
fn call_staged(function: &FunctionObj, args: &[AnyView<'_>]) -> Result<Any> {
    let signature = function.signature();
    if let Some(signature) = signature {
        // The copies would pass checks that the arrays fail.
        signature.verify(&function.name().unwrap_or_default(), args)?;
    }
    let mut modes = Vec::new();
    for (position, arg) in args.iter().enumerate() {
        let is_read_only = arg.downcast::<DLTensor>().is_some_and(|it| it.is_read_only());
        let mode = match signature.map_or(Access::Any, |it| it.access(position)) {
            _ if !is_misaligned(arg) => kTenonAccessAsIs,
            Access::Read => kTenonAccessRead,
            Access::Out | Access::Scratch => kTenonAccessWrite,
            Access::Any if is_read_only => kTenonAccessRead,
            Access::InOut | Access::Any => kTenonAccessReadWrite,
        };
        modes.push(mode as u8);
    }
    let inner = function.to_owned();
    let unwatched = Function::packed(move |args| inner.call_unwatched(args));
    let stream = Stream::create(Device::get(HOST)?)?;
    // SAFETY: a new stream is in no capture, and only what the function itself would write is
    // copied back.
    unsafe { stream.call_staged(&unwatched, args, Some(&modes)) }
}
