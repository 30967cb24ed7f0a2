//! A driver's resource that is destroyed when it is dropped.
#![forbid(unsafe_code)]

use super::context::Context;
use super::hal::{Backend, Resource};
use super::runtime::{Postponed, Runtime};
use crate::error::Result;
use std::ops::Deref;

/// Destroys its resource when it is dropped, or after the captures that are open then.
pub(crate) struct Owned<R: Into<Resource> + Default> {
    resource: R,
    context: Context,
}

impl<R: Into<Resource> + Default> Owned<R> {
    /// `resource` was made in `context`.
    pub(super) fn new(context: &Context, resource: R) -> Self {
        Self { resource, context: *context }
    }

    /// Runs `create` with the device current.
    pub(super) fn create(
        context: &Context,
        create: impl FnOnce(&dyn Backend) -> Result<R>,
    ) -> Result<Self> {
        // It is owned before the context is left, since that may fail.
        context.run(|| {
            let resource = create(context.backend())?;
            Ok(Self::new(context, resource))
        })
    }

    /// The context in which it was made, which may since have been destroyed.
    pub(super) fn context(&self) -> &Context {
        &self.context
    }
}

impl<R: Into<Resource> + Default> Deref for Owned<R> {
    type Target = R;

    #[inline]
    fn deref(&self) -> &R {
        &self.resource
    }
}

impl<R: Into<Resource> + Default> Drop for Owned<R> {
    fn drop(&mut self) {
        let Context { runtime, device_id, .. } = *self.context();
        let resource = std::mem::take(&mut self.resource).into();
        if runtime.is_alive()
            && let Some(postponed) = runtime.postpone(Postponed { device_id, resource })
        {
            destroy(runtime, postponed);
        }
    }
}

/// Counts the end of a capture, and destroys what was postponed if that was the last.
pub(super) fn close_capture(runtime: &'static Runtime) {
    runtime.close_capture();
    while let Some(postponed) = runtime.next_postponed() {
        destroy(runtime, postponed);
    }
}

/// A failure is ignored, since there is no caller to report it to.
fn destroy(runtime: &'static Runtime, Postponed { device_id, resource }: Postponed) {
    let _ = Context::new(runtime, device_id).run_cleanup(|| runtime.backend.destroy(resource));
}
