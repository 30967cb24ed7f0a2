//! Waits for a stream, and releases what its work kept.
#![forbid(unsafe_code)]

use super::object::Stream;
use crate::device::track::Eviction;
use crate::error::Result;
use crate::trace;

impl Stream {
    pub(crate) fn synchronize(&self) -> Result<()> {
        let ticket = self.admit_outside_any_capture("wait for a stream")?;
        let _span = trace::span("wait", || format!("for stream {:#x}", self.handle().bits()));
        if self.inner.is_synchronous() {
            return Ok(());
        }
        self.wait()?;
        self.device.poll_retired(usize::MAX);
        self.trim()?;
        drop(ticket);
        self.device.trim()
    }

    pub(crate) fn is_idle(&self) -> Result<bool> {
        let _ticket = self.admit_outside_any_capture("query a stream")?;
        self.query()
    }

    /// Frees the idle memory past the limit. For this and the methods below, the stream must not be
    /// capturing.
    pub(super) fn trim(&self) -> Result<()> {
        if self.inner.is_synchronous() {
            return Ok(());
        }
        self.device.trim_on(&self.inner, Eviction::Excess)
    }

    pub(super) fn query(&self) -> Result<bool> {
        self.settle_if(|| self.context().backend().is_stream_idle(self.handle()))
    }

    fn wait(&self) -> Result<()> {
        let wait = || self.context().backend().wait_for_stream(self.handle()).map(|()| true);
        self.settle_if(wait).map(drop)
    }

    /// Synchronizes before memory is freed. On failure, retries once and returns the first error.
    pub(super) fn finish(&self) -> Result<()> {
        self.wait().inspect_err(|_| drop(self.wait()))
    }

    fn settle_if(&self, is_done: impl FnOnce() -> Result<bool>) -> Result<bool> {
        if self.inner.is_synchronous() {
            return Ok(true);
        }
        self.device.runtime().require_alive()?;
        self.device.settle_stream(&self.queue, || {
            let is_done = self.context().run_relaxed(is_done)?;
            if is_done {
                self.queue.forget_fence();
            }
            Ok(is_done)
        })
    }
}
