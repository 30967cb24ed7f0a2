//! Makes a device current.
//!
//! `aclrtSetDevice` counts a reference at each call, so it is called once for each device, and the
//! default context that it makes is kept. The reference is never given up: a reset would destroy
//! what the host has on that device.
#![forbid(unsafe_code)]

use super::Ascend;
use super::sys::ACL_ERROR_RT_CONTEXT_NULL;
use crate::device::backends::loader::read;
use crate::device::hal::{ContextHandle, Entered};
use crate::error::Result;
use crate::sync::NoCancel;

impl Ascend {
    /// NULL on a thread that has none.
    #[inline]
    fn current_context(&self) -> Result<ContextHandle> {
        let mut current = ContextHandle::default();
        let status = self.core.aclrtGetCurrentContext(&mut current);
        self.messages.succeeded(status, &[ACL_ERROR_RT_CONTEXT_NULL])?;
        Ok(current)
    }

    #[inline]
    pub(super) fn switch_to(&self, device: i32) -> Result<Entered> {
        let before = self.current_context()?;
        let wanted = self.contexts[device as usize].get().copied();
        match wanted {
            None => self.open_device(device, before)?,
            Some(wanted) if wanted != before => self.core.aclrtSetCurrentContext(wanted)?,
            Some(_) => {}
        }
        Ok(Entered { has_switched: wanted != Some(before), context: before, device: 0 })
    }

    /// Threads that race here get the same context; each only adds a reference to it. The first
    /// call takes seconds inside the driver, where a thread cancellation must not take effect.
    #[cold]
    fn open_device(&self, device: i32, before: ContextHandle) -> Result<()> {
        let _no_cancel = NoCancel::new();
        self.core.aclrtSetDevice(device)?;
        let made = read(|out| self.core.aclrtGetCurrentContext(out)).inspect_err(|_| {
            let _ = self.switch_back(before);
        })?;
        self.contexts[device as usize].get_or_init(|| made);
        Ok(())
    }

    /// ACL refuses to leave a thread with no context, so one that had none keeps what it has now.
    #[inline]
    pub(super) fn switch_back(&self, before: ContextHandle) -> Result<()> {
        // If the query fails, set the context anyway.
        if before.bits() != 0 && self.current_context().ok() != Some(before) {
            self.core.aclrtSetCurrentContext(before)?;
        }
        Ok(())
    }
}
