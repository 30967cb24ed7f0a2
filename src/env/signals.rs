//! Asks an embedding Python whether a signal, such as Ctrl-C, is waiting.

use crate::error::{Error, Lossy, Result};
use std::ffi::{c_int, c_void};
use std::mem::transmute;
use std::sync::atomic::{AtomicPtr, Ordering};

/// The last is a host's own check. It takes any lock itself, and replaces the other three.
const NAMES: [&str; 4] =
    ["PyErr_CheckSignals", "PyGILState_Ensure", "PyGILState_Release", "TenonCheckSignals"];
static FUNCTIONS: [AtomicPtr<c_void>; 4] = [const { AtomicPtr::new(std::ptr::null_mut()) }; 4];

/// # Safety
/// `function` is NULL, CPython's function of that name, or a check that any thread may call.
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
    let [check, ensure, release, own] =
        FUNCTIONS.each_ref().map(|slot| slot.load(Ordering::Acquire));
    // SAFETY: by the contract of `register`. The check runs with the interpreter's lock held.
    unsafe {
        if let Some(own) = transmute::<*mut c_void, Ask>(own) {
            return own() != 0;
        }
        let Some(check) = transmute::<*mut c_void, Ask>(check) else { return false };
        let lock = transmute::<*mut c_void, Ask>(ensure)
            .zip(transmute::<*mut c_void, ReleaseGil>(release));
        let held = lock.map(|(ensure, release)| (ensure(), release));
        let status = check();
        held.inspect(|&(state, release)| release(state));
        status != 0
    }
}
