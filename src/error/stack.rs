//! Lets a walk recurse on any stack, by moving to a new segment when there is no known room.

use super::{Error, Result, check_memory};
use crate::os::{self, Mapping, ThreadExit};
use std::cell::Cell;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// How many levels deep all the walks that are running on one thread may go together.
pub(crate) const MAX_DEPTH: usize = 1 << 17;

/// The stack that a few levels of a walk, or a caller's hook, can count on.
const ROOM: usize = 96 << 10;
const SEGMENT_BYTES: usize = 4 << 20;
/// Inaccessible, below each segment. It is a whole number of pages for every page size in use.
const GUARD_BYTES: usize = 64 << 10;

/// What each level of a walk needs to know, in one thread-local so that it takes one lookup.
struct Walks {
    /// Shared by all of the thread's walks, so that a hook which starts one cannot escape the limit.
    depth: Cell<usize>,
    /// The start and length of a range of stack addresses that have `ROOM` below them.
    room_start: Cell<usize>,
    room_length: Cell<usize>,
}

thread_local! {
    static WALKS: Walks =
        const { Walks { depth: Cell::new(0), room_start: Cell::new(0), room_length: Cell::new(0) } };
    static THREAD_STACK: Cell<Option<ThreadStack>> = const { Cell::new(None) };
    /// Cached, since a walk at the end of its stack switches stacks once for each child node.
    static IDLE_SEGMENT: ManuallyDrop<Cell<Option<Segment>>> =
        const { ManuallyDrop::new(Cell::new(None)) };
}

static AT_EXIT: ThreadExit = ThreadExit::new(|| drop(IDLE_SEGMENT.with(|idle| idle.take())));

/// A stack, with guard pages below it.
struct Segment(Mapping);

impl Segment {
    fn new() -> Option<Self> {
        Mapping::stack(SEGMENT_BYTES, GUARD_BYTES).map(Self).ok()
    }

    fn stack(&self) -> Range<usize> {
        self.0.addresses().start + GUARD_BYTES..self.0.addresses().end
    }

    fn run<T>(&mut self, body: impl FnOnce() -> T) -> std::thread::Result<T> {
        let start = self.0.start().wrapping_add(GUARD_BYTES);
        let size = self.stack().len();
        // SAFETY: the memory is aligned and has no other user, and nothing unwinds off it.
        unsafe { psm::on_stack(start, size, || catch_unwind(AssertUnwindSafe(body))) }
    }
}

/// A thread's own stack. All three are 0 if the system cannot say.
#[derive(Clone, Copy)]
struct ThreadStack {
    start: usize,
    /// The main thread's stack is mapped as it grows, which a cap on address space can make a
    /// crash. So it is relied on only down to here.
    reliable_from: usize,
    end: usize,
}

impl ThreadStack {
    fn measure() -> Self {
        let Range { start, end } = os::thread_stack();
        let is_main = os::thread_id() == std::process::id();
        Self { start, reliable_from: if is_main { end } else { start }, end }
    }

    /// The part that can be relied on, extended to have room below the caller if possible.
    fn usable() -> Range<usize> {
        const STEP: usize = 16 << 10;
        let mut stack = THREAD_STACK.get().unwrap_or_else(Self::measure);
        let wanted = stack_pointer().saturating_sub(ROOM + STEP);
        let is_short =
            (stack.start..stack.end).contains(&stack_pointer()) && wanted < stack.reliable_from;
        if is_short && stack.reliable_from > stack.start && os::can_map(2 * ROOM) {
            stack.reliable_from = wanted.max(stack.start);
        }
        THREAD_STACK.set(Some(stack));
        stack.reliable_from..stack.end
    }
}

#[inline(always)]
fn stack_pointer() -> usize {
    let local = MaybeUninit::<u8>::uninit();
    local.as_ptr().addr()
}

/// Records the stack that this thread is known to have.
fn note_room(stack: Range<usize>) {
    WALKS.with(|walks| {
        walks.room_start.set(stack.start + ROOM);
        walks.room_length.set(stack.len().saturating_sub(ROOM));
    });
}

#[inline(always)]
fn has_room() -> bool {
    let here = stack_pointer();
    WALKS.with(|walks| here.wrapping_sub(walks.room_start.get()) < walks.room_length.get())
}

/// Runs `body` on a new segment, whatever room there is here. `None` without memory for one.
pub(super) fn on_new_stack<T>(body: impl FnOnce() -> T) -> Option<T> {
    let result = Segment::new()?.run(body);
    Some(result.unwrap_or_else(|panic| resume_unwind(panic)))
}

/// Runs `body` when the stack is nearly full, has not been measured, or is a fiber's of unknown size.
#[cold]
#[inline(never)]
fn find_room<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    note_room(ThreadStack::usable());
    if has_room() {
        return body();
    }
    let segment = IDLE_SEGMENT.with(|idle| idle.take()).or_else(Segment::new);
    let mut segment = segment.ok_or_else(|| Error::no_memory("more stack"))?;
    note_room(segment.stack());
    let result = segment.run(body);
    // The earlier range is not restored: if a hook switched fibers, it may be unmapped by now.
    note_room(0..0);
    IDLE_SEGMENT.with(|idle| idle.set(Some(segment)));
    AT_EXIT.arm();
    result.unwrap_or_else(|panic| resume_unwind(panic))
}

/// Runs one level of a recursive walk, with stack for a few more or for a caller's hook. Past
/// `MAX_DEPTH` it is a `ValueError`, and without memory for more stack a `MemoryError`.
#[inline]
pub(crate) fn descend<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    descend_by(1, body)
}

/// `descend` for a walk that calls it only once every `levels` levels.
#[inline]
pub(crate) fn descend_by<T>(levels: usize, body: impl FnOnce() -> Result<T>) -> Result<T> {
    /// Subtracts its levels when dropped. Restoring the earlier depth would be wrong, since fibers'
    /// walks need not end in order.
    struct Ascend {
        levels: usize,
    }

    impl Drop for Ascend {
        #[inline]
        fn drop(&mut self) {
            WALKS.with(|walks| walks.depth.update(|depth| depth - self.levels));
        }
    }

    if WALKS.with(|walks| walks.depth.get()) >= MAX_DEPTH {
        return Err(too_deep());
    }
    check_memory()?;
    WALKS.with(|walks| walks.depth.update(|depth| depth + levels));
    let _ascend = Ascend { levels };
    if has_room() { body() } else { find_room(body) }
}

#[cold]
fn too_deep() -> Error {
    Error::value(format!(
        "the value is nested more than {MAX_DEPTH} levels deep, or has a cyclic reference"
    ))
}
