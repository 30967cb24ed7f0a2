//! Calls a function on a stream.

use super::access::Access;
use super::allocation::Allocation;
use super::declared::wait_for_host_arguments;
use super::device::Device;
use super::graph_pool::CaptureMemory;
use super::hal::StreamHandle;
use super::steps::{SavedCall, Step};
use super::stream::Stream;
use super::submit::Use;
use super::thread::ActiveCall;
use crate::abi::{DLDevice, DLTensor, TVMFFIAny, device_type, index};
use crate::env;
use crate::error::{Result, TryPush, try_collect};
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
    if value.type_index() != index::DLTENSOR_PTR {
        return None;
    }
    let raw = value.as_dltensor()?;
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

/// The uses of the arguments that are tensor objects.
#[inline(always)]
fn direct_uses<'a>(
    args: &'a [AnyView<'_>],
    signature: Option<&'a Signature>,
) -> impl Iterator<Item = Use<'a>> + Clone {
    args.iter().enumerate().filter_map(move |(position, arg)| {
        let tensor = arg.downcast::<DLTensor>()?;
        Some(use_of(tensor, signature, position))
    })
}

/// Calls a function with strides for each `DLTensor*` that has none, since prebuilt kernels read
/// them unchecked. A typical call's copies fit on the stack.
#[inline(never)]
pub(super) fn call_with_strides(function: &FunctionObj, args: &[AnyView<'_>]) -> Result<Any> {
    let mut tensors = SmallVec::<[DLTensor; 8]>::new();
    let mut strides = SmallVec::<[i64; 32]>::new();
    let mut passed = SmallVec::<[TVMFFIAny; 16]>::new();
    for arg in args.iter().filter(|arg| without_strides(arg).is_some()) {
        let layout = arg.tensor_layout().expect("it is a `DLTensor*`")?;
        tensors.try_push(*layout.raw)?;
        let first = strides.len();
        let mut stride = 1;
        for extent in layout.shape.iter().rev() {
            strides.try_push(stride)?;
            stride *= extent;
        }
        strides[first..].reverse();
    }
    // The vectors have stopped growing, so their addresses are final.
    let mut copies = tensors.iter_mut();
    let mut next_strides = strides.as_mut_ptr();
    for arg in args {
        if without_strides(arg).is_none() {
            passed.try_push(arg.raw())?;
            continue;
        }
        let copy = copies.next().expect("each such argument was copied");
        copy.strides = next_strides;
        next_strides = next_strides.wrapping_add(copy.ndim as usize);
        let address = AnyView::from(std::ptr::from_mut(copy) as i64);
        passed.try_push(TVMFFIAny { type_index: index::DLTENSOR_PTR, ..address.raw() })?;
    }
    // SAFETY: each value is an argument, or points at the copies above, which outlive the call.
    function.call(unsafe { arguments(passed.as_ptr(), passed.len() as i64) }?)
}

/// A tensor inside a container or an rvalue, with the position of that argument.
struct NestedTensor {
    position: usize,
    tensor: Tensor,
}

impl Stream {
    /// Calls a function with this stream as the environment's. The stream keeps the tensor objects
    /// among the arguments until their work is done.
    ///
    /// # Safety
    /// A capture on the CPU saves the arguments. There, the memory of each bare `DLTensor*` must last
    /// for every launch of the graph, and no thread may change a List or a Dict during one.
    #[inline]
    pub(crate) unsafe fn call(&self, function: &FunctionObj, args: &[AnyView<'_>]) -> Result<Any> {
        let signature = function.signature();
        let is_elsewhere =
            |arg: &AnyView| arg.as_dltensor().is_some_and(|tensor| tensor.device != self.device.id);
        let is_unusual = |arg: &AnyView| {
            is_indirect(arg)
                || without_strides(arg).is_some()
                || (signature.is_some() && is_elsewhere(arg))
        };
        if !self.state.is_live() || args.iter().any(is_unusual) {
            // SAFETY: it requires what this function does.
            return unsafe { self.call_general(function, args) };
        }
        let uses = direct_uses(args, signature);
        // The value stays here, since moving a `Result<Any>` out through each scope is slow.
        let mut value = Any::NONE;
        self.submit_without_step(
            uses,
            #[inline(always)]
            || {
                self.as_current(
                    #[inline(always)]
                    || {
                        value = function.call(args)?;
                        Ok(())
                    },
                )
            },
        )?;
        Ok(value)
    }

    /// For a capture, and for arguments that may hide tensors, need strides, or are declared and on
    /// another device.
    ///
    /// # Safety
    /// As for `call`.
    #[inline(never)]
    unsafe fn call_general(&self, function: &FunctionObj, args: &[AnyView<'_>]) -> Result<Any> {
        let recorder = self.recorder()?;
        let signature = function.signature();
        if let Some(signature) = signature {
            if let Some(gpu) = self.other_gpu_of(function, signature, args)? {
                // SAFETY: it requires what this function does.
                return unsafe { call_in_environment(gpu.id, function, args) };
            }
            if !self.device.is_cpu() {
                wait_for_host_arguments(signature, args)?;
            }
        }
        let mut nested = Vec::new();
        for (position, arg) in args.iter().enumerate().filter(|(_, arg)| is_indirect(arg)) {
            for tensor in tensors_in(arg)? {
                nested.try_push(NestedTensor { position, tensor })?;
            }
        }
        let objects = match &recorder {
            Some(recorder) => objects_to_keep(function, args, &nested, &recorder.memory)?,
            None => Vec::new(),
        };
        let nested_uses =
            nested.iter().map(|inner| use_of(&inner.tensor, signature, inner.position));
        let object_uses = objects.iter().map(|object| Use::object(object, None));
        let uses = direct_uses(args, signature).chain(nested_uses).chain(object_uses);

        let mut value = Any::NONE;
        let work = || {
            self.as_current(|| {
                value = call_with_strides(function, args)?;
                Ok(())
            })
        };
        let save = |memory: &CaptureMemory| {
            if let Some(signature) = signature {
                signature.verify(&function.name().unwrap_or_default(), args)?;
            }
            let tensors = try_collect(nested.iter().map(|inner| Ok(inner.tensor.clone())))?;
            // SAFETY: the arguments stay valid for every launch, as this function requires.
            let call = unsafe { SavedCall::new(function, args, tensors, memory) }?;
            Ok(Step::Call(call))
        };
        self.submit(uses, work, save)?;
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
                let outer_call = ActiveCall::enter(gpu.id);
                let result = gpu.native.context.run_foreign(body);
                ActiveCall::leave(outer_call);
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
/// that they own. `nested` is in the order of the arguments.
fn objects_to_keep(
    function: &FunctionObj,
    args: &[AnyView<'_>],
    nested: &[NestedTensor],
    memory: &CaptureMemory,
) -> Result<Vec<ObjectRef>> {
    let holds_temporary = |position| {
        let first = nested.partition_point(|inner| inner.position < position);
        let mut inside = nested[first..].iter().take_while(|inner| inner.position == position);
        inside.any(|inner| memory.temporary_of(&inner.tensor).is_some())
    };
    let mut objects = vec![function.as_object().to_owned()];
    for (position, arg) in args.iter().enumerate() {
        let Some(value) = arg.normalized() else { continue };
        let Some(object) = value.as_object() else { continue };
        let is_tensor = object.downcast::<DLTensor>().is_some();
        // A stream keeps the graphs that it runs, so a graph that kept a stream could form a cycle.
        let is_stream = object.downcast::<Stream>().is_some();
        // A container would keep the capture from reusing a temporary in it.
        if !is_tensor && !is_stream && !holds_temporary(position) {
            objects.try_push(object.to_owned())?;
        }
    }
    Ok(objects)
}

/// Calls a function as it is, unless an argument has stream-ordered memory. Then the call is
/// submitted to the environment's stream for that tensor's device.
///
/// # Safety
/// As for [`Stream::call`].
pub(crate) unsafe fn call_ordered(function: &FunctionObj, args: &[AnyView<'_>]) -> Result<Any> {
    let Some(place) = first_stream_ordered(args)? else { return function.call(args) };
    // SAFETY: it requires what this function does.
    unsafe { call_in_environment(place, function, args) }
}

/// Calls on the environment's stream for `place`.
///
/// # Safety
/// As for [`Stream::call`].
unsafe fn call_in_environment(
    place: DLDevice,
    function: &FunctionObj,
    args: &[AnyView<'_>],
) -> Result<Any> {
    let mut handle = env::stream::get(place);
    // It has no handle that other threads can use, and is ordered with the default stream.
    if handle.addr() == StreamHandle::PER_THREAD {
        handle = std::ptr::null_mut();
    }
    // SAFETY: the environment's stream stays valid while it is set, which outlasts this call. The
    // arguments are as this function requires.
    unsafe {
        let stream = Stream::wrap(Device::get(place)?, handle, Owner::nothing)?;
        stream.call(function, args)
    }
}

/// The device of the first tensor with stream-ordered memory, at any depth in the arguments.
fn first_stream_ordered(args: &[AnyView<'_>]) -> Result<Option<DLDevice>> {
    let device_if_ordered = |value: &Value| {
        let tensor = value.downcast::<DLTensor>()?;
        let is_cpu = tensor.device.device_type == device_type::CPU;
        (!is_cpu && Allocation::has_stream_order(tensor)).then_some(tensor.device)
    };
    for arg in args {
        let found = match arg.normalized() {
            Some(container) if is_indirect(arg) => tensor::find_in(&container, device_if_ordered)?,
            _ => device_if_ordered(arg),
        };
        if found.is_some() {
            return Ok(found);
        }
    }
    Ok(None)
}
