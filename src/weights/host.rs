//! Reads straight into host memory, on several threads.

use super::part::Part;
use super::progress::Progress;
use crate::error::{Result, TryPush};
use crate::sync::{Mutex, OnceCell};
use crate::tensor::Tensor;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, thread};

// These two count a part's cost: its bytes, times `Part::cost_of_a_byte`.
/// The most that a thread reads at a time.
const MAX_BATCH: usize = 8 << 20;
/// The least that is worth starting a thread for.
const MIN_SHARE: usize = 768 << 10;
const MAX_THREADS: usize = 8;

/// Some of a part's bytes, from `at` on, with the memory for them.
struct Piece<'a> {
    part: &'a Part<'a>,
    at: usize,
    buffer: &'a mut [MaybeUninit<u8>],
}

/// Fills each tensor with its part.
///
/// # Safety
/// Each is compact, writable host memory of its part's size, which nothing else uses meanwhile.
pub(super) unsafe fn read(
    parts: &[Part<'_>],
    tensors: &[Tensor],
    progress: &mut Progress<'_>,
) -> Result<()> {
    let cost = |part: &Part<'_>| part.bytes.saturating_mul(part.cost_of_a_byte());
    let total = parts.iter().map(cost).fold(0, usize::saturating_add);
    let threads = threads_for(total);
    // Several batches each even out the threads' late starts.
    let batch_cost = if threads == 1 { MAX_BATCH } else { MAX_BATCH.min(total / threads / 4) };

    // Neighbours go to one thread, so that threads seldom fault on the same huge page.
    let mut batches = Vec::new();
    let mut batch = Vec::new();
    let mut room = batch_cost;
    for (part, tensor) in parts.iter().zip(tensors).filter(|(part, _)| part.bytes > 0) {
        let data = tensor.data.wrapping_byte_add(tensor.byte_offset as usize);
        // SAFETY: the tensor has this much memory for us alone, as this function requires.
        let mut rest = unsafe { std::slice::from_raw_parts_mut(data.cast(), part.bytes) };
        while !rest.is_empty() {
            if room == 0 {
                batches.try_push(std::mem::take(&mut batch))?;
                room = batch_cost;
            }
            let at = part.bytes - rest.len();
            let size = room.div_ceil(part.cost_of_a_byte()).min(rest.len());
            let (buffer, later) = rest.split_at_mut(size);
            batch.try_push(Piece { part, at, buffer })?;
            room = room.saturating_sub(size * part.cost_of_a_byte());
            rest = later;
        }
    }
    batches.try_push(batch)?;
    read_batches(batches, threads, progress)
}

fn threads_for(cost: usize) -> usize {
    // Cached, since counting them reads several files and takes as long as a small read.
    static PROCESSORS: OnceCell<usize> = OnceCell::new();
    let count = || thread::available_parallelism().map_or(1, usize::from);
    match (cost / MIN_SHARE).min(MAX_THREADS) {
        0 | 1 => 1,
        wanted => wanted.min(*PROCESSORS.get_or_init(count)),
    }
}

/// A read that failed. It is not yet an `Error`, since one of those cannot leave its thread.
struct Failure<'a> {
    part: &'a Part<'a>,
    why: io::Error,
}

struct BatchQueue<'a> {
    batches: Mutex<std::vec::IntoIter<Vec<Piece<'a>>>>,
    /// Relaxed: it is only shown.
    done_bytes: AtomicUsize,
}

impl<'a> BatchQueue<'a> {
    /// Reads the next batch, or gives false if there is none.
    fn read_next(&self) -> Result<bool, Failure<'a>> {
        let Some(batch) = self.batches.lock().next() else { return Ok(false) };
        for Piece { part, at, buffer } in batch {
            if let Err(why) = part.read(at, buffer) {
                self.abandon();
                return Err(Failure { part, why });
            }
            self.done_bytes.fetch_add(buffer.len(), Ordering::Relaxed);
        }
        Ok(true)
    }

    fn abandon(&self) {
        *self.batches.lock() = Vec::new().into_iter();
    }
}

fn read_batches(
    batches: Vec<Vec<Piece<'_>>>,
    threads: usize,
    progress: &mut Progress<'_>,
) -> Result<()> {
    let queue = BatchQueue { batches: Mutex::new(batches.into_iter()), done_bytes: 0.into() };
    let to_error = |Failure { part, why }| part.error(why);
    let help = || {
        while queue.read_next()? {}
        Ok(())
    };
    let mut read_and_report = || {
        while queue.read_next().map_err(to_error)? {
            progress.reach(queue.done_bytes.load(Ordering::Relaxed))?;
        }
        Ok(())
    };
    thread::scope(|scope| {
        // A thread that cannot be started leaves more for the others.
        let start = |_| thread::Builder::new().stack_size(1 << 18).spawn_scoped(scope, help).ok();
        let helpers: Vec<_> = (1..threads).filter_map(start).collect();
        let mut outcome: Result<()> = read_and_report();
        queue.abandon();
        for helper in helpers {
            let theirs = helper.join().expect("reading does not panic");
            outcome = outcome.and(theirs.map_err(to_error));
        }
        outcome
    })
}
