//! Calls a function: converts the arguments, chooses the stream, and releases the interpreter lock.

use crate::any::{Any, View};
use crate::arguments::{Converter, Purpose};
use crate::blocks::{self, Block};
use crate::function::Callable;
use crate::interpreter::{self, Raised, Result};
use crate::optional::{TenonFunctionCallOrdered, TenonStreamCall, TenonStreamCallStaged};
use crate::placement::Placement;
use crate::temporaries::Temporaries;
use crate::thread::Thread;
use crate::value::Value;
use crate::{autograd, error, results};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::ptr::null;
use tenon_sys::*;

/// Calls with more arguments than this allocate.
const INLINE_ARGUMENTS: usize = 24;

/// Calls a kernel on this task's innermost stream, or else as its arguments say.
#[inline(always)]
pub fn kernel<'py>(
    py: Python<'py>,
    function: View<'_>,
    args: &[Bound<'py, PyAny>],
) -> Result<Bound<'py, PyAny>> {
    if let Some(block) = blocks::innermost(py)? {
        return on_stream(py, block.get(), function, args);
    }
    Thread::with(
        #[inline(always)]
        |thread| {
            if thread.open_blocks.is_empty() {
                on_no_stream(py, thread, function, args)
            } else {
                // The open blocks are those of the thread's other tasks.
                thread.open_blocks.hide_during(py, || on_no_stream(py, thread, function, args))
            }
        },
    )
}

#[inline(always)]
fn on_no_stream<'py>(
    py: Python<'py>,
    thread: &Thread,
    function: View<'_>,
    args: &[Bound<'py, PyAny>],
) -> Result<Bound<'py, PyAny>> {
    let function = function.handle();
    let temporaries = Temporaries::new(py, thread);
    let mut converter = Converter::new(&temporaries, Purpose::Kernel, None);
    with_converted(
        &mut converter,
        args,
        0,
        #[inline(always)]
        |placement, Packed { values, count }| {
            let call = |out| match placement.may_need_order {
                // SAFETY: the function and its arguments outlive the call.
                true => unsafe { TenonFunctionCallOrdered(function, values, count, out) },
                // SAFETY: the function and its arguments outlive the call.
                false => unsafe { TVMFFIFunctionCall(function, values, count, out) },
            };
            let result = placement.in_frameworks_environment(
                // SAFETY: `call` only calls the library, which writes an owned result.
                #[inline(always)]
                || unsafe { without_lock(py, call) },
            )?;
            results::from_kernel(py, result, placement)
        },
    )
}

#[inline(never)]
fn on_stream<'py>(
    py: Python<'py>,
    block: &Block,
    function: View<'_>,
    args: &[Bound<'py, PyAny>],
) -> Result<Bound<'py, PyAny>> {
    let stream = block.stream().handle();
    let function = function.handle();
    Converter::with(py, Purpose::Kernel, Some(block), |converter| {
        with_converted(converter, args, 0, |placement, Packed { values, count }| {
            placement.warn_of_stray_tensor(py)?;
            // SAFETY: the stream, the function and its arguments outlive the call.
            let result = unsafe {
                without_lock(py, |out| TenonStreamCall(stream, function, values, count, out))
            }?;
            results::from_kernel(py, result, placement)
        })
    })
}

/// `Stream.call`.
#[pyfunction]
pub fn call_on<'py>(
    stream: &Value,
    function: &Callable,
    args: &Bound<'py, PyTuple>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = args.py();
    let target = function.target()?;
    let written = autograd::check_writes(args.as_slice(), target.written.unwrap_or(0))?;
    blocks::within(py, stream, |block| {
        let result = on_stream(py, block, target.function(), args.as_slice())?;
        autograd::note_writes(args.as_slice(), written)?;
        Ok(result)
    })
}

