//! What each thread keeps between calls: its `with` blocks, and its spare tensor objects.

use crate::any::Any;
use crate::arrays::lent::Pool;
use crate::error::check;
use crate::value::{Value, release_without_lock};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use std::cell::RefCell;
use std::ptr::null_mut;
use std::rc::Rc;
use tenon_sys::*;

/// A stream that a `with` block or a call has chosen.
pub struct Block {
    pub stream: Any,
    pub device: DLDevice,
}

impl Block {
    pub fn new(py: Python<'_>, stream: &Value) -> PyResult<Rc<Self>> {
        let mut device = DLDevice { device_type: 0, device_id: 0 };
        // SAFETY: the handle is NULL or an object.
        check(py, unsafe { TenonStreamGetDevice(stream.view().handle(), &mut device) })?;
        Ok(Rc::new(Self { stream: Any::retain(stream.view()), device }))
    }

    /// A callback may have left the block, so that a call holds the stream's last reference.
    #[inline]
    pub fn release(self: Rc<Self>, py: Python<'_>) {
        if let Some(block) = Rc::into_inner(self) {
            release_without_lock(py, block.stream);
        }
    }
}

pub struct Thread {
    /// Innermost last. It is never borrowed while other code runs.
    blocks: RefCell<Vec<Rc<Block>>>,
    pub pool: Pool,
}

thread_local! {
    static THREAD: Thread = const { Thread::new() };
}

impl Thread {
    const fn new() -> Self {
        Self { blocks: RefCell::new(Vec::new()), pool: Pool::new() }
    }

    /// A thread that is ending, and has lost its state, gets an empty one.
    #[inline(always)]
    pub fn with<T>(work: impl FnOnce(&Self) -> T) -> T {
        let stand_in;
        work(match THREAD.try_with(std::ptr::from_ref) {
            // SAFETY: a thread's locals are not destroyed while it is in this function.
            Ok(thread) => unsafe { &*thread },
            Err(_) => {
                stand_in = Self::new();
                &stand_in
            }
        })
    }

    #[inline]
    pub fn innermost(&self) -> Option<Rc<Block>> {
        self.blocks.borrow().last().cloned()
    }

    pub fn enter(&self, block: Rc<Block>) {
        self.blocks.borrow_mut().push(block);
    }

    /// Generators and coroutines can leave their blocks in any order. The caller's reference to
    /// the stream means that this is not the last.
    pub fn leave(&self, stream: &Value) -> bool {
        let mut blocks = self.blocks.borrow_mut();
        let is_its = |block: &Rc<Block>| block.stream.view().handle() == stream.view().handle();
        blocks.iter().rposition(is_its).map(|at| blocks.remove(at)).is_some()
    }
}

#[pyfunction]
pub fn enter(py: Python<'_>, stream: &Value) -> PyResult<()> {
    Block::new(py, stream).map(|block| Thread::with(|thread| thread.enter(block)))
}

#[pyfunction]
pub fn leave(stream: &Value) -> PyResult<()> {
    (Thread::with(|thread| thread.leave(stream)).then_some(()))
        .ok_or_else(|| PyRuntimeError::new_err("this thread is in no `with` block of that stream"))
}

#[pyfunction]
pub fn innermost() -> Option<Value> {
    Thread::with(Thread::innermost).map(|block| Value::new(Any::retain(block.stream.view())))
}

#[inline]
pub fn environment_stream(device: DLDevice) -> TVMFFIStreamHandle {
    // SAFETY: any numbers will do.
    unsafe { TVMFFIEnvGetStream(device.device_type, device.device_id) }
}

/// The native stream that a kernel called now would get for a device.
#[pyfunction]
pub fn stream_for(py: Python<'_>, device_type: i32, device_id: i32) -> PyResult<usize> {
    let device = DLDevice { device_type, device_id };
    let Some(block) = Thread::with(Thread::innermost).filter(|block| block.device == device) else {
        return Ok(environment_stream(device) as usize);
    };
    let mut native = null_mut();
    // SAFETY: the handle is a stream's.
    check(py, unsafe { TenonStreamGetNative(block.stream.view().handle(), &mut native) })?;
    Ok(native as usize)
}
