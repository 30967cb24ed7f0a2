//! Events, which order streams and time their work.

use super::find;
use crate::abi::*;
use crate::capi::arg::{Handle, Out, return_handle, return_plain};
use crate::device::{Event, Stream};
use crate::error::guard;
use std::ffi::c_int;

/// Creates an event. Until it is recorded it counts as done.
///
/// # Safety
/// `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonEventCreate(
    device_type: i32,
    device_id: i32,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || Event::create(find(device_type, device_id)?))
}

/// Has the event stand for all work so far on a stream of its own device. In a capture it only
/// marks a point for `TenonStreamWaitEvent`, until that capture ends.
///
/// # Safety
/// Each handle is an object.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonEventRecord(event: Handle<'_>, stream: Handle<'_>) -> c_int {
    guard(|| event.object::<Event>("event")?.record_on(stream.object::<Stream>("stream")?))
}

/// Orders a stream's later work after an event's latest record. The event may be any device's; if
/// it is another back end's, this blocks.
///
/// If that record is in this thread's capture, the stream is forked into the capture, or joined
/// with the stream that recorded it. A stream that is in a capture can wait for no other event.
///
/// # Safety
/// Each handle is an object.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonStreamWaitEvent(stream: Handle<'_>, event: Handle<'_>) -> c_int {
    guard(|| stream.object::<Stream>("stream")?.wait_for(event.object("event")?))
}

/// Waits until an event is done.
///
/// # Safety
/// `event` is an object.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonEventSynchronize(event: Handle<'_>) -> c_int {
    guard(|| event.object::<Event>("event")?.synchronize())
}

/// Gives 1 if an event is done, and otherwise 0, without waiting.
///
/// # Safety
/// `event` is an object, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonEventIsDone(event: Handle<'_>, out: Out<'_, i32>) -> c_int {
    return_plain(out, || event.object::<Event>("event")?.is_done().map(i32::from))
}

/// Waits for two recorded events of one device, and gives the time from `start` to `end`.
///
/// # Safety
/// Each handle is an object, and `out_milliseconds` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonEventElapsed(
    start: Handle<'_>,
    end: Handle<'_>,
    out_milliseconds: Out<'_, f64>,
) -> c_int {
    return_plain(out_milliseconds, || {
        start.object::<Event>("start")?.elapsed(end.object::<Event>("end")?)
    })
}
