//! Each thread's current stream on each device.

use crate::abi::{DLDevice, TVMFFIStreamHandle};
use crate::error::{Error, Result, require_memory};
use crate::object::thread_words;
use crate::os::ThreadExit;
use crate::sync::Mutex;
use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

const DEVICE_TYPES: u32 = 128;
const DEVICE_IDS: u32 = 4096;

/// Relaxed: Tenon never reads through the handle, and another thread touches an entry only to undo
/// a capture, which the caller orders with this thread's own use.
type Stream = AtomicPtr<c_void>;
/// Indexed by `slot`. Its thread reads and writes entries with no lock, and locks it to grow it.
type Table = Mutex<Vec<Stream>>;

thread_words! {
    /// The address and length of the table's entries, and a leaked `Arc` of the table; or zeros.
    fn stream_table() -> [Cell<usize>; 3]
}

static AT_EXIT: ThreadExit = ThreadExit::new(|| drop(take_table()));

fn take_table() -> Arc<Table> {
    match stream_table().each_ref().map(Cell::take) {
        [.., 0] => Arc::default(),
        // SAFETY: `Slot::of` leaked this reference, and `cell` lends from it only for a moment.
        [.., table] => unsafe { Arc::from_raw(table as _) },
    }
}

#[inline]
fn slot(device: DLDevice) -> Option<usize> {
    let kind = device.device_type as u32;
    let id = device.device_id as u32;
    if (kind / DEVICE_TYPES) | (id / DEVICE_IDS) != 0 {
        std::hint::cold_path();
        return None;
    }
    Some((id * DEVICE_TYPES + kind) as usize)
}

#[inline]
fn cell<T>(device: DLDevice, with: impl FnOnce(&Stream) -> T) -> Option<T> {
    let (slot, [table, length, _]) = (slot(device)?, stream_table());
    // SAFETY: the table is this thread's, and `with` only reads or writes the one cell.
    (slot < length.get()).then(|| with(unsafe { &*(table.get() as *const Stream).add(slot) }))
}

/// NULL unless this thread has set one.
#[inline]
pub(crate) fn get(device: DLDevice) -> TVMFFIStreamHandle {
    cell(device, |cell| cell.load(Relaxed)).unwrap_or(null_mut())
}

/// Sets the stream, and gives the one before.
#[inline]
pub(crate) fn replace(device: DLDevice, stream: TVMFFIStreamHandle) -> Result<TVMFFIStreamHandle> {
    replace_in_place(device, stream).map_or_else(|| replace_growing(device, stream), Ok)
}

/// As `replace`, but `None`, with no change, if this thread's table has no entry for the device.
#[inline]
pub(crate) fn replace_in_place(
    device: DLDevice,
    stream: TVMFFIStreamHandle,
) -> Option<TVMFFIStreamHandle> {
    cell(device, |cell| exchange(cell, stream))
}

#[cold]
#[inline(never)]
fn replace_growing(device: DLDevice, stream: TVMFFIStreamHandle) -> Result<TVMFFIStreamHandle> {
    Ok(Slot::of(device)?.replace(stream))
}

/// Not an atomic swap, which would cost more than the rest of a call on a stream.
#[inline]
fn exchange(cell: &Stream, stream: TVMFFIStreamHandle) -> TVMFFIStreamHandle {
    let previous = cell.load(Relaxed);
    cell.store(stream, Relaxed);
    previous
}

fn out_of_range(DLDevice { device_type, device_id }: DLDevice) -> Error {
    let last_type = DEVICE_TYPES - 1;
    let last_id = DEVICE_IDS - 1;
    Error::value(format!(
        "cannot set a stream for device type {device_type} and id {device_id}: \
         types run from 0 to {last_type}, ids to {last_id}"
    ))
}

/// One thread's stream for one device, which another thread can change: to undo a capture.
pub(crate) struct Slot(Arc<Table>, usize);

impl Slot {
    /// This thread's.
    #[cold]
    pub(crate) fn of(device: DLDevice) -> Result<Self> {
        let slot = slot(device).ok_or_else(|| out_of_range(device))?;
        require_memory((slot + 1).next_power_of_two() * size_of::<Stream>(), "streams")?;
        let (table, [entries, length, leaked]) = (take_table(), stream_table());
        {
            let mut streams = table.lock();
            let size = streams.len().max((slot + 1).next_power_of_two());
            streams.resize_with(size, Stream::default);
            entries.set(streams.as_ptr() as usize);
            length.set(size);
        }
        leaked.set(Arc::into_raw(Arc::clone(&table)) as usize);
        AT_EXIT.arm();
        Ok(Self(table, slot))
    }

    pub(crate) fn replace(&self, stream: TVMFFIStreamHandle) -> TVMFFIStreamHandle {
        exchange(&self.0.lock()[self.1], stream)
    }

    /// False, with no change, if the stream is not `old`.
    pub(crate) fn replace_if(&self, old: TVMFFIStreamHandle, new: TVMFFIStreamHandle) -> bool {
        self.0.lock()[self.1].compare_exchange(old, new, Relaxed, Relaxed).is_ok()
    }
}
