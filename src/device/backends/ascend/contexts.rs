//! Makes a device current.
//!
//! `aclrtSetDevice` counts a reference at each call, so it is called once for each device, and the
//! default context that it makes is kept. The reference is never given up: a reset would destroy
//! what the host has on that device.

use super::Ascend;
use super::sys::ACL_ERROR_RT_CONTEXT_NULL;
use crate::device::backends::loader::read;
use crate::device::hal::{ContextHandle, Entered};
use crate::error::Result;
use std::sync::atomic::Ordering;

fn context(bits: usize) -> ContextHandle {
    // SAFETY: every number here came from `aclrtGetCurrentContext`, and ACL checks a context
    // against its list of live ones.
    unsafe { ContextHandle::new(bits) }
}

impl Ascend {
    /// 0 on a thread that has none.
    #[inline]
    fn current_context(&self) -> Result<usize> {
        let mut current = ContextHandle::default();
        let status = self.core.aclrtGetCurrentContext(&mut current);
        self.messages.succeeded(status, &[ACL_ERROR_RT_CONTEXT_NULL])?;
        Ok(current.bits())
    }

    #[inline]
    pub(super) fn switch_to(&self, device: i32) -> Result<Entered> {
        let before = self.current_context()?;
        let wanted = self.contexts[device as usize].load(Ordering::Acquire);
        if wanted == 0 {
            self.open_device(device, before)?;
        } else if wanted != before {
            self.core.aclrtSetCurrentContext(context(wanted))?;
        }
        Ok(Entered { has_switched: wanted == 0 || wanted != before, before })
    }

    /// Threads that race here get the same context, and only count a reference more.
    #[cold]
    fn open_device(&self, device: i32, before: usize) -> Result<()> {
        self.core.aclrtSetDevice(device)?;
        let made = read(|out| self.core.aclrtGetCurrentContext(out)).inspect_err(|_| {
            let _ = self.switch_back(before);
        })?;
        self.contexts[device as usize].store(made.bits(), Ordering::Release);
        Ok(())
    }

    /// ACL refuses to leave a thread with no context, so one that had none keeps what it has now.
    #[inline]
    pub(super) fn switch_back(&self, before: usize) -> Result<()> {
        // If the question fails, setting it is still right.
        if before != 0 && self.current_context().ok() != Some(before) {
            self.core.aclrtSetCurrentContext(context(before))?;
        }
        Ok(())
    }
}
