//! Calls a function: converts the arguments, chooses the stream, and lets go of the lock.

use crate::any::{Any, View};
use crate::arguments::{Arguments, Purpose};
use crate::arrays::exchange::Framework;
use crate::arrays::torch;
use crate::blocks::{self, Block};
use crate::interpreter::{self, Raised, Result};
use crate::optional::{TenonFunctionCallOrdered, TenonStreamCall, TenonStreamCallStaged};
use crate::thread::Thread;
use crate::value::Value;
use crate::{environment, error, hooks, results};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};
use tenon_sys::*;

/// Calls with more arguments than this allocate.
const INLINE_ARGUMENTS: usize = 24;

/// Converts `args`, and gives their address and count to `work`. Errors number them from `first`.
#[inline(always)]
fn with_converted<'py, T>(
    arguments: &mut Arguments<'_, 'py>,
    args: &[Bound<'py, PyAny>],
    first: isize,
    work: impl FnOnce(&Arguments<'_, 'py>, *mut TVMFFIAny, i32) -> Result<T>,
) -> Result<T> {
    let mut inline = [MaybeUninit::uninit(); INLINE_ARGUMENTS];
    let mut spilled = Vec::new();
    let count = i32::try_from(args.len()).map_err(error::no_memory)?;
    let views = if args.len() <= INLINE_ARGUMENTS {
        &mut inline[..]
    } else {
        spilled.try_reserve_exact(args.len()).map_err(error::no_memory)?;
        spilled.spare_capacity_mut()
    };
    for (position, (arg, view)) in args.iter().zip(views.iter_mut()).enumerate() {
        // SAFETY: `args` and `arguments` outlive `work`.
        match unsafe { arguments.convert(arg) } {
            Ok(converted) => view.write(converted),
            Err(raised) => return Err(arguments.blame(first + position as isize, raised)),
        };
    }
    work(arguments, views.as_mut_ptr().cast(), count)
}

/// # Safety
/// `call` touches no Python object, and writes a result that the caller owns.
#[inline(always)]
unsafe fn without_lock(py: Python<'_>, call: impl FnOnce(*mut TVMFFIAny) -> c_int) -> Result<Any> {
    let mut result = Any::NONE;
    // SAFETY: `call` touches no Python object, as this function requires.
    let status = unsafe { interpreter::detach(py, || call(result.as_mut_ptr())) };
    if status != 0 {
        // The ABI does not say what a failed call leaves there.
        result.leak();
        return Err(error::raise_in_python(py));
    }
    // A signal's handler raised, and the kernel finished all the same.
    if interpreter::has_exception(py) { Err(Raised) } else { Ok(result) }
}

/// Runs `work` with a framework's allocator, and its stream for a GPU, as the environment's. A
/// stream that the environment has already wins, and then the allocator would not suit it.
#[inline]
fn in_environment_of(framework: &Framework<'_>, work: impl FnOnce() -> Result<Any>) -> Result<Any> {
    let Framework { argument, device, .. } = framework;
    let mut old_stream = None;
    if !framework.is_on_the_cpu() {
        if !environment::stream(*device).is_null() {
            return work();
        }
        let stream = framework.current_stream(*device)?;
        // SAFETY: the framework's current stream outlives the call.
        old_stream = Some(unsafe { environment::replace(argument.py(), *device, stream) }?);
    }
    let result = match framework.allocator() {
        None => work(),
        // SAFETY: the allocator outlives the call, and setting a thread's own cannot fail.
        allocator => unsafe {
            let mut old_allocator = None;
            TVMFFIEnvSetDLPackManagedTensorAllocator(allocator, 0, &mut old_allocator);
            let result = work();
            TVMFFIEnvSetDLPackManagedTensorAllocator(old_allocator, 0, null_mut());
            result
        },
    };
    if let Some(old_stream) = old_stream {
        old_stream.restore();
    }
    result
}

#[inline(always)]
fn finish<'py>(
    py: Python<'py>,
    result: Any,
    arguments: &Arguments<'_, 'py>,
    block: Option<&Block>,
) -> Result<Bound<'py, PyAny>> {
    match results::scalar(py, result.view()) {
        Some(scalar) => {
            result.leak();
            scalar
        }
        None => results::from_kernel(py, result, arguments.framework.as_ref(), block),
    }
}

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
    Thread::with(|thread| {
        if thread.open_blocks.borrow().is_empty() {
            on_no_stream(py, thread, function, args)
        } else {
            blocks::hidden(py, thread, || on_no_stream(py, thread, function, args))
        }
    })
}

