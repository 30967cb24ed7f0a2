//! Times a call by its device's clock.

use std::time::{Duration, Instant};
use tenon::{Event, Result, Stream};

/// A batch lasts at least this long, so that the events' own cost does not count.
const BATCH: Duration = Duration::from_millis(1);
/// For a function that queues nothing on its GPU, whose batches never grow longer.
const MAX_BATCH_CALLS: u32 = 1 << 16;
const BUDGET: Duration = Duration::from_secs(1);
const MIN_BATCHES: usize = 3;

/// Doubles the batch until it is long enough, and then repeats it. Gives the line to print.
pub(super) fn measure(stream: &Stream, call: impl Fn() -> Result<()>) -> Result<String> {
    let start = Event::new(stream.device())?;
    let end = Event::new(stream.device())?;
    let batch = |calls: u32| {
        start.record(stream)?;
        for _ in 0..calls {
            call()?;
        }
        end.record(stream)?;
        end.duration_since(&start)
    };
    let began = Instant::now();
    let mut calls = 1;
    while batch(calls)? < BATCH && calls < MAX_BATCH_CALLS && began.elapsed() < BUDGET {
        calls *= 2;
    }
    let mut times = Vec::new();
    while times.len() < MIN_BATCHES || began.elapsed() < BUDGET {
        times.push(batch(calls)? / calls);
    }
    stream.synchronize()?;
    times.sort();
    let median = times[times.len() / 2];
    let least = times[0];
    let batches = times.len();
    let device = stream.device();
    Ok(format!(
        "{median:.1?} a call on {device}: the median of {batches} batches of {calls}; the best is \
         {least:.1?}"
    ))
}
