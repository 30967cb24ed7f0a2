//! Who is running, and when.

use crate::object::thread_words;
use crate::sync::PerProcess;
use std::cell::Cell;

#[derive(Clone, Copy, PartialEq, Eq)]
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
            // SAFETY: it takes no arguments, and cannot fail.
            let thread = unsafe { libc::syscall(libc::SYS_gettid) };
            known.set((process as usize) << 32 | thread as usize);
        }
        Self { process, thread: known.get() as u32 }
    }
}

/// How many observed calls this thread is inside.
#[inline]
pub(crate) fn depth() -> &'static Cell<usize> {
    &trace_words()[1]
}

/// Nanoseconds of the monotonic clock, which all processes share.
#[inline]
pub(crate) fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