#[inline(always)]
fn on_no_stream<'py>(
    py: Python<'py>,
    thread: &Thread,
    function: View<'_>,
    args: &[Bound<'py, PyAny>],
) -> Result<Bound<'py, PyAny>> {
    let mut arguments = Arguments::new(py, thread, Purpose::Kernel, None);
    with_converted(&mut arguments, args, 0, |arguments, args, count| {
        let function = function.handle();
        let may_need_order = arguments.may_need_order;
        // SAFETY: the function and the arguments outlive the call.
        let call = || unsafe {
            without_lock(py, |out| match may_need_order {
                true => TenonFunctionCallOrdered(function, args, count, out),
                false => TVMFFIFunctionCall(function, args, count, out),
            })
        };
        let result = match &arguments.framework {
            None => call(),
            Some(framework) => in_environment_of(framework, call),
        };
        finish(py, result?, arguments, None)
    })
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
    Thread::with(|thread| {
        let mut arguments = Arguments::new(py, thread, Purpose::Kernel, Some(block));
        with_converted(&mut arguments, args, 0, |arguments, args, count| {
            if let Some(stray) = arguments.stray_device {
                let [its, ours] = [stray, block.device].map(|it| (it.device_type, it.device_id));
                hooks::warn_of_stray_tensor(py, its, ours)?;
            }
            // SAFETY: the stream, the function and the arguments outlive the call.
            let result = unsafe {
                without_lock(py, |out| TenonStreamCall(stream, function, args, count, out))
            };
            finish(py, result?, arguments, Some(block))
        })
    })
}

#[pyfunction]
pub fn call_on<'py>(
    stream: &Value,
    function: &Value,
    args: &Bound<'py, PyTuple>,
    written: u64,
) -> PyResult<Bound<'py, PyAny>> {
    let py = args.py();
    blocks::within(py, stream, |block| {
        let result = on_stream(py, block, function.view(), args.as_slice())?;
        note_writes(args.as_slice(), written)?;
        Ok(result)
    })
}

/// Tells autograd of each argument whose position has a bit in `written`.
#[inline(always)]
pub fn note_writes(args: &[Bound<'_, PyAny>], mut written: u64) -> Result<()> {
    while written != 0
        && let Some(argument) = args.get(written.trailing_zeros() as usize)
    {
        torch::note_write(argument)?;
        written &= written - 1;
    }
    Ok(())
}

/// The same for a staged call by its `access`, without which it writes all.
fn note_staged_writes(args: &[Bound<'_, PyAny>], access: Option<&[u8]>) -> Result<()> {
    const WRITE: u8 = TenonAccess::kTenonAccessWrite as u8;
    for (position, argument) in args.iter().enumerate() {
        if access.is_none_or(|access| access[position] & WRITE != 0) {
            torch::note_write(argument)?;
        }
    }
    Ok(())
}

#[pyfunction]
pub fn call_staged<'py>(
    stream: &Value,
    function: &Value,
    args: &Bound<'py, PyTuple>,
    access: Option<&[u8]>,
    written: Option<u64>,
) -> PyResult<Bound<'py, PyAny>> {
    if access.is_some_and(|access| access.len() != args.len()) {
        return Err(PyValueError::new_err("`access` needs one entry for each argument"));
    }
    let py = args.py();
    let handle = stream.view().handle();
    let function = function.view().handle();
    let modes = access.map_or(null(), <[u8]>::as_ptr);
    blocks::within(py, stream, |block| {
        Thread::with(|thread| {
            let mut arguments = Arguments::new(py, thread, Purpose::Kernel, Some(block));
            with_converted(&mut arguments, args.as_slice(), 0, |arguments, views, count| {
                // SAFETY: all outlive the call, and `modes` is NULL or has `count` bytes.
                let result = unsafe {
                    without_lock(py, |out| {
                        TenonStreamCallStaged(handle, function, views, modes, count, out)
                    })
                }?;
                match written.filter(|_| access.is_none()) {
                    Some(written) => note_writes(args.as_slice(), written)?,
                    None => note_staged_writes(args.as_slice(), access)?,
                }
                finish(py, result, arguments, Some(block))
            })
        })
    })
}

/// Calls one of the runtime's own functions, on no stream. The user's arguments start at `skip`.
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
    let result = Thread::with(|thread| {
        let mut arguments = Arguments::new(py, thread, Purpose::Runtime, block);
        // SAFETY: the function and the arguments outlive the call.
        with_converted(&mut arguments, args.as_slice(), -skip, |_, args, count| unsafe {
            without_lock(py, |out| TVMFFIFunctionCall(function, args, count, out))
        })
    });
    Ok(results::from_runtime(py, result?)?)
}
