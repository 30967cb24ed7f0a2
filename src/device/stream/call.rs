//! Calls a function on a stream.
#![forbid(unsafe_code)]

use super::{Mode, Stream, recorded};
use crate::abi::{DLDevice, DLTensor, index};
use crate::device::Device;
use crate::env;
use crate::error::Result;
use crate::function::FunctionObj;
use crate::object::{Obj, Object, ObjectRef};
use crate::tensor;
use crate::value::{Any, AnyView, Value};
use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

/// One call on a GPU's stream.
#[derive(Clone, Copy)]
pub(in crate::device) struct Call {
    /// The stream's id.
    pub(in crate::device) stream: u64,
    native: usize,
    device: DLDevice,
    /// 0 until the call allocates, which most never do.
    number: u64,
}

thread_local! {
    static CURRENT: Cell<Option<Call>> = const { Cell::new(None) };
}

impl Call {
    /// This thread's innermost call, if its stream is still the environment's for `device`.
    pub(in crate::device) fn on(device: &Device) -> Option<Self> {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);
        let mut call = CURRENT.get().filter(|call| call.device == device.id)?;
        if call.number == 0 {
            call.number = NEXT_NUMBER.fetch_add(1, Ordering::Relaxed);
            CURRENT.set(Some(call));
        }
        (env::stream::get(device.id) as usize == call.native).then_some(call)
    }

    pub(in crate::device) fn is_current(&self) -> bool {
        CURRENT.get().is_some_and(|call| call.number == self.number)
    }
}

/// Whether the function could take an argument's tensors away, or they are not in plain sight.
#[inline]
fn is_indirect(value: &Value) -> bool {
    use index::*;
    matches!(value.type_index(), RVALUE_REF | ARRAY | LIST | MAP | DICT)
}

/// The tensor objects among the arguments, at any depth, and with `all` every object argument too.
#[cold]
pub(super) fn objects_in(args: &[AnyView<'_>], all: bool) -> Result<Vec<ObjectRef>> {
    let mut objects = Vec::new();
    for arg in args.iter().filter_map(|arg| arg.normalized()) {
        // A stream keeps the graphs that it runs, so a graph that kept a stream might never go.
        let is_kept = |object: &&Object| all && object.downcast::<Stream>().is_none();
        objects.extend(arg.as_object().filter(is_kept).map(ToOwned::to_owned));
        tensor::find_in(&arg, |tensor| {
            objects.extend(tensor.as_object().map(ToOwned::to_owned));
            None::<()>
        })?;
    }
    Ok(objects)
}

impl Stream {
    #[inline]
    pub(crate) fn call(&self, function: &FunctionObj, args: &[AnyView<'_>]) -> Result<Any> {
        let mode = self.admit()?;
        if mode == Mode::Live && self.device().is_inline {
            return self.as_environment(|| function.call(args));
        }
        if mode != Mode::Live || args.iter().any(|arg| is_indirect(arg)) {
            return self.call_keeping_more(mode, function, args);
        }
        let result = self.as_current(|| function.call(args));
        let tensors = args.iter().filter_map(|arg| arg.downcast::<DLTensor>());
        self.keep(tensors.map(Obj::as_object), result)
    }

    #[inline(never)]
    fn call_keeping_more(
        &self,
        mode: Mode,
        function: &FunctionObj,
        args: &[AnyView<'_>],
    ) -> Result<Any> {
        if mode == Mode::Recording {
            self.add_step(recorded::call(function, args)?);
            return Ok(Any::NONE);
        }
        let objects = objects_in(args, mode == Mode::Captured)?;
        let result = self.as_current(|| function.call(args));
        let function = (mode == Mode::Captured).then(|| function.as_object());
        self.keep(objects.iter().map(|object| &**object).chain(function), result)
    }

    /// Runs a caller's code with this stream as the environment's, and its device current.
    #[inline]
    pub(super) fn as_current<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        let device = self.device();
        let (stream, native) = (self.queue.id, self.handle().bits());
        CURRENT.with(|current| {
            let outer =
                current.replace(Some(Call { stream, native, device: device.id, number: 0 }));
            let result = self.as_environment(|| device.run_as(true, body));
            current.set(outer);
            result
        })
    }

    #[inline]
    fn as_environment<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        let device = self.device().id;
        let outer = env::stream::replace(device, self.native())?;
        let result = body();
        env::stream::replace(device, outer)?;
        result
    }
}
