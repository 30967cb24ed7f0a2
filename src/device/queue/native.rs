//! A driver's stream, and whether its handle may be used now.
#![forbid(unsafe_code)]

use crate::device::context::Context;
use crate::device::hal::{CaptureStatus, StreamHandle};
use crate::device::track::Gate;
use crate::error::Result;
use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) struct NativeStream {
    pub(crate) context: Context,
    /// Valid only while the user has a stream object, or a pass from the gate.
    pub(crate) handle: StreamHandle<'static>,
    /// Unique in the process, whereas a driver reuses handles.
    pub(crate) id: u64,
    pub(crate) gate: Gate,
}

impl NativeStream {
    pub(super) fn new(context: Context, handle: StreamHandle<'static>) -> Self {
        // Relaxed: the ids only have to be distinct.
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        Self { context, handle, id: NEXT_ID.fetch_add(1, Ordering::Relaxed), gate: Gate::default() }
    }

    #[inline]
    pub(crate) fn is_synchronous(&self) -> bool {
        self.context.runtime.capabilities.is_synchronous
    }

    /// Whether the driver is capturing it, for Tenon or for the host.
    pub(crate) fn is_captured(&self) -> Result<bool> {
        Ok(self.context.capture_status(self.handle)? != CaptureStatus::None)
    }

    /// Runs `body` if the stream is live and nobody is capturing it, and keeps it so meanwhile.
    pub(crate) fn if_uncaptured<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        let Some(_pass) = self.gate.enter() else { return Ok(None) };
        if self.is_captured()? { Ok(None) } else { body().map(Some) }
    }
}
