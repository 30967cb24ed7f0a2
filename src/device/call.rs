//! Calls a function on a stream.

use super::allocation::Allocation;
use super::device::Device;
use super::graph_pool::CaptureMemory;
use super::hal::StreamHandle;
use super::steps::{SavedCall, Step};
use super::stream::Stream;
use super::submit::{Access, Use};
use super::thread::Call;
use crate::abi::{DLTensor, TVMFFIAny, device_type, index};
use crate::env;
use crate::error::{Result, TryPush};
use crate::function::{FunctionObj, arguments};
use crate::object::{ObjectRef, Owner};
use crate::signature::{self, Signature};
use crate::tensor::{self, Tensor, TensorObj};
use crate::value::{Any, AnyView, Value};
use smallvec::SmallVec;

/// Whether the argument may hide tensors: a container, or an rvalue that the function can consume.
#[inline(always)]
fn is_indirect(value: &Value) -> bool {
    use index::*;
    matches!(value.type_index(), RVALUE_REF | ARRAY | LIST | MAP | DICT)
}

/// The description behind a `DLTensor*` that leaves its strides out.
#[inline(always)]
fn without_strides<'a>(value: &AnyView<'a>) -> Option<&'a DLTensor> {
    let raw = (value.type_index() == index::DLTENSOR_PTR).then(|| value.as_dltensor())??;
    (raw.strides.is_null() && raw.ndim > 0).then_some(raw)
}

/// The tensor objects in an argument, at any depth. They stay alive even if the function consumes
/// an rvalue or clears a List.
pub(super) fn tensors_in(arg: &AnyView<'_>) -> Result<Vec<Tensor>> {
    let mut tensors = Vec::new();
    let Some(value) = arg.normalized() else { return Ok(tensors) };
    let failure = tensor::find_in(&value, |found| {
        tensors.try_push(found.downcast::<DLTensor>()?.to_owned()).err()
    })?;
    failure.map_or(Ok(tensors), Err)
}

/// The use of a tensor in the argument at `position`.
#[inline(always)]
pub(super) fn use_of<'a>(
    tensor: &'a TensorObj,
    signature: Option<&Signature>,
    position: usize,
) -> Use<'a> {
    use signature::Access::*;
    match signature.map_or(Any, |signature| signature.access(position)) {
        Any => Use::undeclared(tensor),
        Read => Use::tensor(tensor, Access::Read),
        Out | InOut | Scratch => Use::tensor(tensor, Access::Write),
    }
}

