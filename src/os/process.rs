//! Facts about this process and thread.

use std::ffi::{CStr, c_int, c_long, c_ulong};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::str::FromStr;
use std::sync::atomic::{AtomicBool, Ordering};

unsafe extern "C" {
    #[link_name = "geteuid"]
    pub(super) safe fn effective_user() -> libc::uid_t;
    safe fn getauxval(kind: c_ulong) -> c_ulong;
    safe fn clock_gettime(clock: libc::clockid_t, time: &mut libc::timespec) -> c_int;
    /// Any handler stays valid, since the library is never unloaded.
    safe fn atexit(handler: Handler) -> c_int;
}

type Handler = extern "C" fn();

/// Runs `handler` at `exit`. Handlers run in the reverse order of their registration.
pub(crate) fn at_exit(handler: Handler) {
    atexit(handler);
}

/// The functions that `fork` runs.
#[derive(Default)]
pub(crate) struct ForkHandlers {
    pub(crate) before: Option<Handler>,
    pub(crate) in_parent: Option<Handler>,
    /// Must take no lock.
    pub(crate) in_child: Option<Handler>,
}

/// Registers handlers for each later `fork`.
pub(crate) fn at_fork(handlers: ForkHandlers) {
    let for_c = |handler: Option<Handler>| handler.map(|handler| handler as _);
    let ForkHandlers { before, in_parent, in_child } = handlers;
    // SAFETY: the library is never unloaded, so the handlers stay valid.
    unsafe { libc::pthread_atfork(for_c(before), for_c(in_parent), for_c(in_child)) };
}

/// Whether the program is set-uid or the like, and so must not obey its environment.
pub(crate) fn is_privileged() -> bool {
    getauxval(libc::AT_SECURE) != 0
}

/// Nanoseconds of the monotonic clock, which all processes share.
#[inline]
pub(crate) fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    clock_gettime(libc::CLOCK_MONOTONIC, &mut time);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The kernel's id for this thread. glibc has `gettid` only from 2.30.
pub(crate) fn thread_id() -> u32 {
    // SAFETY: it takes no arguments, and cannot fail.
    let id: c_long = unsafe { libc::syscall(libc::SYS_gettid) };
    id as u32
}

/// The addresses that this thread's own stack may take, or `0..0` if the system cannot say.
pub(crate) fn thread_stack() -> Range<usize> {
    let mut attributes = MaybeUninit::uninit();
    let mut start = std::ptr::null_mut();
    let mut size = 0;
    // SAFETY: the attributes are read and destroyed only once they have been written.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    start.addr()..start.addr() + size
}

/// An environment variable's value, if it is a `T`. Unlike `std::env::var`, this allocates nothing.
pub(crate) fn parse_variable<T: FromStr>(name: &CStr) -> Option<T> {
    // SAFETY: `getenv` takes a C string and returns NULL or another, which is read at once.
    let text = unsafe { super::c_bytes(libc::getenv(name.as_ptr())) }?;
    let text = str::from_utf8(text).ok()?;
    text.trim().parse().ok()
}

/// A function that runs at `exit`, once it has been registered.
pub(crate) struct ExitHandler {
    handler: Handler,
    /// Relaxed: it only chooses which thread registers, and guards no data.
    is_registered: AtomicBool,
}

impl ExitHandler {
    pub(crate) const fn new(handler: Handler) -> Self {
        Self { handler, is_registered: AtomicBool::new(false) }
    }

    /// As `at_exit`, but only the first call counts.
    pub(crate) fn register(&self) {
        if !self.is_registered.swap(true, Ordering::Relaxed) {
            at_exit(self.handler);
        }
    }
}
