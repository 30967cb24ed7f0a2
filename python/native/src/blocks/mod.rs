//! `with stream:` blocks.
//!
//! Tenon's functions follow the blocks of their task, which a context variable holds. A bare
//! `tvm_ffi` function knows only the environment, which belongs to the thread, so `open` also puts
//! a block's stream there.

mod open;

pub use open::OpenBlocks;

use crate::any::View;
use crate::device::{DeviceId, HOST, driver_of};
use crate::error::check;
use crate::interpreter::{Result, owned};
use crate::optional::{TenonStreamGetDevice, TenonStreamGetNative};
use crate::thread::Thread;
use crate::value::Value;
use once_cell::race::OnceBox;
use pyo3::exceptions::PyRuntimeError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::ThreadId;
use tenon_sys::{DLDevice, TVMFFIStreamHandle};

/// A stream that a `with` block or a call has chosen.
#[pyclass(frozen, module = "tenon._native")]
pub struct Block {
    stream: Value,
    pub device: DLDevice,
    /// The address of the driver's stream.
    native: usize,
    /// The only thread that follows it, where new threads inherit their parent's context. A pool's
    /// worker would otherwise stay for good in the block that it happened to be started in.
    only_thread: Option<ThreadId>,
}

/// How many blocks exist, so that a program with none does not read the variable. Relaxed: a
/// thread needs to count only the blocks in its own context, which it made or was handed.
static ALIVE: AtomicUsize = AtomicUsize::new(0);

struct TaskContext {
    /// A `ContextVar` of a tuple of blocks, with the innermost last.
    variable: Py<PyAny>,
    /// Whether a new thread starts with a copy of its parent's context.
    threads_inherit: bool,
}

#[inline]
fn context(py: Python<'_>) -> Result<&'static TaskContext> {
    #[cold]
    fn create(py: Python<'_>) -> Result<Box<TaskContext>> {
        let flags = py.import("sys")?.getattr("flags")?;
        let flag = flags.getattr_opt("thread_inherit_context")?;
        let threads_inherit = flag.map_or(Ok(false), |flag| flag.is_truthy())?;
        let no_blocks = PyTuple::empty(py);
        // SAFETY: the lock is held, and the name is a C string.
        let variable =
            unsafe { owned(py, ffi::PyContextVar_New(c"tenon".as_ptr(), no_blocks.as_ptr())) };
        Ok(Box::new(TaskContext { variable: variable?.unbind(), threads_inherit }))
    }
    static CONTEXT: OnceBox<TaskContext> = OnceBox::new();
    CONTEXT.get_or_try_init(|| create(py))
}

impl Block {
    fn new<'py>(py: Python<'py>, stream: &Value) -> Result<Bound<'py, Self>> {
        let mut device = HOST;
        let mut native = null_mut();
        // SAFETY: the handle is NULL or an object.
        unsafe {
            check(py, TenonStreamGetDevice(stream.view().handle(), &mut device))?;
            check(py, TenonStreamGetNative(stream.view().handle(), &mut native))?;
        }
        let only_thread = context(py)?.threads_inherit.then(|| std::thread::current().id());
        let stream = Value::retain(stream.view());
        ALIVE.fetch_add(1, Relaxed);
        Ok(Bound::new(py, Self { stream, device, native: native as usize, only_thread })?)
    }

    #[inline]
    pub fn stream(&self) -> View<'_> {
        self.stream.view()
    }

    #[inline]
    pub fn native(&self) -> TVMFFIStreamHandle {
        self.native as TVMFFIStreamHandle
    }

    /// Whether this stream is the one for work on a tensor of that device.
    #[inline]
    pub fn serves(&self, device: DLDevice) -> bool {
        driver_of(device) == self.device
    }

    #[inline]
    fn is_followed_here(&self) -> bool {
        self.only_thread.is_none_or(|thread| thread == std::thread::current().id())
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        ALIVE.fetch_sub(1, Relaxed);
    }
}

