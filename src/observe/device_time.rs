//! Times calls on a GPU with a pair of events, for the trace and the summaries. No call waits for them.
#![forbid(unsafe_code)]

use super::describe::DeviceName;
use super::session::Summaries;
use crate::abi::DLDevice;
use crate::device::{Mark, Probe};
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
const MOST_STREAMS: usize = 64;

/// The most recently used is last.
static STREAMS: PerProcess<Mutex<Vec<Timeline>>> = PerProcess::new();

pub(super) struct Timer<'call> {
    probe: Probe<'call>,
    stream: (DLDevice, usize),
    start: Mark,
    queued_at: u64,
    nesting: Nesting,
}

thread_local! {
    /// How many timers this thread has running.
    static RUNNING: Cell<usize> = const { Cell::new(0) };
}

/// Counts one timer in `RUNNING`, and holds the count before it.
struct Nesting(usize);

impl Drop for Nesting {
    fn drop(&mut self) {
        RUNNING.set(self.0);
    }
}

struct Pending {
    name: Box<[u8]>,
    marks: [Mark; 2],
    queued_at: u64,
    is_nested: bool,
    summaries: Summaries,
}

struct Timeline {
    stream: (DLDevice, usize),
    track: Track,
    pending: VecDeque<Pending>,
    /// The end of the last call in the trace, and its time there.
    last: Option<(Mark, u64)>,
}

impl<'call> Timer<'call> {
    /// `None` during a capture.
    pub(super) fn start(device: DLDevice, probe: Probe<'call>) -> Option<Self> {
        if probe.is_capturing() {
            return None;
        }
        let stream = (device, env::stream::get(device).addr());
        let is_full = |timeline: &mut Timeline| {
            timeline.stream == stream && timeline.pending.len() >= MOST_PENDING && {
                timeline.write_finished(false);
                timeline.pending.len() >= MOST_PENDING
            }
        };
        if lock(STREAMS.get()).iter_mut().any(is_full) {
            return None;
        }
        let start = probe.mark().ok()?;
        finish_at_exit();
        let nesting = Nesting(RUNNING.replace(RUNNING.get() + 1));
        Some(Self { probe, stream, start, queued_at: trace::now(), nesting })
    }

    pub(super) fn stop(self, name: &[u8], summaries: &Summaries) {
        let Self { probe, stream, start, queued_at, nesting } = self;
        let Some(Ok(end)) = (!probe.is_capturing()).then(|| probe.mark()) else { return };
        let mut streams = lock(STREAMS.get());
        let known = streams.iter().position(|it| it.stream == stream && it.track.is_current());
        let mut timeline = known.map_or_else(|| Timeline::new(stream), |at| streams.remove(at));
        timeline.pending.push_back(Pending {
            name: name.into(),
            marks: [start, end],
            queued_at,
            is_nested: nesting.0 > 0,
            summaries: summaries.clone(),
        });
        timeline.write_finished(false);
        streams.push(timeline);
        if streams.len() > MOST_STREAMS {
            streams.remove(0).write_finished(false);
        }
    }
}

impl Timeline {
    fn new(stream: (DLDevice, usize)) -> Self {
        // Relaxed: the numbers need only be distinct.
        static NEXT_NUMBER: AtomicU32 = AtomicU32::new(0);
        let name = format!("{} stream {:#x}", DeviceName(stream.0), stream.1);
        let track = Track::new(NEXT_NUMBER.fetch_add(1, Ordering::Relaxed) % (1 << 23), &name);
        Self { stream, track, pending: VecDeque::new(), last: None }
    }

    /// Events tell durations and gaps, but no time of day. A call ends that long after the one
    /// before it, and starts no sooner than it was queued.
    fn write_finished(&mut self, wait: bool) {
        let is_finished = |Pending { marks: [_, end], .. }: &mut Pending| {
            if wait {
                end.wait();
            }
            end.is_done()
        };
        while let Some(call) = self.pending.pop_front_if(is_finished) {
            let [start, end] = call.marks;
            let Some(duration) = end.nanoseconds_since(&start) else { continue };
            let after_last = self
                .last
                .as_ref()
                .map(|(mark, time)| time + end.nanoseconds_since(mark).unwrap_or(0));
            let ends = (call.queued_at + duration).max(after_last.unwrap_or(0));
            let label = Label {
                category: Category::Gpu,
                name: &call.name,
                tensors: None,
                note: None,
                is_nested: call.is_nested,
            };
            self.track.add(&label, ends - duration..ends);
            call.summaries.add(Category::Gpu, &call.name, duration, call.is_nested);
            self.last = Some((end, ends));
        }
    }
}

/// Waits for the calls that are being timed, and adds them to their traces and summaries.
pub(super) fn finish() {
    let streams = std::mem::take(&mut *lock(STREAMS.get()));
    streams.into_iter().for_each(|mut timeline| timeline.write_finished(true));
}

/// Registered after a driver has started, so that it runs before that driver's own clean-up.
fn finish_at_exit() {
    /// Exit does not wait for a kernel, which may never end.
    extern "C" fn write_finished() {
        if let Ok(mut streams) = STREAMS.get().try_lock() {
            streams.drain(..).for_each(|mut timeline| timeline.write_finished(false));
        }
        trace::finish_at_exit();
    }
    static HANDLER: ExitHandler = ExitHandler::new(write_finished);
    HANDLER.register();
}
