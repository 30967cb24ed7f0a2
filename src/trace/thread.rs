//! The ids of this process and thread, and how deep the thread is in observed calls.

use crate::object::thread_words;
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

thread_words! {
    /// This thread's ids, with the process's in the upper half; and `depth`.
    fn trace_words() -> [Cell<usize>; 2]
}

impl Ids {
    /// Makes system calls only on a thread's first use, and after a fork.
    #[inline]
    pub(crate) fn here() -> Self {
        static PROCESS: PerProcess<ProcessId> = PerProcess::new();
        let (process, [known, _]) = (PROCESS.get().0, trace_words());
        if known.get() >> 32 != process as usize {
            known.set((process as usize) << 32 | os::thread_id() as usize);
        }
        Self { process, thread: known.get() as u32 }
    }
}

/// How many observed calls this thread is inside.
#[inline]
pub(crate) fn depth() -> &'static Cell<usize> {
    &trace_words()[1]
}
