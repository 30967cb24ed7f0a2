//! The system's unwinder.

use crate::sync::NoFork;
use std::ffi::{c_int, c_void};
use std::ops::ControlFlow;

unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: unsafe extern "C" fn(frame: *mut c_void, data: *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> usize;
    fn _Unwind_FindEnclosingFunction(address: usize) -> usize;
}

/// Visits this thread's return addresses, innermost first. `visit` must be brief, and not panic.
/// Inlined, since each frame costs the unwinder more than all the rest of raising an error.
#[inline(always)]
pub(crate) fn for_each_frame<F: FnMut(usize) -> ControlFlow<()>>(mut visit: F) {
    unsafe extern "C" fn step<F: FnMut(usize) -> ControlFlow<()>>(
        frame: *mut c_void,
        data: *mut c_void,
    ) -> c_int {
        // SAFETY: `frame` is the unwinder's own, and `data` is the closure below.
        let stops = unsafe {
            let address = _Unwind_GetIP(frame);
            address == 0 || (*data.cast::<F>())(address).is_break()
        };
        stops.into()
    }
    // The unwinder takes locks, for generated code and before glibc 2.35, that `fork` ignores.
    let _no_fork = NoFork::new();
    // SAFETY: `step` receives the closure that it expects.
    unsafe { _Unwind_Backtrace(step::<F>, (&raw mut visit).cast()) };
}

/// Where the function that holds `address` starts, or 0 if it has no unwind table.
pub(crate) fn function_start(address: usize) -> usize {
    let _no_fork = NoFork::new();
    // SAFETY: only searches tables. It expects a return address, and looks one byte before it.
    unsafe { _Unwind_FindEnclosingFunction(address.wrapping_add(1)) }
}
