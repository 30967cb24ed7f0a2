//! Each thread's current stream on each device.

use crate::abi::{DLDevice, TVMFFIStreamHandle};
use crate::error::{Error, Result};
use crate::object::{ThreadExit, thread_words};
use std::cell::Cell;
use std::ptr::{null_mut, slice_from_raw_parts_mut};

const DEVICE_TYPES: u32 = 128;
const DEVICE_IDS: u32 = 4096;

type Stream = Cell<TVMFFIStreamHandle>;

thread_words! {
    /// The address and length of a leaked box, indexed by `slot`, or zeros. It grows when a stream
    /// is set beyond its end.
    fn stream_table() -> [Cell<usize>; 2]
}

static AT_EXIT: ThreadExit = ThreadExit::new(|| drop(take_table()));

fn take_table() -> Box<[Stream]> {
    match stream_table().each_ref().map(Cell::take) {
        [0, _] => Box::default(),
        // SAFETY: `set_first` leaked this box, and `cell` lends from it only for a moment.
        [table, length] => unsafe { Box::from_raw(slice_from_raw_parts_mut(table as _, length)) },
    }
}

#[inline]
fn slot(device: DLDevice) -> Option<usize> {
    let (kind, id) = (device.device_type as u32, device.device_id as u32);
    if (kind / DEVICE_TYPES) | (id / DEVICE_IDS) != 0 {
        std::hint::cold_path();
        return None;
    }
    Some((id * DEVICE_TYPES + kind) as usize)
}

#[inline]
fn cell<T>(device: DLDevice, with: impl FnOnce(&Stream) -> T) -> Option<T> {
    let (slot, [table, length]) = (slot(device)?, stream_table());
    // SAFETY: the table is this thread's, and `with` only reads or writes the one cell.
    (slot < length.get()).then(|| with(unsafe { &*(table.get() as *const Stream).add(slot) }))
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
    let [table, length] = stream_table();
    length.set(streams.len());
    table.set(Box::into_raw(streams.into_boxed_slice()).cast::<Stream>() as usize);
    AT_EXIT.arm();
    Ok(())
}
