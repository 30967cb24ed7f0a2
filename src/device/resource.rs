//! A driver's resource that is destroyed when it is dropped.
#![forbid(unsafe_code)]

use super::context::Context;
use super::hal::{Backend, Resource};
use super::runtime::{Garbage, Runtime};
use crate::error::Result;
use std::ops::Deref;

/// Room for one resource in its back end's list of postponed ones. It is taken before the resource
/// is created, where running out of memory can still be reported.
pub(super) struct Reservation(Context);

impl Reservation {
    pub(super) fn new(context: &Context) -> Result<Self> {
        context.runtime.reserve().map(|()| Self(*context))
    }

    /// `resource` was made in the reservation's context.
    pub(super) fn own<R: Into<Resource> + Default>(self, resource: R) -> Owned<R> {
        Owned { resource, reservation: self }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.0.runtime.unreserve();
    }
}

/// Destroys its resource when it is dropped, or after the captures that are open then.
pub(crate) struct Owned<R: Into<Resource> + Default> {
    resource: R,
    reservation: Reservation,
}

impl<R: Into<Resource> + Default> Owned<R> {
    /// Runs `create` with the device current.
    pub(super) fn create(
        context: &Context,
        create: impl FnOnce(&dyn Backend) -> Result<R>,
    ) -> Result<Self> {
        let reservation = Reservation::new(context)?;
        context.run(|| Ok(reservation.own(create(context.backend())?)))
    }

    /// The context in which it was made, which may since have been destroyed.
    pub(super) fn context(&self) -> &Context {
        &self.reservation.0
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
            && let Some(garbage) = runtime.postpone(Garbage { device_id, resource })
        {
            destroy(runtime, garbage);
        }
    }
}

/// Counts the end of a capture, and destroys what was postponed if that was the last.
pub(super) fn close_capture(runtime: &'static Runtime) {
    runtime.close_capture();
    while let Some(garbage) = runtime.next_postponed() {
        destroy(runtime, garbage);
    }
}

/// A failure is ignored, since there is no caller to report it to.
fn destroy(runtime: &'static Runtime, Garbage { device_id, resource }: Garbage) {
    let _ = Context::new(runtime, device_id).run_cleanup(|| runtime.backend.destroy(resource));
}
