//! The ids of this process and thread, and how deep the thread is in observed calls.
#![forbid(unsafe_code)]

use crate::os;
use crate::sync::PerProcess;
use std::cell::Cell;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Ids {
    pub(crate) process: u32,
    pub(crate) thread: u32,
}

struct ProcessId(u32);

impl Default for ProcessId {
    fn default() -> Self {
        Self(std::process::id())
    }
}

struct ThreadState {
    /// After a fork these are still the parent's, until `Ids::here` sees that.
    ids: Cell<Ids>,
    depth: Cell<usize>,
}

thread_local! {
    static STATE: ThreadState = const {
        ThreadState { ids: Cell::new(Ids { process: 0, thread: 0 }), depth: Cell::new(0) }
    };
}

impl Ids {
    /// Makes system calls only on a thread's first use, and after a fork.
    #[inline]
    pub(crate) fn here() -> Self {
        static PROCESS: PerProcess<ProcessId> = PerProcess::new();
        let process = PROCESS.get().0;
        STATE.with(|state| {
            if state.ids.get().process != process {
                state.ids.set(Self { process, thread: os::thread_id() });
            }
            state.ids.get()
        })
    }
}

/// How many observed calls this thread is inside.
#[inline]
pub(crate) fn depth() -> usize {
    STATE.with(|state| state.depth.get())
}

/// Runs an observed call, which counts in `depth` meanwhile.
#[inline(always)]
pub(crate) fn nested<T>(call: impl FnOnce() -> T) -> T {
    STATE.with(|state| {
        state.depth.update(|depth| depth + 1);
        let result = call();
        state.depth.update(|depth| depth - 1);
        result
    })
}
