//! The slot where a thread's failed call leaves its error.
#![forbid(unsafe_code)]

use super::ErrorRef;
use crate::os::ThreadExit;
use std::cell::Cell;
use std::mem::ManuallyDrop;

thread_local! {
    static RAISED: ManuallyDrop<Cell<Option<ErrorRef>>> =
        const { ManuallyDrop::new(Cell::new(None)) };
}

static AT_EXIT: ThreadExit = ThreadExit::new(|| drop(take()));

pub(crate) fn take() -> Option<ErrorRef> {
    RAISED.with(|slot| slot.take())
}

pub(crate) fn set(error: ErrorRef) {
    // The old error goes first: its deleter may itself raise, or take what is raised.
    while take().is_some() {}
    RAISED.with(|slot| slot.set(Some(error)));
    AT_EXIT.arm();
}
