//! Calls a function on a stream.

use super::admit::{Mode, Ticket, tensors_among};
use super::object::Stream;
use crate::abi::{DLTensor, TVMFFIAny, index};
use crate::device::command::{Command, SavedCall};
use crate::device::lease;
use crate::device::track::Call;
use crate::env;
use crate::error::Result;
use crate::function::{FunctionObj, arguments};
use crate::object::{Object, ObjectRef};
use crate::tensor;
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

/// The tensor objects among the arguments, at any depth, and with `all` every object argument too.
#[cold]
pub(super) fn objects_in(args: &[AnyView<'_>], all: bool) -> Result<Vec<ObjectRef>> {
    let mut objects = Vec::new();
    for arg in args.iter().filter_map(|arg| arg.normalized()) {
        // A stream holds the graphs that it runs, so a graph that held a stream could form a cycle.
        let is_kept = |object: &&Object| all && object.downcast::<Stream>().is_none();
        objects.try_reserve(1)?;
        objects.extend(arg.as_object().filter(is_kept).map(ToOwned::to_owned));
        let failure = tensor::find_in(&arg, |tensor| {
            let reserved = objects.try_reserve(1);
            reserved.map(|()| objects.extend(tensor.as_object().map(ToOwned::to_owned))).err()
        })?;
        failure.map_or(Ok(()), Err)?;
    }
    Ok(objects)
}

/// Calls a function with strides for each `DLTensor*` that has none, since prebuilt kernels read
/// them unchecked. A typical call's copies fit on the stack.
#[inline(never)]
pub(super) fn call_with_strides(function: &FunctionObj, args: &[AnyView<'_>]) -> Result<Any> {
    let (mut tensors, mut strides) =
        (SmallVec::<[DLTensor; 8]>::new(), SmallVec::<[i64; 32]>::new());
    let mut passed = SmallVec::<[TVMFFIAny; 16]>::new();
    let no_memory = |_| crate::error::Error::no_memory("a call's arguments");
    passed.try_reserve(args.len()).map_err(no_memory)?;
    let bare = args.iter().filter(|arg| without_strides(arg).is_some());
    for layout in bare.filter_map(|arg| arg.tensor_layout()) {
        let (raw, shape) = layout.map(|layout| (layout.raw, layout.shape))?;
        tensors
            .try_reserve(1)
            .and_then(|()| strides.try_reserve(shape.len()))
            .map_err(no_memory)?;
        tensors.push(*raw);
        let first = strides.len();
        strides.extend(
            shape
                .iter()
                .rev()
                .scan(1, |compact, &extent| Some(std::mem::replace(compact, *compact * extent))),
        );
        strides[first..].reverse();
    }
    // The vectors have stopped growing, so their addresses are final.
    let (mut copies, mut next_strides) = (tensors.iter_mut(), strides.as_mut_ptr());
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

#[inline(always)]
fn call_function(function: &FunctionObj, args: &[AnyView<'_>], lacks_strides: bool) -> Result<Any> {
    if lacks_strides { call_with_strides(function, args) } else { function.call(args) }
}

impl Stream {
    #[inline]
    pub(crate) fn call(&self, function: &FunctionObj, args: &[AnyView<'_>]) -> Result<Any> {
        let (ticket, mut lacks_strides, mut has_other_types) = (self.admit()?, false, false);
        if ticket.mode != Mode::Live {
            return self.call_general(ticket, function, args);
        }
        let (moves, mut needs_holding) = (lease::moves(), false);
        for arg in args.iter().filter(|arg| arg.type_index() >= index::DLTENSOR_PTR) {
            if let Some(tensor) = arg.downcast::<DLTensor>() {
                needs_holding |= !self.acquire_tensor(tensor)?;
                has_other_types |= self.is_of_other_type(tensor);
            } else if is_indirect(arg) && !self.inner.is_synchronous() {
                return self.call_general(ticket, function, args);
            } else {
                lacks_strides |= without_strides(arg).is_some();
            }
        }
        if self.inner.is_synchronous() {
            return self.as_environment(|| call_function(function, args, lacks_strides));
        }
        // The value stays here, since moving a `Result<Any>` out through each scope is slow.
        let mut value = Any::NONE;
        let result =
            self.as_current(|| call_function(function, args, lacks_strides).map(|it| value = it));
        if has_other_types {
            self.note_arguments(&ticket, tensors_among(args));
        }
        drop(ticket);
        // Memory that was on this stream before the call needs no hold, unless some has moved
        // since. A move that begins after this check waits for the work that has just been queued.
        if needs_holding || moves != lease::moves() {
            self.hold_all(tensors_among(args));
        }
        result.map(|()| value)
    }

    /// The general case: a capture, or arguments that may hide tensors.
    #[inline(never)]
    fn call_general(
        &self,
        ticket: Ticket,
        function: &FunctionObj,
        args: &[AnyView<'_>],
    ) -> Result<Any> {
        let is_captured = ticket.mode == Mode::Captured;
        let objects = objects_in(args, is_captured)?;
        if ticket.mode == Mode::Recording {
            return self
                .record(Command::Call(SavedCall::new(function, args, objects)?))
                .map(|()| Any::NONE);
        }
        let objects = objects.iter().map(|object| &**object);
        self.acquire(&ticket, objects.clone())?;
        let result = self.as_current(|| call_with_strides(function, args));
        self.note_arguments(&ticket, objects.clone());
        self.keep(ticket, objects.chain(is_captured.then(|| function.as_object())), result)
    }

    /// Runs a caller's code with this stream as the environment's, and its device current.
    #[inline(always)]
    pub(super) fn as_current<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        Call::scope(self.inner.id, || self.as_environment(|| self.context().run_foreign(body)))
    }

    #[inline(always)]
    fn as_environment<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        let device = self.device.id;
        let outer = env::stream::replace(device, self.native())?;
        // An alias has the same id and a valid type, so setting it cannot fail.
        let alias =
            self.queue.alias.map(|alias| (alias, env::stream::replace(alias, self.native())));
        let result = body();
        if let Some((alias, outer)) = alias {
            env::stream::replace(alias, outer?)?;
        }
        env::stream::replace(device, outer)?;
        result
    }
}