/// `Stream.call_staged`. `access` has a `TenonAccess` for each argument.
#[pyfunction]
pub fn call_staged<'py>(
    stream: &Value,
    function: &Callable,
    args: &Bound<'py, PyTuple>,
    access: Option<&[u8]>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = args.py();
    let args = args.as_slice();
    if access.is_some_and(|access| access.len() != args.len()) {
        return Err(PyValueError::new_err("`access` needs one entry for each argument"));
    }
    let target = function.target()?;
    autograd::check_writes(args, target.written.unwrap_or(0))?;
    let function = target.function().handle();
    let modes = access.map_or(null(), <[u8]>::as_ptr);
    blocks::within(py, stream, |block| {
        let stream = block.stream().handle();
        Converter::with(py, Purpose::Kernel, Some(block), |converter| {
            with_converted(converter, args, 0, |placement, Packed { values, count }| {
                let call = |out| {
                    // SAFETY: all outlive the call, and `modes` is NULL or has `count` bytes.
                    unsafe { TenonStreamCallStaged(stream, function, values, modes, count, out) }
                };
                // SAFETY: `call` only calls the library, which writes an owned result.
                let result = unsafe { without_lock(py, call) }?;
                autograd::note_staged_writes(args, access, target.written)?;
                results::from_kernel(py, result, placement)
            })
        })
    })
}

/// Calls one of the runtime's own functions, on no stream. Errors number the arguments from
/// `skip`, where the user's start.
#[pyfunction]
#[pyo3(signature = (function, *args, skip=0))]
pub fn call_global<'py>(
    function: &Value,
    args: &Bound<'py, PyTuple>,
    skip: isize,
) -> PyResult<Bound<'py, PyAny>> {
    let py = args.py();
    let function = function.view().handle();
    let block = blocks::innermost(py)?;
    let block = block.as_ref().map(Bound::get);
    let result = Converter::with(py, Purpose::Runtime, block, |converter| {
        with_converted(converter, args.as_slice(), -skip, |_, Packed { values, count }| {
            // SAFETY: the function and its arguments outlive the call.
            unsafe { without_lock(py, |out| TVMFFIFunctionCall(function, values, count, out)) }
        })
    })?;
    Ok(results::from_runtime(py, result)?)
}

/// Arguments, as the C functions take them.
struct Packed {
    values: *mut TVMFFIAny,
    count: i32,
}

/// Converts `args`, which are valid during `work`. An error numbers them from `first_position`.
#[inline(always)]
fn with_converted<'a, 'py, T>(
    converter: &mut Converter<'a, 'py>,
    args: &[Bound<'py, PyAny>],
    first_position: isize,
    work: impl FnOnce(&Placement<'a, 'py>, Packed) -> Result<T>,
) -> Result<T> {
    let count = i32::try_from(args.len()).map_err(error::no_memory)?;
    let mut inline = [MaybeUninit::uninit(); INLINE_ARGUMENTS];
    let mut spilled = Vec::new();
    let slots = if args.len() <= INLINE_ARGUMENTS {
        &mut inline[..]
    } else {
        spilled.try_reserve_exact(args.len()).map_err(error::no_memory)?;
        spilled.spare_capacity_mut()
    };
    for (index, (arg, slot)) in args.iter().zip(slots.iter_mut()).enumerate() {
        slot.write(converter.argument(arg, first_position + index as isize)?);
    }
    work(&converter.placement, Packed { values: slots.as_mut_ptr().cast(), count })
}

/// # Safety
/// `call` touches no Python object. If it returns 0, it has written a result that the caller owns.
#[inline(always)]
unsafe fn without_lock(py: Python<'_>, call: impl FnOnce(*mut TVMFFIAny) -> c_int) -> Result<Any> {
    let mut result = Any::NONE;
    // SAFETY: `call` touches no Python object, as this function requires.
    let status = unsafe { interpreter::detach(py, || call(result.as_mut_ptr())) };
    if status != 0 {
        // The ABI does not say what a failed call leaves in its result.
        result.leak();
        return Err(error::raise_in_python(py));
    }
    // A signal's handler may have raised during a kernel that finished all the same.
    if interpreter::has_exception(py) { Err(Raised) } else { Ok(result) }
}
