//! Enters and leaves the interpreter, on any thread and at any time in its life.
//!
//! Before 3.14, CPython ends a daemon thread that asks for the lock during finalization with
//! `pthread_exit`. That unwinds the stack, which aborts the process at the first Rust or `noexcept`
//! frame. So whatever may take the lock, and so all Python code, is called from this module, which
//! parks such a thread for good, as later versions do themselves.

use pyo3::PyTypeInfo;
use pyo3::exceptions::PySystemError;
use pyo3::ffi::{self, PyGILState_STATE, PyObject, PyThreadState};
use pyo3::prelude::*;
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;

/// An exception is set in the interpreter. Unlike a `PyErr`, this costs nothing to return, and
/// holds no reference whose release PyO3 would put off outside its own entry points.
pub struct Raised;

pub type Result<T> = std::result::Result<T, Raised>;

impl From<PyErr> for Raised {
    #[cold]
    fn from(error: PyErr) -> Self {
        attach(|py| error.restore(py));
        Self
    }
}

impl From<Raised> for PyErr {
    #[cold]
    fn from(_: Raised) -> Self {
        Python::attach(PyErr::fetch)
    }
}

unsafe extern "C-unwind" {
    fn PyEval_RestoreThread(state: *mut PyThreadState);
    fn PyGILState_Ensure() -> PyGILState_STATE;
    fn PyGILState_Release(state: PyGILState_STATE);
    fn PyErr_CheckSignals() -> c_int;
    fn Py_DecRef(object: *mut PyObject);
    fn PyObject_VectorcallDict(
        callable: *mut PyObject,
        args: *const *mut PyObject,
        count: usize,
        keywords: *mut PyObject,
    ) -> *mut PyObject;
}

/// Parks the thread for good if it is dropped.
struct Park;

impl Drop for Park {
    fn drop(&mut self) {
        loop {
            std::thread::sleep(std::time::Duration::MAX);
        }
    }
}

/// Runs `call`, and parks the thread if it unwinds.
///
/// This must be a frame of its own. Inlined into an `extern "C"` function, its cleanup would share
/// a landing pad with that function's abort, and `pthread_exit` skips such a pad.
#[inline(never)]
fn park_on_unwind<T>(call: impl FnOnce() -> T) -> T {
    let park = Park;
    let result = call();
    std::mem::forget(park);
    result
}

/// Calls one of the C functions above, and parks the thread if it unwinds. PyO3 declares them as
/// never unwinding, so the pointer is hidden from link-time optimisation, which would believe that.
macro_rules! or_park {
    ($function:ident($($argument:expr),*)) => {{
        let function = $function as unsafe extern "C-unwind" fn($(or_park!(@type $argument)),*) -> _;
        park_on_unwind(move || black_box(function)($($argument),*))
    }};
    (@type $argument:expr) => { _ };
}

thread_local! {
    static IS_FINALIZER: Cell<bool> = const { Cell::new(false) };
}

/// For `atexit`. The thread that finalizes the interpreter is the only one that may still use it.
#[pyfunction]
pub fn note_exit() {
    IS_FINALIZER.set(true);
}

/// Whether the interpreter knows this thread. After finalization it knows none.
pub fn is_python_thread() -> bool {
    // SAFETY: may be called at any time, with or without the lock.
    unsafe { !ffi::PyGILState_GetThisThreadState().is_null() }
}

/// Runs `work` with the lock, whether or not this thread holds it. `None` once it is too late.
#[inline]
pub fn attach<T>(work: impl for<'py> FnOnce(Python<'py>) -> T) -> Option<T> {
    // SAFETY: `Py_IsInitialized` may be called at any time, and `Ensure` while that is true.
    unsafe {
        if ffi::Py_IsInitialized() == 0 && !(IS_FINALIZER.get() && is_python_thread()) {
            return None;
        }
        let state = or_park!(PyGILState_Ensure());
        let result = work(Python::assume_attached());
        or_park!(PyGILState_Release(state));
        Some(result)
    }
}

/// Runs `work` without the lock.
///
/// # Safety
/// `work` touches no Python object, except through `attach`, and does not panic.
#[inline(always)]
pub unsafe fn detach<T>(_py: Python<'_>, work: impl FnOnce() -> T) -> T {
    // SAFETY: the token shows that this thread holds the lock.
    unsafe {
        let state = ffi::PyEval_SaveThread();
        let result = work();
        or_park!(PyEval_RestoreThread(state));
        result
    }
}

/// Takes over what a C function of Python's returned.
///
/// # Safety
/// `object` is a new reference, or NULL with an exception set.
#[inline]
pub unsafe fn owned(py: Python<'_>, object: *mut PyObject) -> Result<Bound<'_, PyAny>> {
    // SAFETY: `object` is NULL or a new reference, as this function requires.
    unsafe { Bound::from_owned_ptr_or_opt(py, object) }.ok_or(Raised)
}

/// `value` as a `T`, if its class is `T` itself.
#[inline(always)]
pub fn as_exactly<'a, 'py, T: PyTypeInfo>(
    value: &'a Bound<'py, PyAny>,
) -> Option<&'a Bound<'py, T>> {
    // `cast_exact` would make an error, with a new reference to `T`, for each mismatch.
    if !value.is_exact_instance_of::<T>() {
        return None;
    }
    // SAFETY: the class is `T`.
    Some(unsafe { value.cast_unchecked() })
}

/// Calls Python code. Use this, and not PyO3's `call`, which cannot park the thread.
#[inline]
pub fn call<'py>(
    callable: &Bound<'py, PyAny>,
    args: &[Bound<'py, PyAny>],
) -> Result<Bound<'py, PyAny>> {
    // SAFETY: a `Bound` is laid out as its pointer, and shows that this thread holds the lock.
    unsafe {
        let target = callable.as_ptr();
        let start = args.as_ptr().cast();
        let count = args.len();
        owned(callable.py(), or_park!(PyObject_VectorcallDict(target, start, count, null_mut())))
    }
}

