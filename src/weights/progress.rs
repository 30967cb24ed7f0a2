//! Tells a caller how far a read has come.
#![forbid(unsafe_code)]

use super::part::Part;
use crate::error::Result;
use crate::function::FunctionObj;
use crate::value::Any;

/// The least progress between two calls, but for the last.
const STEP_BYTES: usize = 4 << 20;

/// Calls `callback(done, total)`, in bytes. An error from it ends the read.
pub(super) struct Progress<'a> {
    callback: Option<&'a FunctionObj>,
    pub(super) total: usize,
    reported: usize,
}

impl<'a> Progress<'a> {
    pub(super) fn new(callback: Option<&'a FunctionObj>, parts: &[Part<'_>]) -> Self {
        Self { callback, total: parts.iter().map(|part| part.bytes).sum(), reported: 0 }
    }

    pub(super) fn reach(&mut self, done: usize) -> Result<()> {
        if done < self.reported + STEP_BYTES || done == self.total {
            return Ok(());
        }
        self.reported = done;
        self.report(done)
    }

    /// The one call with `done == total`, when the tensors are complete.
    pub(super) fn finish(self) -> Result<()> {
        self.report(self.total)
    }

    fn report(&self, done: usize) -> Result<()> {
        let Some(callback) = self.callback else { return Ok(()) };
        callback.call_with([&Any::from(done as i64), &Any::from(self.total as i64)])?;
        Ok(())
    }
}
