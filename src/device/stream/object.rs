//! The stream object.

use crate::abi::{DLDevice, TVMFFIStreamHandle};
use crate::device::context::Context;
use crate::device::device::Device;
use crate::device::hal::StreamHandle;
use crate::device::queue::{NativeStream, Queue};
use crate::device::registry::Named;
use crate::error::{Error, Result};
use crate::object::Owner;
use crate::types::dynamic_type;
use std::sync::Arc;

/// Objects for one native stream share its queue, so a kernel may wrap the environment's stream and
/// still take part in its capture.
pub(crate) struct Stream {
    pub(in crate::device) device: &'static Device,
    pub(in crate::device) queue: Arc<Queue>,
    /// A copy of `queue.stream`, which saves a load on the hot path.
    pub(in crate::device) inner: Arc<NativeStream>,
    pub(super) _owner: Owner,
}

dynamic_type!(final Stream = "tenon.Stream");

impl Stream {
    #[inline]
    pub(in crate::device) fn context(&self) -> &Context {
        &self.inner.context
    }

    #[inline]
    pub(in crate::device) fn handle(&self) -> StreamHandle<'_> {
        self.inner.handle
    }

    pub(crate) fn device_id(&self) -> DLDevice {
        self.device.id
    }

    #[inline]
    pub(crate) fn native(&self) -> TVMFFIStreamHandle {
        self.handle().bits() as TVMFFIStreamHandle
    }

    /// Refuses a graph, an event or a kernel of another device.
    #[inline]
    pub(in crate::device) fn require_device(&self, device: &Device, what: &str) -> Result<()> {
        if std::ptr::eq(device, self.device) {
            Ok(())
        } else {
            Err(self.elsewhere(device.id, what))
        }
    }

    #[cold]
    pub(super) fn elsewhere(&self, place: DLDevice, what: &str) -> Error {
        let (theirs, ours) = (Named(place), Named(self.device.id));
        Error::value(format!("the {what} is on {theirs}, but the stream is on {ours}"))
    }
}
