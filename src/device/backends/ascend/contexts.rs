//! Makes a device current, in its default context or in one that the host has made.
//!
//! `aclrtSetDevice` counts a reference at each call, so it is called once for each device, and the
//! default context that it makes is kept. The reference is never given up: a reset would destroy
//! what the host has on that device.
#![forbid(unsafe_code)]

use super::Ascend;
use super::sys::*;
use crate::device::backends::status::read;
use crate::device::hal::{Backend, ContextHandle, Entered, StreamHandle, relaxed};
use crate::error::Result;
use crate::os;
use std::cell::Cell;

thread_local! {
    /// The context that was current when the host called Tenon, if Tenon has switched away from it.
    static REPLACED: Cell<Option<ContextHandle>> = const { Cell::new(None) };
}

/// For a switch that is never undone.
pub(super) fn forget_replaced() {
    REPLACED.set(None);
}

/// What ACL answers to a context that has been destroyed.
const DESTROYED: [i32; 2] = [ACL_ERROR_RT_CONTEXT_NULL, ACL_ERROR_RT_PARAM_INVALID];

impl Ascend {
    /// NULL on a thread that has none.
    #[inline]
    fn current_context(&self) -> Result<ContextHandle> {
        let mut current = ContextHandle::default();
        let status = self.core.aclrtGetCurrentContext(&mut current);
        self.messages.succeeded(status, &[ACL_ERROR_RT_CONTEXT_NULL])?;
        Ok(current)
    }

    /// `context` is NULL for the device's default one.
    #[inline]
    pub(super) fn switch_to(&self, device: i32, context: ContextHandle) -> Result<Entered> {
        let before = self.current_context()?;
        let wanted = match context.bits() {
            0 => self.contexts[device as usize].get().copied(),
            _ => Some(context),
        };
        match wanted {
            None => self.open_device(device, before)?,
            Some(wanted) if wanted != before => self.core.aclrtSetCurrentContext(wanted)?,
            Some(_) => return Ok(Entered { has_switched: false, context: before, device: 0 }),
        }
        if !before.is_null() && REPLACED.get().is_none() {
            REPLACED.set(Some(before));
        }
        Ok(Entered { has_switched: true, context: before, device: 0 })
    }

    /// Threads that race here get the same context; each only adds a reference to it. The first
    /// call takes seconds inside the driver, where a thread cancellation must not take effect.
    #[cold]
    fn open_device(&self, device: i32, before: ContextHandle) -> Result<()> {
        os::uncancellable(|| self.core.aclrtSetDevice(device))?;
        let mut made = ContextHandle::default();
        if let Err(failure) = self.core.aclrtGetCurrentContext(&mut made) {
            let error = failure.into();
            let _ = self.switch_back(before);
            return Err(error);
        }
        self.contexts[device as usize].get_or_init(|| made);
        Ok(())
    }

    /// ACL refuses to leave a thread with no context, so one that had none keeps what it has now.
    #[inline]
    pub(super) fn switch_back(&self, before: ContextHandle) -> Result<()> {
        if REPLACED.get() == Some(before) {
            forget_replaced();
        }
        // If the query fails, set the context anyway.
        if !before.is_null() && self.current_context().ok() != Some(before) {
            self.core.aclrtSetCurrentContext(before)?;
        }
        Ok(())
    }

    /// Runs `work` under one of the host's contexts. `None` if the host has destroyed it.
    fn under<T>(
        &self,
        context: ContextHandle,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<Option<T>> {
        let before = self.current_context()?;
        if !self.messages.succeeded(self.core.aclrtSetCurrentContext(context), &DESTROYED)? {
            return Ok(None);
        }
        let result = work();
        let restored = self.switch_back(before);
        let value = result?;
        restored?;
        Ok(Some(value))
    }

    /// The context of a stream that the host hands over, or NULL for the default one. ACL cannot
    /// say, so the only other that is tried is the one that the host had current.
    pub(super) fn context_of(&self, device: i32, stream: StreamHandle) -> Result<ContextHandle> {
        let is_default = |context| self.contexts.iter().any(|known| known.get() == Some(&context));
        let candidate = REPLACED.get().filter(|&context| !stream.is_null() && !is_default(context));
        let Some(context) = candidate else { return Ok(ContextHandle::default()) };
        let owns_stream =
            || Ok(read(|out| self.core.aclrtGetDevice(out))? == device && self.accepts(stream)?);
        if self.under(context, owns_stream)? != Some(true) {
            return Ok(ContextHandle::default());
        }
        let mut known = self.host_contexts.lock();
        if !known.contains(&(device, context)) {
            known.push((device, context));
        }
        Ok(context)
    }

    /// Whether the stream is of the current context.
    fn accepts(&self, stream: StreamHandle) -> Result<bool> {
        let is_ours = |status| self.messages.succeeded(status, &[ACL_ERROR_RT_STREAM_CONTEXT]);
        if let Some(api) = &self.captures {
            let mut capture = ACL_MODEL_RI_CAPTURE_STATUS_NONE;
            if !is_ours(api.aclmdlRICaptureGetInfo(stream, &mut capture, &mut 0))? {
                return Ok(false);
            }
            // A query would invalidate its capture.
            if capture != ACL_MODEL_RI_CAPTURE_STATUS_NONE {
                return Ok(true);
            }
        }
        relaxed(self.graphs(), || is_ours(self.core.aclrtStreamQuery(stream, &mut 0)))
    }

    /// `aclrtSynchronizeDevice` waits only for the current context, so this repeats it under each
    /// of the device's that Tenon may have queued work in.
    pub(super) fn wait_for_each_context(&self) -> Result<()> {
        let wait = || Ok(self.core.aclrtSynchronizeDevice()?);
        wait()?;
        let mut others = self.host_contexts.lock().clone();
        if others.is_empty() {
            return Ok(());
        }
        let device = read(|out| self.core.aclrtGetDevice(out))?;
        others.extend(self.contexts[device as usize].get().map(|&default| (device, default)));
        let current = self.current_context()?;
        for (owner, context) in others {
            if owner == device && context != current && self.under(context, wait)?.is_none() {
                self.host_contexts.lock().retain(|&(_, known)| known != context);
            }
        }
        Ok(())
    }
}
