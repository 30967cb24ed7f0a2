//! Each thread's current stream on each device.

use crate::abi::{DLDevice, TVMFFIStreamHandle};
use crate::error::{Error, Result};
use crate::object::ThreadExit;
use std::cell::Cell;
use std::ptr::null_mut;

const DEVICE_TYPES: u32 = 128;
const DEVICE_IDS: u32 = 4096;

type Streams = [Cell<TVMFFIStreamHandle>];

thread_local! {
    /// A leaked box, indexed by `slot`, that grows when a stream is set beyond its end.
    static STREAMS: Cell<*mut Streams> = const { Cell::new(NO_STREAMS) };
}

const NO_STREAMS: *mut Streams = std::ptr::slice_from_raw_parts_mut(std::ptr::dangling_mut(), 0);

static AT_EXIT: ThreadExit = ThreadExit::new(|| drop(take_table()));

fn take_table() -> Box<Streams> {
    // SAFETY: the table is a box, or else empty, and `cell` lends from it only for a moment.
    unsafe { Box::from_raw(STREAMS.replace(NO_STREAMS)) }
}

#[inline]
fn slot(device: DLDevice) -> Option<usize> {
    let (kind, id) = (device.device_type as u32, device.device_id as u32);
    (kind < DEVICE_TYPES && id < DEVICE_IDS).then(|| (id * DEVICE_TYPES + kind) as usize)
}

#[inline]
fn cell<T>(device: DLDevice, with: impl FnOnce(&Cell<TVMFFIStreamHandle>) -> T) -> Option<T> {
    let slot = slot(device)?;
    // SAFETY: the table is this thread's, and `with` only reads or writes the one cell.
    unsafe { &*STREAMS.get() }.get(slot).map(with)
}

/// NULL unless this thread has set one.
#[inline]
pub(crate) fn get(device: DLDevice) -> TVMFFIStreamHandle {
    cell(device, Cell::get).unwrap_or(null_mut())
}

/// Sets the stream, and gives the one before.
#[inline]
pub(crate) fn replace(device: DLDevice, stream: TVMFFIStreamHandle) -> Result<TVMFFIStreamHandle> {
    match cell(device, |cell| cell.replace(stream)) {
        Some(previous) => Ok(previous),
        None => set_first(device, stream).map(|()| null_mut()),
    }
}

#[cold]
fn set_first(device: DLDevice, stream: TVMFFIStreamHandle) -> Result<()> {
    let slot = slot(device).ok_or_else(|| {
        Error::value(format!(
            "cannot set a stream for device type {} and id {}: types run from 0 to {}, ids to {}",
            device.device_type,
            device.device_id,
            DEVICE_TYPES - 1,
            DEVICE_IDS - 1
        ))
    })?;
    let mut streams = take_table().into_vec();
    streams.resize((slot + 1).next_power_of_two(), Cell::new(null_mut()));
    streams[slot].set(stream);
    STREAMS.set(Box::into_raw(streams.into_boxed_slice()));
    AT_EXIT.arm();
    Ok(())
}
