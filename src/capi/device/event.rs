//! Events, which order streams and time their work.

use super::{find, return_plain};
use crate::abi::*;
use crate::capi::arg::{self, return_handle};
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
    out: *mut TVMFFIObjectHandle,
) -> c_int {
    // SAFETY: by the contract above.
    unsafe { return_handle(out, || Event::create(find(device_type, device_id)?)) }
}

/// Has the event stand for all work so far on a stream of its own device. In a capture it only
/// marks a point for `TenonStreamWaitEvent`, until that capture ends.
///
/// # Safety
/// Each handle is an object.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonEventRecord(
    event: TVMFFIObjectHandle,
    stream: TVMFFIObjectHandle,
) -> c_int {
    // SAFETY: by the contract above.
    guard(|| unsafe {
        arg::object::<Event>(event, "event")?.record_on(arg::object::<Stream>(stream, "stream")?)
    })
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
pub unsafe extern "C" fn TenonStreamWaitEvent(
    stream: TVMFFIObjectHandle,
    event: TVMFFIObjectHandle,
) -> c_int {
    // SAFETY: by the contract above.
    guard(|| unsafe {
        arg::object::<Stream>(stream, "stream")?.wait_for(arg::object(event, "event")?)
    })
}

/// Waits until an event is done.
///
/// # Safety
/// `event` is an object.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonEventSynchronize(event: TVMFFIObjectHandle) -> c_int {
    // SAFETY: by the contract above.
    guard(|| unsafe { arg::object::<Event>(event, "event") }?.synchronize())
}

/// Gives 1 if an event is done, and otherwise 0, without waiting.
///
/// # Safety
/// `event` is an object, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonEventIsDone(event: TVMFFIObjectHandle, out: *mut i32) -> c_int {
    // SAFETY: by the contract above.
    unsafe { return_plain(out, || arg::object::<Event>(event, "event")?.is_done().map(i32::from)) }
}

/// Waits for two recorded events of one device, and gives the time from `start` to `end`.
///
/// # Safety
/// Each handle is an object, and `out_milliseconds` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonEventElapsed(
    start: TVMFFIObjectHandle,
    end: TVMFFIObjectHandle,
    out_milliseconds: *mut f64,
) -> c_int {
    // SAFETY: by the contract above.
    unsafe {
        return_plain(out_milliseconds, || {
            arg::object::<Event>(start, "start")?.elapsed(arg::object::<Event>(end, "end")?)
        })
    }
}
