//! Capturing a stream's work as a graph, and launching that.

use crate::abi::*;
use crate::capi::arg::{self, return_handle};
use crate::device::{Graph, Stream};
use crate::error::{catch_foreign, check_status, guard};
use std::ffi::{c_int, c_void};

/// Begins a capture, which belongs to this thread, and makes the stream the environment's. Until
/// `TenonGraphEnd`, copies, fills, calls and kernel launches on the stream are recorded, and change
/// no memory.
///
/// A GPU runs a called function now, and records what that queues. The CPU records the call itself,
/// with copies of its argument views: it returns None, and its errors come at launch.
///
/// # Safety
/// `stream` is an object.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonGraphBegin(stream: TVMFFIObjectHandle) -> c_int {
    // SAFETY: by the contract above.
    guard(|| unsafe { arg::object::<Stream>(stream, "stream") }?.begin_capture())
}

/// Ends this thread's capture, restores the environment's stream, and gives the graph. That keeps
/// alive what it was given, and all memory that Tenon allocated on this thread meanwhile.
///
/// Every fork must have been joined. A NULL `out` abandons the capture, and keeps any raised error.
/// After any failure the stream is usable again, unless the error says that the driver lost it.
///
/// # Safety
/// `stream` is an object, and `out` is writable or NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonGraphEnd(
    stream: TVMFFIObjectHandle,
    out: *mut TVMFFIObjectHandle,
) -> c_int {
    // SAFETY: by the contract above.
    unsafe {
        let stream = || arg::object::<Stream>(stream, "stream");
        if out.is_null() {
            return guard(|| stream()?.abandon_capture());
        }
        return_handle(out, || stream()?.end_capture())
    }
}

/// Captures what `record(stream, context)` gives to the stream, whose device is current meanwhile.
/// `record` returns 0, or raises an error and returns -1; that ends the capture and is reported.
///
/// # Safety
/// `stream` is an object, `record` may be called with `context`, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonGraphCapture(
    stream: TVMFFIObjectHandle,
    record: Option<unsafe extern "C" fn(stream: TVMFFIObjectHandle, context: *mut c_void) -> c_int>,
    context: *mut c_void,
    out: *mut TVMFFIObjectHandle,
) -> c_int {
    type MayThrow = unsafe extern "C-unwind" fn(TVMFFIObjectHandle, *mut c_void) -> c_int;
    // SAFETY: by the contract above; only the unwinding differs between the two function types.
    unsafe {
        return_handle(out, || {
            let record: MayThrow = std::mem::transmute(record.ok_or_else(|| arg::null("record"))?);
            let record = || check_status(catch_foreign(|| record(stream, context))?);
            arg::object::<Stream>(stream, "stream")?.capture(record)
        })
    }
}

/// Replays a graph, with the same addresses and scalars, on any stream of its device that is not in
/// a capture.
///
/// # Safety
/// Each handle is an object.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonGraphLaunch(
    graph: TVMFFIObjectHandle,
    stream: TVMFFIObjectHandle,
) -> c_int {
    // SAFETY: by the contract above.
    guard(|| unsafe {
        arg::object::<Graph>(graph, "graph")?.launch(arg::object::<Stream>(stream, "stream")?)
    })
}
