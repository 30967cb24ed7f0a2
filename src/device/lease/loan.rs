//! A block that any stream may use. One that a single call allocates and drops is that call's
//! scratch memory, which its stream can reuse at once.

use crate::device::device::Device;
use crate::device::track::{Block, Call, Users};
use crate::sync::lock;
use crate::tensor::{Storage, TensorObj};
use std::any::Any;
use std::sync::Arc;

pub(crate) struct Loan {
    pub(crate) device: &'static Device,
    pub(crate) block: Block,
    /// The stream call during which it was allocated.
    pub(crate) maker: Option<Call>,
}

impl Loan {
    /// The call on a stream that allocated a tensor's memory.
    #[inline]
    pub(crate) fn maker_of(tensor: &TensorObj) -> Option<Call> {
        let lease: &dyn Any = &**tensor.storage()?;
        lease.downcast_ref::<Self>()?.maker
    }
}

impl Storage for Loan {
    fn note_export(self: Arc<Self>) {}
}

impl Drop for Loan {
    fn drop(&mut self) {
        let users = match self.maker {
            Some(call) if call.is_current() => Users::Stream(call.stream),
            Some(_) => Users::Escaped,
            None => Users::Anywhere,
        };
        if self.device.runtime().is_alive() {
            lock(&self.device.cache).put(self.block, users);
        }
    }
}
