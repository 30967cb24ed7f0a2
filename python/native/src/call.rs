//! Calls a function: converts the arguments, chooses the stream, and lets go of the lock.

use crate::any::{Any, View};
use crate::arguments::{Arguments, Purpose};
use crate::arrays::exchange::{self, Framework};
use crate::error::{self, check};
use crate::interpreter::{self, Raised, Result};
use crate::thread::{Block, Thread};
use crate::value::Value;
use crate::{hooks, results};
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
    let (mut inline, mut spilled) = ([MaybeUninit::uninit(); INLINE_ARGUMENTS], Vec::new());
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
    // SAFETY: by the caller's promise.
    let status = unsafe { interpreter::detach(py, || call(result.as_mut_ptr())) };
    if status != 0 {
        // The ABI does not say what a failed call leaves there.
        result.leak();
        return Err(error::raise_in_python(py));
    }
    // A signal's handler raised, and the kernel finished all the same.
    if interpreter::has_exception(py) { Err(Raised) } else { Ok(result) }
}

/// Runs `work` with `stream` as the environment's for one device of each of `types`.
fn with_stream(
    py: Python<'_>,
    (types, id): (&[i32], i32),
    stream: TVMFFIStreamHandle,
    work: &dyn Fn() -> Result<Any>,
) -> Result<Any> {
    let ([device_type, rest @ ..], mut old) = (types, null_mut()) else { return work() };
    // SAFETY: the stream outlives the call. Putting back what was there cannot fail.
    unsafe {
        check(py, TVMFFIEnvSetStream(*device_type, id, stream, &mut old))?;
        let result = with_stream(py, (rest, id), stream, work);
        TVMFFIEnvSetStream(*device_type, id, old, null_mut());
        result
    }
}

/// Runs `work` with a framework's allocator, and its stream for a GPU, as the environment's.
#[inline]
fn in_environment_of(framework: &Framework<'_>, work: impl Fn() -> Result<Any>) -> Result<Any> {
    let (py, allocator, mut old) = (framework.argument.py(), framework.allocator(), None);
    let work = || {
        if framework.is_on_the_cpu() {
            return work();
        }
        let places = (exchange::aliases(&framework.device.device_type), framework.device.device_id);
        with_stream(py, places, framework.current_stream()?, &work)
    };
    if allocator.is_none() {
        return work();
    }
    // SAFETY: the allocator outlives the call, and setting a thread's own cannot fail.
    unsafe {
        TVMFFIEnvSetDLPackManagedTensorAllocator(allocator, 0, &mut old);
        let result = work();
        TVMFFIEnvSetDLPackManagedTensorAllocator(old, 0, null_mut());
        result
    }
}

#[inline(always)]
fn finish<'py>(
    py: Python<'py>,
    result: Any,
    framework: Option<&Framework<'py>>,
) -> Result<Bound<'py, PyAny>> {
    match results::scalar(py, result.view()) {
        Some(scalar) => {
            result.leak();
            scalar
        }
        None => results::from_kernel(py, result, framework),
    }
}

/// Calls a kernel on this thread's innermost stream, or else as its arguments say.
#[inline(always)]
pub fn kernel<'py>(
    py: Python<'py>,
    function: View<'_>,
    args: &[Bound<'py, PyAny>],
) -> Result<Bound<'py, PyAny>> {
    Thread::with(|thread| {
        if let Some(block) = thread.innermost() {
            let result = on_stream(py, thread, &block, function, args);
            block.release(py);
            return result;
        }
        let mut arguments = Arguments::new(py, thread, Purpose::Call);
        with_converted(&mut arguments, args, 0, |arguments, args, count| {
            // SAFETY: the function and the arguments outlive the call.
            let call = || unsafe {
                without_lock(py, |out| TVMFFIFunctionCall(function.handle(), args, count, out))
            };
            let result = match &arguments.framework {
                None => call(),
                Some(framework) => in_environment_of(framework, call),
            };
            finish(py, result?, arguments.framework.as_ref())
        })
    })
}

#[inline(never)]
fn on_stream<'py>(
    py: Python<'py>,
    thread: &Thread,
    block: &Block,
    function: View<'_>,
    args: &[Bound<'py, PyAny>],
) -> Result<Bound<'py, PyAny>> {
    let (stream, function) = (block.stream.view().handle(), function.handle());
    let mut arguments = Arguments::new(py, thread, Purpose::CallOn(block.device));
    with_converted(&mut arguments, args, 0, |arguments, args, count| {
        if let Some(stray) = arguments.stray_device {
            let devices = [stray, block.device].map(|it| (it.device_type, it.device_id));
            hooks::call(py, "warn_of_stray_tensor", (devices[0], devices[1]))?;
        }
        // SAFETY: the stream, the function and the arguments outlive the call.
        let result =
            unsafe { without_lock(py, |out| TenonStreamCall(stream, function, args, count, out)) };
        finish(py, result?, None)
    })
}

/// Runs `work` in a `with` block of `stream`, which callbacks and imported arrays then follow.
fn in_block<T>(
    py: Python<'_>,
    stream: &Value,
    work: impl FnOnce(&Thread, &Block) -> Result<T>,
) -> PyResult<T> {
    let block = Block::new(py, stream)?;
    Thread::with(|thread| {
        thread.enter(block.clone());
        let result = work(thread, &block);
        thread.leave(stream);
        Ok(result?)
    })
}

#[pyfunction]
pub fn call_on<'py>(
    stream: &Value,
    function: &Value,
    args: &Bound<'py, PyTuple>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = args.py();
    in_block(py, stream, |thread, block| {
        on_stream(py, thread, block, function.view(), args.as_slice())
    })
}

#[pyfunction]
pub fn call_staged<'py>(
    stream: &Value,
    function: &Value,
    args: &Bound<'py, PyTuple>,
    access: Option<&[u8]>,
) -> PyResult<Bound<'py, PyAny>> {
    if access.is_some_and(|access| access.len() != args.len()) {
        return Err(PyValueError::new_err("`access` needs one entry for each argument"));
    }
    let (py, access) = (args.py(), access.map_or(null(), <[u8]>::as_ptr));
    in_block(py, stream, |thread, _| {
        let (stream, function) = (stream.view().handle(), function.view().handle());
        let mut arguments = Arguments::new(py, thread, Purpose::Runtime);
        with_converted(&mut arguments, args.as_slice(), 0, |_, args, count| {
            // SAFETY: all outlive the call, and `access` is NULL or has `count` bytes.
            let result = unsafe {
                without_lock(py, |out| {
                    TenonStreamCallStaged(stream, function, args, access, count, out)
                })
            };
            finish(py, result?, None)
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
    let (py, function) = (args.py(), function.view().handle());
    let result = Thread::with(|thread| {
        let mut arguments = Arguments::new(py, thread, Purpose::Runtime);
        // SAFETY: the function and the arguments outlive the call.
        with_converted(&mut arguments, args.as_slice(), -skip, |_, args, count| unsafe {
            without_lock(py, |out| TVMFFIFunctionCall(function, args, count, out))
        })
    });
    Ok(results::from_runtime(py, result?)?)
}
