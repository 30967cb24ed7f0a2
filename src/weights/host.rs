//! Brings tensors into host memory: mapped where the file aligns them, and otherwise read.

use super::load::Entry;
use super::{ALIGNMENT, read_error};
use crate::abi::{DLDevice, device_type};
use crate::error::{Result, check_memory};
use crate::object::Owner;
use crate::os::{self, Advice};
use crate::sync::Mutex;
use crate::tensor::Tensor;
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::{io, ptr, thread};

pub(super) const CPU: DLDevice = DLDevice { device_type: device_type::CPU, device_id: 0 };

/// Past this many, tensors are read: Linux allows a process about 65,000 mappings.
const MAX_MAPPINGS: usize = 4096;
/// What one thread reads at a time, and the least that is worth a thread.
const PIECE_BYTES: usize = 8 << 20;
const MAX_THREADS: usize = 8;
const HUGE_PAGE_BYTES: usize = 2 << 20;

/// A private mapping of part of a file: writes to it stay in this process.
struct Mapping {
    pages: os::Mapping,
    /// In the file.
    offset: u64,
}

impl Mapping {
    /// Covers entries that follow each other in one file.
    fn of(run: &[Entry<'_>]) -> Option<Self> {
        let (first, last) = (run.first()?, run.last()?);
        let offset = first.offset - first.offset % os::page_size() as u64;
        let bytes = (last.offset - offset) as usize + last.bytes;
        Some(Self { pages: os::Mapping::private(&first.shard.file, offset, bytes).ok()?, offset })
    }

    fn tensor(self: &Arc<Self>, entry: &Entry<'_>, device: DLDevice) -> Result<Tensor> {
        let data = self.pages.start().wrapping_add((entry.offset - self.offset) as usize);
        let description = entry.describe(device).at(data.cast(), 0);
        // SAFETY: the mapping covers the entry, and the owner keeps it.
        unsafe { Tensor::wrap(description.layout()?, 0, || Owner::boxed(Arc::clone(self))) }
    }
}

/// A part of an entry that is still to be read.
struct Piece<'a> {
    entry: &'a Entry<'a>,
    at: usize,
    buffer: &'a mut [MaybeUninit<u8>],
}

/// One tensor for each entry, in memory that the host can write.
pub(super) fn load(entries: &[Entry<'_>], device: DLDevice, may_map: bool) -> Result<Vec<Tensor>> {
    let can_map = |entry: &Entry<'_>| {
        may_map && entry.bytes > 0 && entry.offset.is_multiple_of(ALIGNMENT as u64)
    };
    let share_mapping = |a: &Entry<'_>, b: &Entry<'_>| {
        ptr::eq(a.shard, b.shard)
            && a.offset + a.bytes as u64 == b.offset
            && can_map(a)
            && can_map(b)
    };
    let (mut tensors, mut pieces, mut mappings) = (Vec::new(), Vec::new(), 0);
    tensors.try_reserve_exact(entries.len())?;
    for run in entries.chunk_by(share_mapping) {
        let is_mapped = can_map(&run[0]) && mappings < MAX_MAPPINGS;
        let mapping = is_mapped.then(|| Mapping::of(run)).flatten().map(Arc::new);
        mappings += usize::from(mapping.is_some());
        for entry in run {
            check_memory()?;
            if let Some(mapping) = &mapping {
                tensors.push(mapping.tensor(entry, device)?);
                continue;
            }
            let tensor = entry.allocate(device)?;
            if entry.bytes > 0 {
                // SAFETY: the tensor is new, has this many bytes, and outlives `pieces`.
                let memory =
                    unsafe { std::slice::from_raw_parts_mut(tensor.data.cast(), entry.bytes) };
                prefer_huge_pages(memory);
                pieces.try_reserve(entry.bytes.div_ceil(PIECE_BYTES))?;
                let parts = (0..).step_by(PIECE_BYTES).zip(memory.chunks_mut(PIECE_BYTES));
                pieces.extend(parts.map(|(at, buffer)| Piece { entry, at, buffer }));
            }
            tensors.push(tensor);
        }
    }
    read_all(pieces)?;
    Ok(tensors)
}

/// Most of a read into new memory is page faults. Only whole huge pages of the block are advised,
/// so that it takes no more memory than before.
fn prefer_huge_pages(memory: &mut [MaybeUninit<u8>]) {
    let range = memory.as_mut_ptr_range();
    let start = range.start.addr().next_multiple_of(HUGE_PAGE_BYTES);
    let end = range.end.addr() / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    if start < end {
        os::advise(start..end, Advice::HugePages);
    }
}

fn read_all(pieces: Vec<Piece<'_>>) -> Result<()> {
    let bytes: usize = pieces.iter().map(|piece| piece.buffer.len()).sum();
    let threads = (bytes / PIECE_BYTES).min(MAX_THREADS);
    let threads = if threads > 1 { threads.min(processors()) } else { 1 };
    let waiting = Mutex::new(pieces.into_iter());
    let next = || waiting.lock().next();
    let work = || {
        std::iter::from_fn(next).try_for_each(|Piece { entry, at, buffer }| {
            read_exact(entry, at, buffer).map_err(|why| (entry, why))
        })
    };
    let outcome = thread::scope(|scope| {
        // A thread that cannot be started leaves more for the others.
        let start = |_| thread::Builder::new().stack_size(1 << 18).spawn_scoped(scope, work).ok();
        let helpers: Vec<_> = (1..threads).filter_map(start).collect();
        let own = work();
        helpers
            .into_iter()
            .map(|helper| helper.join().expect("reading does not panic"))
            .fold(own, Result::and)
    });
    outcome.map_err(|(entry, why)| read_error(&entry.shard.path, why))
}

fn processors() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// Fills `buffer` from byte `at` of the entry.
pub(super) fn read(entry: &Entry<'_>, at: usize, buffer: &mut [MaybeUninit<u8>]) -> Result<()> {
    read_exact(entry, at, buffer).map_err(|why| read_error(&entry.shard.path, why))
}

fn read_exact(entry: &Entry<'_>, at: usize, buffer: &mut [MaybeUninit<u8>]) -> io::Result<()> {
    os::read_exact_at(&entry.shard.file, buffer, entry.offset + at as u64)
}