/// Calls a function with strides for each `DLTensor*` that has none, since prebuilt kernels read
/// them unchecked. A typical call's copies fit on the stack.
#[inline(never)]
pub(super) fn call_with_strides(function: &FunctionObj, args: &[AnyView<'_>]) -> Result<Any> {
    let mut tensors = SmallVec::<[DLTensor; 8]>::new();
    let mut strides = SmallVec::<[i64; 32]>::new();
    let mut passed = SmallVec::<[TVMFFIAny; 16]>::new();
    let no_memory = |_| crate::error::Error::no_memory("a call's arguments");
    passed.try_reserve(args.len()).map_err(no_memory)?;
    let bare = args.iter().filter(|arg| without_strides(arg).is_some());
    for layout in bare.filter_map(|arg| arg.tensor_layout()) {
        let layout = layout?;
        let shape = layout.shape;
        tensors.try_reserve(1).map_err(no_memory)?;
        strides.try_reserve(shape.len()).map_err(no_memory)?;
        tensors.push(*layout.raw);
        let first = strides.len();
        let mut stride = 1;
        for extent in shape.iter().rev() {
            strides.push(stride);
            stride *= extent;
        }
        strides[first..].reverse();
    }
    // The vectors have stopped growing, so their addresses are final.
    let mut copies = tensors.iter_mut();
    let mut next_strides = strides.as_mut_ptr();
    for arg in args {
        passed.push(match without_strides(arg).and_then(|_| copies.next()) {
            Some(copy) => {
                copy.strides = next_strides;
                next_strides = next_strides.wrapping_add(copy.ndim as usize);
                let address = AnyView::from(std::ptr::from_mut(copy) as i64);
                TVMFFIAny { type_index: index::DLTENSOR_PTR, ..address.raw() }
            }
            None => arg.raw(),
        });
    }
    // SAFETY: each value is an argument, or points at the copies above, which outlive the call.
    function.call(unsafe { arguments(passed.as_ptr(), passed.len() as i64) }?)
}

impl Stream {
    #[inline]
    pub(crate) fn call(&self, function: &FunctionObj, args: &[AnyView<'_>]) -> Result<Any> {
        let is_unusual = |arg: &AnyView| is_indirect(arg) || without_strides(arg).is_some();
        if !self.state.accepts_work() || args.iter().any(is_unusual) {
            return self.call_general(function, args);
        }
        let signature = function.signature();
        let uses = args.iter().enumerate().filter_map(|(position, arg)| {
            Some(use_of(arg.downcast::<DLTensor>()?, signature, position))
        });
        // The value stays here, since moving a `Result<Any>` out through each scope is slow.
        let mut value = Any::NONE;
        self.submit_without_step(
            uses,
            #[inline(always)]
            || {
                self.as_current(
                    #[inline(always)]
                    || function.call(args).map(|result| value = result),
                )
            },
        )?;
        Ok(value)
    }

    /// For a capture, for arguments that may hide tensors, and for those that need strides.
    #[inline(never)]
    fn call_general(&self, function: &FunctionObj, args: &[AnyView<'_>]) -> Result<Any> {
        let recorder = self.recorder()?;
        let mut hidden = Vec::new();
        for (position, arg) in args.iter().enumerate().filter(|(_, arg)| is_indirect(arg)) {
            hidden.try_extend(tensors_in(arg)?.into_iter().map(|tensor| (position, tensor)))?;
        }
        let mut objects = Vec::new();
        if let Some(recorder) = &recorder {
            objects = objects_to_keep(function, args, &hidden, &recorder.memory)?;
        }
        let direct = args.iter().map(|arg| arg.downcast::<DLTensor>()).enumerate();
        let direct = direct.filter_map(|(position, tensor)| Some((position, tensor?)));
        let tensors = direct.chain(hidden.iter().map(|(position, tensor)| (*position, &**tensor)));
        let signature = function.signature();
        let tensors = tensors.map(|(position, tensor)| use_of(tensor, signature, position));
        let uses = tensors.chain(objects.iter().map(|object| Use::object(object, None)));

        let mut value = Any::NONE;
        let work = || self.as_current(|| call_with_strides(function, args).map(|it| value = it));
        self.submit(uses, work, |memory| {
            if let Some(signature) = signature {
                signature.verify(&function.name().unwrap_or_default(), args)?;
            }
            let hidden = hidden.iter().map(|(_, tensor)| tensor.clone()).collect();
            Ok(Step::Call(SavedCall::new(function, args, hidden, memory)?))
        })?;
        Ok(value)
    }

    /// Runs a caller's code with this stream as the environment's, and its device current.
    #[inline(always)]
    pub(super) fn as_current(&self, body: impl FnOnce() -> Result<()>) -> Result<()> {
        let outer = env::stream::replace(self.device.id, self.native())?;
        // An alias has the same id and a valid type, so setting it cannot fail.
        let alias = self.alias.map(|alias| (alias, env::stream::replace(alias, self.native())));
        let result = match self.state.gpu() {
            Some(gpu) => {
                let outer_call = Call::enter(gpu.id);
                let result = gpu.native.context.run_foreign(body);
                Call::leave(outer_call);
                result
            }
            None => body(),
        };
        if let Some((alias, outer)) = alias {
            env::stream::replace(alias, outer?)?;
        }
        env::stream::replace(self.device.id, outer)?;
        result
    }
}

/// The objects other than tensors that a graph keeps for a call, since its kernels may use memory
/// that they own. `hidden` has the tensors inside the arguments, by position.
fn objects_to_keep(
    function: &FunctionObj,
    args: &[AnyView<'_>],
    hidden: &[(usize, Tensor)],
    memory: &CaptureMemory,
) -> Result<Vec<ObjectRef>> {
    let is_temporary = |tensor| Allocation::owned_by(tensor).is_some_and(|it| memory.owns(&it));
    let mut objects = vec![function.as_object().to_owned()];
    for (position, arg) in args.iter().enumerate() {
        let value = arg.normalized();
        let Some(object) = value.as_ref().and_then(|value| value.as_object()) else { continue };
        let inside = &hidden[hidden.partition_point(|tensor| tensor.0 < position)..];
        let mut inside = inside.iter().take_while(|tensor| tensor.0 == position);
        // A stream keeps the graphs that it runs, so a graph that kept a stream could form a cycle.
        // A container would keep the capture from reusing a temporary in it.
        if object.downcast::<DLTensor>().is_none()
            && object.downcast::<Stream>().is_none()
            && !inside.any(|(_, tensor)| is_temporary(&**tensor))
        {
            objects.try_push(object.to_owned())?;
        }
    }
    Ok(objects)
}

/// Calls a function as it is, unless an argument has stream-ordered memory. Then the call is
/// submitted to the environment's stream for that tensor's device.
pub(crate) fn call_ordered(function: &FunctionObj, args: &[AnyView<'_>]) -> Result<Any> {
    let ordered_place = |value: &Value| {
        let tensor = value.downcast::<DLTensor>()?;
        let is_ordered = tensor.device.device_type != device_type::CPU
            && Allocation::under(tensor).iter().any(|it| it.is_stream_ordered());
        is_ordered.then_some(tensor.device)
    };
    for arg in args {
        let place = match arg.normalized().filter(|_| is_indirect(arg)) {
            Some(container) => tensor::find_in(&container, ordered_place)?,
            None => ordered_place(arg),
        };
        let Some(place) = place else { continue };
        let mut handle = env::stream::get(place);
        // It has no handle that other threads can use, and is ordered with the default stream.
        if handle.addr() == StreamHandle::PER_THREAD {
            handle = std::ptr::null_mut();
        }
        // SAFETY: the environment's stream stays valid while it is set, which outlasts this call.
        let stream = unsafe { Stream::wrap(Device::get(place)?, handle, Owner::nothing) }?;
        return stream.call(function, args);
    }
    function.call(args)
}
