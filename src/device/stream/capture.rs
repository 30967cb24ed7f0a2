//! Begins and ends a stream's capture.
#![forbid(unsafe_code)]

use super::admit::lost;
use super::object::Stream;
use crate::device::captures::{self, Recording};
use crate::device::hal::unsupported;
use crate::device::track::Phase;
use crate::error::{Error, ErrorRef, Result, raised};

impl Stream {
    pub(crate) fn begin_capture(&self) -> Result<()> {
        if self.device.runtime().graphs.is_none() && !self.inner.is_synchronous() {
            return Err(unsupported("graphs"));
        }
        drop(self.admit_outside_any_capture("begin another capture")?);
        captures::begin(&self.queue, self.device.id)
    }

    /// Ends this thread's capture. Without `wants_graph`, only a lost stream is an error.
    pub(in crate::device) fn close_capture(&self, wants_graph: bool) -> Result<Recording> {
        self.device.runtime().require_alive()?;
        captures::abandon_orphans();
        if self.inner.gate.phase() != Phase::Capturing {
            return Err(Error::runtime("no capture has begun on this stream"));
        }
        captures::end(&self.queue, wants_graph).map_err(|error| self.noting_loss(error))
    }

    /// Keeps the thread's raised error, which is usually why the capture is being abandoned.
    pub(crate) fn abandon_capture(&self) -> Result<()> {
        let reason = raised::take();
        match (self.close_capture(false).map(drop), reason) {
            (Ok(()), Some(reason)) => raised::set(reason),
            (Err(_), Some(reason)) => return Err(self.noting_loss(reason.into())),
            (result, None) => result?,
        }
        Ok(())
    }

    /// Adds to an error's message that the stream is lost, if it is.
    #[cold]
    pub(in crate::device) fn noting_loss(&self, error: Error) -> Error {
        if !self.is_lost() {
            return error;
        }
        let error = error.into_object();
        let message = [error.message(), b"; ", lost().message()].concat();
        let noted = ErrorRef::create([error.kind(), &message, error.backtrace()], error.links());
        noted.unwrap_or(error).into()
    }
}
