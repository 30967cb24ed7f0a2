//! Keeps threads from racing on tensors' elements in host memory.
//!
//! It is one first-come reader-writer lock over address ranges, so clones and views of a tensor
//! exclude each other with no help. Each safe function that has the runtime read or write elements
//! does so inside [`Uses::locked`]. Work that is still queued afterwards is the runtime's to wait
//! for, which it does before it next touches those elements on the host.
//!
//! A thread never waits while it holds a range, so there is no deadlock: a caller's code, which
//! could ask for another, runs inside [`unlocked`].
#![forbid(unsafe_code)]

use super::TensorView;
use smallvec::SmallVec;
use std::cell::Cell;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Use {
    start: usize,
    end: usize,
    access: Access,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Access {
    Read,
    Write,
}

impl Use {
    fn conflicts_with(self, other: Self) -> bool {
        let has_writer = self.access == Access::Write || other.access == Access::Write;
        has_writer && self.start < other.end && other.start < self.end
    }
}

/// The host memory that one operation reads and writes. A device's own memory is left out, since
/// no Rust code can touch it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Uses(SmallVec<[Use; 4]>);

impl Uses {
    pub(crate) fn read(self, tensor: TensorView<'_>) -> Self {
        self.with(tensor, Access::Read)
    }

    pub(crate) fn write(self, tensor: TensorView<'_>) -> Self {
        self.with(tensor, Access::Write)
    }

    fn with(mut self, tensor: TensorView<'_>, access: Access) -> Self {
        if let Some(span) = tensor.host_span() {
            self.0.push(Use { start: span.start, end: span.end, access });
        }
        self
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn extend(&mut self, more: &Self) {
        self.0.extend_from_slice(&more.0);
    }

    pub(crate) fn remove_repeats(&mut self) {
        self.0.sort_unstable();
        self.0.dedup();
    }

    /// Runs `operation` while no other thread has a use that conflicts with one of these.
    #[inline]
    pub(crate) fn locked<T>(&self, operation: impl FnOnce() -> T) -> T {
        if self.is_empty() {
            return operation();
        }
        // Ranges that this thread holds already are released first, so that it never waits on them.
        unlocked(|| {
            acquire(self);
            let _release = ReleaseOnDrop;
            operation()
        })
    }
}

/// Runs a caller's code, such as a closure or a destructor, with this thread's ranges released.
/// The runtime touches no element on this thread meanwhile.
#[inline]
pub(crate) fn unlocked<T>(code: impl FnOnce() -> T) -> T {
    let _reacquire = if IS_HOLDING.get() { Some(AcquireOnDrop(release())) } else { None };
    code()
}

struct ReleaseOnDrop;

impl Drop for ReleaseOnDrop {
    fn drop(&mut self) {
        release();
    }
}

struct AcquireOnDrop(Uses);

impl Drop for AcquireOnDrop {
    fn drop(&mut self) {
        acquire(&self.0);
    }
}

/// A use that a thread holds, or is waiting for.
struct Request {
    thread: usize,
    range: Use,
}

struct Queue {
    /// In order of arrival.
    requests: Vec<Request>,
    /// Counted because `notify_all` is a system call even when nobody waits.
    waiters: usize,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { requests: Vec::new(), waiters: 0 });
static RELEASED: Condvar = Condvar::new();

thread_local!(static IS_HOLDING: Cell<bool> = const { Cell::new(false) });

fn queue() -> MutexGuard<'static, Queue> {
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The address of a thread-local. Unlike `thread::current`, it still works while a thread ends.
fn this_thread() -> usize {
    IS_HOLDING.with(|flag| std::ptr::from_ref(flag).addr())
}

fn acquire(uses: &Uses) {
    let thread = this_thread();
    let must_wait = |queue: &Queue| {
        let mut earlier = queue.requests.iter().take_while(|request| request.thread != thread);
        earlier.any(|request| uses.0.iter().any(|ours| ours.conflicts_with(request.range)))
    };
    let mut queue = queue();
    queue.requests.extend(uses.0.iter().map(|&range| Request { thread, range }));
    while must_wait(&queue) {
        queue.waiters += 1;
        queue = RELEASED.wait(queue).unwrap_or_else(PoisonError::into_inner);
        queue.waiters -= 1;
    }
    IS_HOLDING.set(true);
}

/// Releases all that this thread holds, and gives it.
fn release() -> Uses {
    let thread = this_thread();
    let mut queue = queue();
    let held = queue.requests.extract_if(.., |request| request.thread == thread);
    let uses = Uses(held.map(|request| request.range).collect());
    if queue.waiters > 0 {
        RELEASED.notify_all();
    }
    IS_HOLDING.set(false);
    uses
}
