//! Turns a driver's statuses into errors.
#![forbid(unsafe_code)]

use crate::error::{Error, Result};
use std::ffi::c_int;

/// How a driver reports its failures.
pub(crate) trait Errors: Sync {
    fn text(&self, code: c_int) -> Option<String>;

    /// Clears the driver's per-thread last error after a failure, so the host does not see it.
    fn forget_last(&self, _code: c_int) {}
}

/// A status other than 0. It stays a number, since a newer driver may give one unknown to us.
///
/// Its text is read only when it is shown or becomes an `Error`. On Ascend that is the thread's
/// latest text, so convert it before the next driver call.
#[derive(Clone, Copy)]
pub(crate) struct Failure {
    pub(crate) code: c_int,
    call: &'static str,
    errors: &'static dyn Errors,
}

pub(crate) type Status = Result<(), Failure>;

#[cold]
pub(crate) fn failure(errors: &'static dyn Errors, call: &'static str, code: c_int) -> Failure {
    errors.forget_last(code);
    Failure { code, call, errors }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let text = self.errors.text(self.code).unwrap_or_else(|| "unknown error".into());
        write!(out, "{} failed: {text} ({})", self.call.trim_end_matches("_v2"), self.code)
    }
}

impl From<Failure> for Error {
    #[cold]
    fn from(failure: Failure) -> Self {
        Self::runtime(failure.to_string())
    }
}

/// True for success, and false for one of `answers`: statuses such as "not ready" that are no
/// error.
pub(crate) fn succeeded(status: Status, answers: &[c_int]) -> Result<bool> {
    match status {
        Ok(()) => Ok(true),
        Err(failure) if answers.contains(&failure.code) => Ok(false),
        Err(failure) => Err(failure.into()),
    }
}

/// Calls a function that writes one result, which starts as zero since a failure may not write it.
#[inline]
pub(crate) fn read<T: Default>(call: impl FnOnce(&mut T) -> Status) -> Result<T> {
    let mut value = T::default();
    call(&mut value)?;
    Ok(value)
}
