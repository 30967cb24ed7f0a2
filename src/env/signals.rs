//! Asks an embedding Python whether a signal, such as Ctrl-C, is waiting.

use crate::error::{Error, Lossy, Result};
use std::ffi::{c_int, c_void};
use std::mem::transmute_copy;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicPtr, Ordering};

/// A function that a host may register by name.
struct HostFunction {
    name: &'static str,
    address: AtomicPtr<c_void>,
}

static CHECK_SIGNALS: HostFunction = HostFunction::new("PyErr_CheckSignals");
static ENSURE_GIL: HostFunction = HostFunction::new("PyGILState_Ensure");
static RELEASE_GIL: HostFunction = HostFunction::new("PyGILState_Release");
/// A host's own check, which takes any lock itself and replaces the other three.
static OWN_CHECK: HostFunction = HostFunction::new("TenonCheckSignals");

impl HostFunction {
    const fn new(name: &'static str) -> Self {
        Self { name, address: AtomicPtr::new(std::ptr::null_mut()) }
    }

    /// # Safety
    /// `F` is the type of a pointer to the function of this name.
    unsafe fn get<F: Copy>(&self) -> Option<F> {
        let address = NonNull::new(self.address.load(Ordering::Acquire))?;
        // SAFETY: `register` stores only the function of this name, whose type is `F`.
        Some(unsafe { transmute_copy(&address) })
    }
}

/// # Safety
/// `function` is NULL, CPython's function of that name, or a check that any thread may call.
pub(crate) unsafe fn register(name: &[u8], function: *mut c_void) -> Result<()> {
    let all = [&CHECK_SIGNALS, &ENSURE_GIL, &RELEASE_GIL, &OWN_CHECK];
    let Some(known) = all.iter().find(|known| known.name.as_bytes() == name) else {
        let name = Lossy(name);
        let names = all.map(|known| known.name).join(", ");
        return Err(Error::value(format!("Unknown env API `{name}`: the known ones are {names}")));
    };
    known.address.store(function, Ordering::Release);
    Ok(())
}

/// True if Python ran a signal's handler and now holds an exception.
pub(crate) fn is_interrupted() -> bool {
    type ReturnsInt = unsafe extern "C" fn() -> c_int;
    type TakesInt = unsafe extern "C" fn(c_int);
    // SAFETY: these are the four functions' types. CPython's check runs with the interpreter's lock
    // held, which a host that registers no way to take it holds already.
    unsafe {
        if let Some(own_check) = OWN_CHECK.get::<ReturnsInt>() {
            return own_check() != 0;
        }
        let Some(check) = CHECK_SIGNALS.get::<ReturnsInt>() else { return false };
        let ensure = ENSURE_GIL.get::<ReturnsInt>();
        let release = RELEASE_GIL.get::<TakesInt>();
        let Some((ensure, release)) = ensure.zip(release) else { return check() != 0 };
        let state = ensure();
        let status = check();
        release(state);
        status != 0
    }
}
