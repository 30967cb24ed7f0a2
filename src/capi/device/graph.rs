//! Capturing a stream's work as a graph, and launching that.

use crate::abi::*;
use crate::capi::arg::{self, Handle, Out, return_handle};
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
pub unsafe extern "C" fn TenonGraphBegin(stream: Handle<'_>) -> c_int {
    guard(|| stream.object::<Stream>("stream")?.begin_capture(None))
}

/// As `TenonGraphBegin`, and the new graph has its temporaries in the same memory as `graph`, and as
/// any others that share with that one. Tenon orders their launches. A graph of another device is a
/// `ValueError`.
///
/// # Safety
/// Each handle is an object.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonGraphBeginSharing(stream: Handle<'_>, graph: Handle<'_>) -> c_int {
    guard(|| {
        stream.object::<Stream>("stream")?.begin_capture(Some(graph.object::<Graph>("graph")?))
    })
}

/// Ends this thread's capture, joins its forks, restores the environment's stream, and gives the
/// graph. That keeps alive what it was given, and the memory that Tenon allocated for it.
///
/// A NULL `out` abandons the capture, and keeps any raised error.
/// After any failure the stream is usable again, unless the error says that the driver lost it.
///
/// # Safety
/// `stream` is an object, and `out` is writable or NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonGraphEnd(
    stream: Handle<'_>,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    let stream = || stream.object::<Stream>("stream");
    if out.is_null() {
        return guard(|| stream()?.abandon_capture());
    }
    return_handle(out, || stream()?.end_capture())
}

/// Captures what `record(stream, context)` gives to the stream, whose device is current meanwhile.
/// `record` returns 0, or raises an error and returns -1; that ends the capture and is reported.
///
/// # Safety
/// `stream` is an object, `record` may be called with `context`, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonGraphCapture(
    stream: Handle<'_>,
    record: Option<unsafe extern "C" fn(stream: TVMFFIObjectHandle, context: *mut c_void) -> c_int>,
    context: *mut c_void,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    type MayThrow = unsafe extern "C-unwind" fn(TVMFFIObjectHandle, *mut c_void) -> c_int;
    return_handle(out, || {
        let record = record.ok_or_else(|| arg::null("record"))?;
        // SAFETY: only the unwinding differs between the two function types.
        let record =
            unsafe { std::mem::transmute::<unsafe extern "C" fn(_, _) -> _, MayThrow>(record) };
        // SAFETY: `record` may be called with the stream and `context`.
        let call = || unsafe { record(stream.raw(), context) };
        stream.object::<Stream>("stream")?.capture(|| check_status(catch_foreign(call)?))
    })
}

/// Replays a graph, with the same addresses and scalars, on any stream of its device that is not in
/// a capture.
///
/// # Safety
/// Each handle is an object.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonGraphLaunch(graph: Handle<'_>, stream: Handle<'_>) -> c_int {
    guard(|| graph.object::<Graph>("graph")?.launch(stream.object::<Stream>("stream")?))
}
