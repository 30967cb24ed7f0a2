//! Asks an embedding Python whether a signal, such as Ctrl-C, is waiting.

use crate::error::{Error, Lossy, Result};
use std::ffi::{c_int, c_void};
use std::mem::transmute;
use std::sync::atomic::{AtomicPtr, Ordering};

const NAMES: [&str; 3] = ["PyErr_CheckSignals", "PyGILState_Ensure", "PyGILState_Release"];
static FUNCTIONS: [AtomicPtr<c_void>; 3] = [const { AtomicPtr::new(std::ptr::null_mut()) }; 3];

/// # Safety
/// `function` is NULL, or CPython's function of that name.
pub(crate) unsafe fn register(name: &[u8], function: *mut c_void) -> Result<()> {
    let at = NAMES.iter().position(|known| known.as_bytes() == name).ok_or_else(|| {
        Error::value(format!(
            "Unknown env API `{}`: the known ones are {}",
            Lossy(name),
            NAMES.join(", ")
        ))
    })?;
    FUNCTIONS[at].store(function, Ordering::Release);
    Ok(())
}

/// True if Python ran a signal's handler and now holds an exception.
pub(crate) fn is_interrupted() -> bool {
    type Ask = Option<unsafe extern "C" fn() -> c_int>;
    type ReleaseGil = Option<unsafe extern "C" fn(c_int)>;
    let [check, ensure, release] = FUNCTIONS.each_ref().map(|slot| slot.load(Ordering::Acquire));
    // SAFETY: by the contract of `register`. The check runs with the interpreter's lock held.
    unsafe {
        let Some(check) = transmute::<*mut c_void, Ask>(check) else { return false };
        let lock = transmute::<*mut c_void, Ask>(ensure)
            .zip(transmute::<*mut c_void, ReleaseGil>(release));
        let held = lock.map(|(ensure, release)| (ensure(), release));
        let status = check();
        held.inspect(|&(state, release)| release(state));
        status != 0
    }
}
