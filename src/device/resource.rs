//! An owned handle of a driver's.

use super::context::Context;
use super::hal::{Destructible, Handle};
use super::runtime::{Garbage, Runtime};

/// Destroys its resource when it is dropped, or after the captures that are open then.
pub(crate) struct Owned<K: Destructible> {
    context: Context,
    handle: Handle<'static, K>,
    source: Vec<u128>,
}

impl<K: Destructible> Owned<K> {
    /// # Safety
    /// The context's back end has just made the handle, and nothing else will destroy it.
    pub(super) unsafe fn new(context: &Context, handle: Handle<'static, K>) -> Self {
        Self { context: *context, handle, source: Vec::new() }
    }

    /// Keeps memory that the driver may read for as long as the resource exists.
    pub(super) fn with_source(mut self, source: Vec<u128>) -> Self {
        self.source = source;
        self
    }

    /// The context in which it was made, which may since have been destroyed.
    pub(super) fn context(&self) -> &Context {
        &self.context
    }

    #[inline]
    pub(super) fn handle(&self) -> Handle<'_, K> {
        self.handle
    }
}

impl<K: Destructible> Drop for Owned<K> {
    fn drop(&mut self) {
        let Context { runtime, device_id, .. } = self.context;
        let (resource, _source) = (K::resource(self.handle), std::mem::take(&mut self.source));
        if runtime.is_alive()
            && let Some(garbage) = runtime.postpone(Garbage { device_id, resource, _source })
        {
            destroy(runtime, garbage);
        }
    }
}

/// Counts the end of a capture, and destroys what was postponed if that was the last.
pub(super) fn close_capture(runtime: &'static Runtime) {
    runtime.close_capture().into_iter().for_each(|garbage| destroy(runtime, garbage));
}

/// A failure is dropped, as there is nobody to tell.
fn destroy(runtime: &'static Runtime, garbage: Garbage) {
    // SAFETY: the one owner has gone, and streams keep an owner alive while they use it.
    let destroy = || unsafe { runtime.backend.destroy(garbage.resource) };
    let _ = Context::new(runtime, garbage.device_id).run_cleanup(destroy);
}
