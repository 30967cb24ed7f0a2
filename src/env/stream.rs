//! Each thread's current stream on each device.

use crate::abi::{DLDevice, TVMFFIStreamHandle};
use crate::error::{Error, Result, require_memory};
use crate::os::ThreadExit;
use crate::sync::Mutex;
use std::cell::Cell;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ptr::{NonNull, null_mut};
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

const DEVICE_TYPES: u32 = 128;
const DEVICE_IDS: u32 = 4096;

/// Relaxed: Tenon never reads through the handle, and another thread touches an entry only to undo
/// a capture, which the caller orders with this thread's own use.
type StreamCell = AtomicPtr<c_void>;
/// Indexed by `position`. Its thread reads and writes entries with no lock, and locks it to grow it.
type Table = Mutex<Vec<StreamCell>>;

struct ThreadStreams {
    /// The entries of `table`, which only this thread moves, or an empty slice.
    entries: Cell<NonNull<[StreamCell]>>,
    table: ManuallyDrop<Cell<Option<Arc<Table>>>>,
}

const NO_ENTRIES: NonNull<[StreamCell]> = NonNull::slice_from_raw_parts(NonNull::dangling(), 0);

thread_local! {
    static STREAMS: ThreadStreams = const {
        ThreadStreams { entries: Cell::new(NO_ENTRIES), table: ManuallyDrop::new(Cell::new(None)) }
    };
}

static AT_EXIT: ThreadExit = ThreadExit::new(|| drop(STREAMS.with(ThreadStreams::take_table)));

impl ThreadStreams {
    fn take_table(&self) -> Option<Arc<Table>> {
        self.entries.set(NO_ENTRIES);
        self.table.take()
    }

    /// The table, with at least `length` entries.
    fn grow(&self, length: usize) -> Arc<Table> {
        let table = self.take_table().unwrap_or_default();
        let mut entries = table.lock();
        if entries.len() < length {
            entries.resize_with(length, StreamCell::default);
        }
        self.table.set(Some(Arc::clone(&table)));
        self.entries.set(entries.as_slice().into());
        drop(entries);
        AT_EXIT.arm();
        table
    }
}

/// The index of a device's entry. `None` if its type or id is out of range.
#[inline]
fn position(device: DLDevice) -> Option<usize> {
    let kind = device.device_type as u32;
    let id = device.device_id as u32;
    if (kind / DEVICE_TYPES) | (id / DEVICE_IDS) != 0 {
        std::hint::cold_path();
        return None;
    }
    Some((id * DEVICE_TYPES + kind) as usize)
}

/// This thread's entry for a device, if its table has one.
///
/// # Safety
/// The reference is dropped before this thread grows or frees its table.
#[inline]
unsafe fn entry<'a>(device: DLDevice) -> Option<&'a StreamCell> {
    let position = position(device)?;
    // SAFETY: the thread keeps its table, which does not move while the reference is in use.
    let entries = unsafe { STREAMS.with(|streams| streams.entries.get()).as_ref() };
    entries.get(position)
}

/// NULL unless this thread has set one.
#[inline]
pub(crate) fn get(device: DLDevice) -> TVMFFIStreamHandle {
    // SAFETY: the entry is read at once.
    unsafe { entry(device) }.map_or(null_mut(), |entry| entry.load(Relaxed))
}

/// Sets the stream, and gives the one before.
#[inline]
pub(crate) fn replace(device: DLDevice, stream: TVMFFIStreamHandle) -> Result<TVMFFIStreamHandle> {
    match replace_in_place(device, stream) {
        Some(previous) => Ok(previous),
        None => replace_growing(device, stream),
    }
}

/// As `replace`, but `None`, with no change, if this thread's table has no entry for the device.
#[inline]
pub(crate) fn replace_in_place(
    device: DLDevice,
    stream: TVMFFIStreamHandle,
) -> Option<TVMFFIStreamHandle> {
    // SAFETY: the entry is written at once.
    let entry = unsafe { entry(device) }?;
    Some(exchange(entry, stream))
}

#[cold]
#[inline(never)]
fn replace_growing(device: DLDevice, stream: TVMFFIStreamHandle) -> Result<TVMFFIStreamHandle> {
    Ok(Slot::of(device)?.replace(stream))
}

/// Not an atomic swap, which would cost more than the rest of a call on a stream.
#[inline]
fn exchange(cell: &StreamCell, stream: TVMFFIStreamHandle) -> TVMFFIStreamHandle {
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

/// One thread's entry for one device. Another thread can change it, in order to undo a capture.
pub(crate) struct Slot {
    table: Arc<Table>,
    position: usize,
}

impl Slot {
    /// The calling thread's entry for a device.
    #[cold]
    pub(crate) fn of(device: DLDevice) -> Result<Self> {
        let position = position(device).ok_or_else(|| out_of_range(device))?;
        let length = (position + 1).next_power_of_two();
        require_memory(length * size_of::<StreamCell>(), "streams")?;
        let table = STREAMS.with(|streams| streams.grow(length));
        Ok(Self { table, position })
    }

    /// Sets the stream, and gives the one before.
    pub(crate) fn replace(&self, stream: TVMFFIStreamHandle) -> TVMFFIStreamHandle {
        let entries = self.table.lock();
        exchange(&entries[self.position], stream)
    }

    /// False, with no change, if the stream is not `old`.
    pub(crate) fn replace_if(&self, old: TVMFFIStreamHandle, new: TVMFFIStreamHandle) -> bool {
        let entries = self.table.lock();
        entries[self.position].compare_exchange(old, new, Relaxed, Relaxed).is_ok()
    }
}
