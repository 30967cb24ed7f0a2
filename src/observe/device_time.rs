//! Times calls on a GPU with a pair of events, for the trace and the summaries. No call waits for
//! its events: each stream has a queue of timed calls, which later calls drain.

use super::describe::DeviceName;
use super::session::Summaries;
use crate::abi::DLDevice;
use crate::device::{Probe, Timestamp};
use crate::env;
use crate::os::ExitHandler;
use crate::sync::{PerProcess, lock};
use crate::trace::{self, Category, Label, Track};
use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

/// Calls beyond this many unfinished ones on a stream are not timed.
const MOST_PENDING: usize = 4096;
/// A host may make streams without end, so the least recently used one is forgotten.
const MOST_TIMELINES: usize = 64;

/// The most recently used is last.
static TIMELINES: PerProcess<Mutex<Vec<Timeline>>> = PerProcess::new();

thread_local! {
    /// Whether this thread is inside a call that is being timed on a GPU.
    static IS_TIMING: Cell<bool> = const { Cell::new(false) };
}

#[derive(Clone, Copy, PartialEq)]
struct StreamId {
    device: DLDevice,
    handle: usize,
}

/// The timed calls of one stream.
struct Timeline {
    stream: StreamId,
    track: Track,
    pending: VecDeque<TimedCall>,
    previous: Option<CallEnd>,
}

struct TimedCall {
    name: Box<[u8]>,
    start: Timestamp,
    end: Timestamp,
    /// The host's time when `start` was recorded.
    queued_at: u64,
    is_nested: bool,
    summaries: Summaries,
}

/// The end of a call that has been reported, and the time that the trace gave it.
struct CallEnd {
    mark: Timestamp,
    time: u64,
}

/// Runs `call`, and times the work that it queues on the environment's stream. A call that cannot
/// be timed, as in a capture, just runs.
#[inline(never)]
pub(super) fn measure<T>(
    device: DLDevice,
    name: &[u8],
    summaries: &Summaries,
    call: impl FnOnce() -> T,
) -> T {
    // SAFETY: the probe is dropped before this returns.
    let Ok(probe) = (unsafe { Probe::new(device) }) else { return call() };
    let stream = StreamId { device, handle: env::stream::get(device).addr() };
    if probe.is_capturing() || !has_room(stream) {
        return call();
    }
    let Ok(start) = probe.mark() else { return call() };
    report_at_exit();
    let queued_at = trace::now();

    let is_nested = IS_TIMING.replace(true);
    let result = call();
    IS_TIMING.set(is_nested);

    if !probe.is_capturing()
        && let Ok(end) = probe.mark()
    {
        let summaries = summaries.clone();
        add(stream, TimedCall { name: name.into(), start, end, queued_at, is_nested, summaries });
    }
    result
}

fn has_room(stream: StreamId) -> bool {
    for timeline in lock(TIMELINES.get()).iter_mut().filter(|it| it.stream == stream) {
        if timeline.is_full() {
            timeline.report_finished();
        }
        if timeline.is_full() {
            return false;
        }
    }
    true
}

fn add(stream: StreamId, call: TimedCall) {
    let mut timelines = lock(TIMELINES.get());
    let mut timeline =
        match timelines.iter().position(|it| it.stream == stream && it.track.is_current()) {
            Some(at) => timelines.remove(at),
            None => Timeline::new(stream),
        };
    timeline.pending.push_back(call);
    timeline.report_finished();
    timelines.push(timeline);
    if timelines.len() > MOST_TIMELINES {
        timelines.remove(0).report_finished();
    }
}

impl Timeline {
    fn new(stream: StreamId) -> Self {
        // Relaxed: the numbers need only be distinct.
        static NEXT_NUMBER: AtomicU32 = AtomicU32::new(0);
        let number = NEXT_NUMBER.fetch_add(1, Ordering::Relaxed);
        let name = format!("{} stream {:#x}", DeviceName(stream.device), stream.handle);
        Self { stream, track: Track::new(number, &name), pending: VecDeque::new(), previous: None }
    }

    fn is_full(&self) -> bool {
        self.pending.len() >= MOST_PENDING
    }

    fn report_finished(&mut self) {
        while let Some(call) = self.pending.pop_front_if(|call| call.end.is_done()) {
            self.report(call);
        }
    }

    /// Events give durations and gaps, but no time of day. So a call is placed by its distance from
    /// the previous one, and no sooner than it was queued.
    fn report(&mut self, call: TimedCall) {
        let Some(duration) = call.end.nanoseconds_since(&call.start) else { return };
        let mut end_time = call.queued_at + duration;
        if let Some(previous) = &self.previous {
            let gap = call.end.nanoseconds_since(&previous.mark).unwrap_or(0);
            end_time = end_time.max(previous.time + gap);
        }
        let label = Label {
            category: Category::Gpu,
            name: &call.name,
            tensors: None,
            note: None,
            is_nested: call.is_nested,
        };
        self.track.add(&label, end_time - duration..end_time);
        call.summaries.add(Category::Gpu, &call.name, duration, call.is_nested);
        self.previous = Some(CallEnd { mark: call.end, time: end_time });
    }
}

/// Waits for the calls that are being timed, and adds them to their traces and summaries.
pub(super) fn finish() {
    let timelines = std::mem::take(&mut *lock(TIMELINES.get()));
    for mut timeline in timelines {
        while let Some(mut call) = timeline.pending.pop_front() {
            call.end.wait();
            timeline.report(call);
        }
    }
}

/// Called after a driver has started, so that the handler runs before that driver's own clean-up.
fn report_at_exit() {
    /// Does not wait for a kernel, which may never end.
    extern "C" fn report_finished() {
        if let Ok(mut timelines) = TIMELINES.get().try_lock() {
            for mut timeline in timelines.drain(..) {
                timeline.report_finished();
            }
        }
        trace::finish_at_exit();
    }
    static HANDLER: ExitHandler = ExitHandler::new(report_finished);
    HANDLER.register();
}
