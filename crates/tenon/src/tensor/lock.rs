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
    is_write: bool,
}

impl Use {
    fn conflicts_with(self, other: Self) -> bool {
        (self.is_write || other.is_write) && self.start < other.end && other.start < self.end
    }
}

/// The host memory that one operation reads and writes. A device's own memory is left out, since
/// no Rust code can touch it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Uses(SmallVec<[Use; 4]>);

impl Uses {
    pub(crate) fn read(self, tensor: TensorView<'_>) -> Self {
        self.with(tensor, false)
    }

    pub(crate) fn write(self, tensor: TensorView<'_>) -> Self {
        self.with(tensor, true)
    }

    fn with(mut self, tensor: TensorView<'_>, is_write: bool) -> Self {
        if let Some(span) = tensor.host_span() {
            self.0.push(Use { start: span.start, end: span.end, is_write });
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
        unlocked(|| {
            acquire(self);
            let _release = OnDrop(|| drop(release()));
            operation()
        })
    }
}

/// Runs a caller's code, such as a closure or a destructor, with this thread's ranges released.
/// The runtime touches no element on this thread meanwhile.
#[inline]
pub(crate) fn unlocked<T>(code: impl FnOnce() -> T) -> T {
    let _reacquire = IS_HOLDING.get().then(|| {
        let uses = release();
        OnDrop(move || acquire(&uses))
    });
    code()
}

struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

struct Queue {
    /// Each thread's uses, held or waited for, in the order that they were asked for.
    requests: Vec<(usize, Use)>,
    /// Counted because `notify_all` is a system call even when nobody waits.
    waiters: usize,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { requests: Vec::new(), waiters: 0 });
static RELEASED: Condvar = Condvar::new();

thread_local!(static IS_HOLDING: Cell<bool> = const { Cell::new(false) });

fn queue() -> MutexGuard<'static, Queue> {
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Unlike `thread::current`, an address is still there while a thread ends.
fn this_thread() -> usize {
    IS_HOLDING.with(|flag| std::ptr::from_ref(flag).addr())
}

fn acquire(uses: &Uses) {
    let thread = this_thread();
    let must_wait = |queue: &Queue| {
        let mut earlier = queue.requests.iter().take_while(|(owner, _)| *owner != thread);
        earlier.any(|&(_, theirs)| uses.0.iter().any(|ours| ours.conflicts_with(theirs)))
    };
    let mut queue = queue();
    queue.requests.extend(uses.0.iter().map(|&ours| (thread, ours)));
    while must_wait(&queue) {
        queue.waiters += 1;
        queue = RELEASED.wait(queue).unwrap_or_else(PoisonError::into_inner);
        queue.waiters -= 1;
    }
    IS_HOLDING.set(true);
}

/// Gives what this thread held.
fn release() -> Uses {
    let thread = this_thread();
    let mut queue = queue();
    let held = queue.requests.extract_if(.., |(owner, _)| *owner == thread);
    let uses = Uses(held.map(|(_, ours)| ours).collect());
    if queue.waiters > 0 {
        RELEASED.notify_all();
    }
    IS_HOLDING.set(false);
    uses
}
