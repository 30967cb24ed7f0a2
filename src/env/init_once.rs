//! Fills a caller's static handle once, however many threads ask.
#![forbid(unsafe_code)]

use crate::error::{Error, Result};
use crate::sync::{Mutex, thread_mark};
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

/// Stores what `make` gives in `handle`, unless that is already set.
#[inline]
pub(crate) fn init(
    handle: &AtomicPtr<c_void>,
    make: impl FnOnce() -> Result<*mut c_void>,
) -> Result<()> {
    if !handle.load(Ordering::Acquire).is_null() {
        return Ok(());
    }
    let claim = claim(handle)?;
    let result = fill(handle, make);
    CLAIMS.lock().retain(|other| *other != claim);
    result
}

fn fill(handle: &AtomicPtr<c_void>, make: impl FnOnce() -> Result<*mut c_void>) -> Result<()> {
    // Another thread may have filled it while this one waited for its claim.
    if !handle.load(Ordering::Acquire).is_null() {
        return Ok(());
    }
    let made = make()?;
    if made.is_null() {
        return Err(Error::runtime("init_func succeeded but gave a NULL handle"));
    }
    handle.store(made, Ordering::Release);
    Ok(())
}

/// Waits until no other thread is initialising `handle`.
#[cold]
fn claim(handle: &AtomicPtr<c_void>) -> Result<Claim> {
    let handle = handle.as_ptr().addr();
    let mine = Claim { handle, process: std::process::id(), thread: thread_mark() };
    let is_rival = |other: &Claim| other.handle == handle && other.process == mine.process;
    loop {
        let mut claims = CLAIMS.lock();
        if claims.contains(&mine) {
            return Err(Error::runtime("init_func asked for the handle that it is initialising"));
        }
        if !claims.iter().any(is_rival) {
            claims.push(mine);
            return Ok(mine);
        }
        drop(claims);
        // Polls, since a condition variable would lock the mutex again without holding `fork` off.
        std::thread::sleep(Duration::from_micros(100));
    }
}
