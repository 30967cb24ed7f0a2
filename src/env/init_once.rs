//! Fills a caller's static handle once, however many threads ask.
#![forbid(unsafe_code)]

use crate::error::{Error, Result};
use crate::sync::Mutex;
use std::ffi::c_void;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::time::Duration;

/// An initialiser that is running. No lock is held meanwhile, so it may initialise other handles.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Claim {
    handle: usize,
    /// A forked child ignores its parent's claims, whose threads it does not have.
    process: u32,
    thread: usize,
}

static CLAIMS: Mutex<Vec<Claim>> = Mutex::new(Vec::new());

#[inline]
pub(crate) fn init(
    handle: &AtomicPtr<c_void>,
    make: impl FnOnce() -> Result<*mut c_void>,
) -> Result<()> {
    if !handle.load(Ordering::Acquire).is_null() {
        return Ok(());
    }
    let claim = claim(handle)?;
    let result =
        if handle.load(Ordering::Acquire).is_null() { fill(handle, make()) } else { Ok(()) };
    CLAIMS.lock().retain(|other| *other != claim);
    result
}

fn fill(handle: &AtomicPtr<c_void>, made: Result<*mut c_void>) -> Result<()> {
    let made = Some(made?).filter(|made| !made.is_null());
    let made = made.ok_or_else(|| Error::runtime("init_func succeeded but gave a NULL handle"))?;
    handle.store(made, Ordering::Release);
    Ok(())
}

/// Waits until no other thread is initialising `handle`.
#[cold]
fn claim(handle: &AtomicPtr<c_void>) -> Result<Claim> {
    // Unlike `thread::current`, an address is still there while a thread ends.
    thread_local!(static MARK: u8 = const { 0 });
    let thread = MARK.with(|mark| std::ptr::from_ref(mark).addr());
    let mine = Claim { handle: handle.as_ptr().addr(), process: std::process::id(), thread };
    loop {
        let mut claims = CLAIMS.lock();
        match claims.iter().find(|&&other| Claim { thread, ..other } == mine) {
            None => {
                claims.push(mine);
                return Ok(mine);
            }
            Some(&other) if other == mine => {
                return Err(Error::runtime(
                    "init_func asked for the handle that it is initialising",
                ));
            }
            Some(_) => drop(claims),
        }
        // A condition variable would take the lock again behind the back of `fork`.
        std::thread::sleep(Duration::from_micros(100));
    }
}
