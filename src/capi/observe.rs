//! Turning the log, the trace, the checks and the dump on for a region of a program.

use super::arg::{self, Handle, Out, return_handle};
use crate::abi::*;
use crate::error::guard;
use crate::observe::Region;
use std::ffi::{c_char, c_int};

/// Begins a region in which calls are observed, on all threads. Each of the `count` settings is
/// `name=value`, where the name is `log`, `trace`, `check`, `dump`, `dump_limit`, `dump_keep` or
/// `filter`, and the value is as for the variable `TENON_LOG` and so on. An empty value turns that
/// one off, and one that is not given stays as it was. With `summary=1`, the region adds up each
/// function's time for the global `tenon.ObserveSummary`. Regions may nest, and end in any order.
///
/// A library's functions are seen whenever they were found. A global is seen if it is looked up
/// in the region, and a method or a callback if it is made there.
///
/// A malformed setting is a `ValueError`, and a file that cannot be written a `RuntimeError`.
///
/// # Safety
/// `settings` holds `count` C strings, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonObserveBegin(
    settings: *const *const c_char,
    count: i32,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || {
        // SAFETY: `settings` holds `count` C strings, as this function requires.
        let settings = unsafe { arg::texts(settings, count, "settings") }?;
        Region::begin(settings.iter().map(|setting| setting.text("a setting")))
    })
}

/// Ends a region and completes its trace, for which it waits for the GPU calls that it timed. A
/// second time does nothing. Releasing the handle's last reference ends the region too.
///
/// # Safety
/// `region` is an object.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonObserveEnd(region: Handle<'_>) -> c_int {
    guard(|| {
        region.object::<Region>("region")?.end();
        Ok(())
    })
}