#[inline]
fn of_this_task(py: Python<'_>) -> Result<Bound<'_, PyTuple>> {
    let mut blocks = null_mut();
    // SAFETY: the lock is held. The variable has a default, and only ever holds a tuple.
    unsafe {
        ffi::PyContextVar_Get(context(py)?.variable.as_ptr(), null_mut(), &mut blocks);
        Ok(owned(py, blocks)?.cast_into_unchecked())
    }
}

fn set_for_this_task<'py>(py: Python<'py>, blocks: Vec<Bound<'py, PyAny>>) -> Result<()> {
    let blocks = PyTuple::new(py, blocks)?;
    // SAFETY: the lock is held, and the result is a new token or NULL.
    unsafe { owned(py, ffi::PyContextVar_Set(context(py)?.variable.as_ptr(), blocks.as_ptr())) }?;
    Ok(())
}

/// False if no task of any thread is in a block.
#[inline]
pub fn any_exist() -> bool {
    ALIVE.load(Relaxed) != 0
}

/// This task's innermost block of those that are `wanted`.
#[inline]
fn find(py: Python<'_>, wanted: impl Fn(&Block) -> bool) -> Result<Option<Bound<'_, Block>>> {
    if !any_exist() {
        return Ok(None);
    }
    for block in of_this_task(py)?.as_slice().iter().rev() {
        // SAFETY: only `push` adds to the tuple.
        let block = unsafe { block.cast_unchecked::<Block>() };
        if block.get().is_followed_here() && wanted(block.get()) {
            return Ok(Some(block.clone()));
        }
    }
    Ok(None)
}

#[inline(always)]
pub fn innermost(py: Python<'_>) -> Result<Option<Bound<'_, Block>>> {
    find(py, |_| true)
}

fn push(block: &Bound<'_, Block>) -> Result<()> {
    let mut blocks = of_this_task(block.py())?.as_slice().to_vec();
    blocks.push(block.clone().into_any());
    set_for_this_task(block.py(), blocks)
}

fn remove(block: &Bound<'_, Block>) -> Result<()> {
    let blocks = of_this_task(block.py())?;
    let others = blocks.iter().filter(|other| !other.is(block)).collect();
    set_for_this_task(block.py(), others)
}

/// Runs `work` in a block of `stream`, which callbacks and the producers of arrays then follow.
pub fn within<T>(
    py: Python<'_>,
    stream: &Value,
    work: impl FnOnce(&Block) -> Result<T>,
) -> PyResult<T> {
    let block = Block::new(py, stream)?;
    push(&block)?;
    let result = work(block.get()).map_err(PyErr::from);
    remove(&block)?;
    result
}

/// `Stream.__enter__`.
#[pyfunction]
pub fn enter(py: Python<'_>, stream: &Value) -> PyResult<()> {
    let block = Block::new(py, stream)?;
    Thread::with(|thread| {
        thread.open_blocks.open(&block)?;
        let pushed = push(&block);
        if pushed.is_err() {
            thread.open_blocks.close(stream.view(), Some(&block));
        }
        Ok(pushed?)
    })
}

/// `Stream.__exit__`. Tasks and generators leave their blocks in any order, and the event loop may
/// close a generator from another task than the one that ran it.
#[pyfunction]
pub fn leave(py: Python<'_>, stream: &Value) -> PyResult<()> {
    let handle = stream.view().handle();
    let block = find(py, |block| block.stream().handle() == handle)?;
    let was_open = Thread::with(|thread| thread.open_blocks.close(stream.view(), block.as_ref()));
    match block {
        Some(block) => Ok(remove(&block)?),
        None if was_open => Ok(()),
        None => Err(PyRuntimeError::new_err("this thread is in no `with` block of that stream")),
    }
}

/// The stream of this task's innermost block on a device, if it is in one.
#[pyfunction]
pub fn chosen_stream(py: Python<'_>, device: DeviceId) -> PyResult<Option<Value>> {
    let block = find(py, |block| block.serves(device.0))?;
    Ok(block.map(|block| Value::retain(block.get().stream())))
}

/// The native stream that a kernel called now would get for a device.
#[pyfunction]
pub fn stream_for(py: Python<'_>, device: DeviceId) -> PyResult<usize> {
    let native = match find(py, |block| block.serves(device.0))? {
        Some(block) => block.get().native(),
        None => Thread::with(|thread| thread.open_blocks.stream_beneath(device.0)),
    };
    Ok(native as usize)
}