/// Drops what may be the last reference to an object that has a finalizer.
#[inline]
pub fn discard(object: Bound<'_, PyAny>) {
    // SAFETY: gives up the one reference, with the lock held. Any but the last is simply dropped.
    unsafe {
        if ffi::Py_REFCNT(object.as_ptr()) == 1 {
            let object = object.into_ptr();
            or_park!(Py_DecRef(object));
        }
    }
}

/// The deleter of each Python object that the runtime holds. Once the interpreter has gone, the
/// object is left for the process's exit.
///
/// # Safety
/// `object` is a reference that the caller gives up.
pub unsafe extern "C" fn release(object: *mut c_void) {
    // SAFETY: the caller gives up this reference.
    attach(|py| discard(unsafe { Bound::from_owned_ptr(py, object.cast()) }));
}

pub fn clear_exception(_py: Python<'_>) {
    // SAFETY: the lock is held.
    unsafe { ffi::PyErr_Clear() }
}

#[inline]
pub fn has_exception(_py: Python<'_>) -> bool {
    // SAFETY: the lock is held.
    unsafe { !ffi::PyErr_Occurred().is_null() }
}

/// Takes the exception that is set, with its traceback attached.
#[cold]
#[allow(deprecated, reason = "its replacement needs Python 3.12")]
pub fn take_exception(py: Python<'_>, _: Raised) -> Bound<'_, PyAny> {
    let mut kind = null_mut();
    let mut value = null_mut();
    let mut traceback = null_mut();
    // SAFETY: the lock is held, and each of the three is NULL or a reference that is now ours.
    unsafe {
        if !has_exception(py) {
            PySystemError::new_err("a call failed without an exception").restore(py);
        }
        ffi::PyErr_Fetch(&mut kind, &mut value, &mut traceback);
        ffi::PyErr_NormalizeException(&mut kind, &mut value, &mut traceback);
        if !traceback.is_null() {
            ffi::PyException_SetTraceback(value, traceback);
        }
        ffi::Py_XDECREF(kind);
        ffi::Py_XDECREF(traceback);
        Bound::from_owned_ptr(py, value)
    }
}

/// Raises an exception object, which keeps the traceback and the `__context__` that it has.
#[cold]
#[allow(deprecated, reason = "its replacement needs Python 3.12")]
pub fn raise(exception: Bound<'_, PyAny>) -> Raised {
    let py = exception.py();
    let object = exception.as_ptr();
    // SAFETY: the lock is held. Only an exception has its context read, and `PyErr_Restore` takes
    // over its three references.
    unsafe {
        let has_context = ffi::PyExceptionInstance_Check(object) != 0
            && Bound::from_owned_ptr_or_opt(py, ffi::PyException_GetContext(object)).is_some();
        if has_context {
            let class = exception.get_type();
            let traceback = ffi::PyException_GetTraceback(object);
            ffi::PyErr_Restore(class.into_ptr(), exception.into_ptr(), traceback);
        } else {
            // This makes the exception that is being handled, if any, its context.
            ffi::PyErr_SetObject(exception.get_type_ptr().cast(), object);
        }
    }
    Raised
}

/// Runs `work` with any exception that is set put aside. One that `work` raises is dropped.
pub fn despite_exception<T>(py: Python<'_>, work: impl FnOnce() -> Result<T>) -> Option<T> {
    let earlier = if has_exception(py) { Some(take_exception(py, Raised)) } else { None };
    let result = work();
    clear_exception(py);
    if let Some(earlier) = earlier {
        raise(earlier);
    }
    result.ok()
}

/// Turns a panic into a `SystemError`, at the entry points that PyO3 does not make.
#[inline]
pub fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(PySystemError::new_err("a bug in Tenon's extension").into()))
}

/// Lets kernels poll for signals. The name is Tenon's own, so that the binding, which registers
/// CPython's bare functions whenever it is imported, does not replace this one.
pub fn register_signal_check() {
    extern "C" fn check() -> c_int {
        // Only the main thread runs handlers, so a kernel's own threads need not take the lock.
        if !is_python_thread() {
            return 0;
        }
        // SAFETY: `attach` holds the lock.
        attach(|_| unsafe { or_park!(PyErr_CheckSignals()) }).unwrap_or(0)
    }
    // SAFETY: the name is a C string, and `check` takes the lock itself.
    unsafe {
        tenon_sys::TVMFFIEnvRegisterCAPI(c"TenonCheckSignals".as_ptr(), check as *mut c_void)
    };
}
