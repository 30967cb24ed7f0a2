//! The CPU's stream, which runs work at once, or saves it for a graph.
#![forbid(unsafe_code)]

use super::gpu_stream::other_thread;
use super::hal::{Unique, kind};
use super::native::NativeStream;
use super::resource::Owned;
use super::thread::next_id;
use crate::error::Result;
use std::sync::atomic::{AtomicBool, Ordering};

/// It has no lock, so a forked child can use it.
pub(crate) struct CpuStream {
    /// Its handle is only a token for the environment.
    pub(super) native: NativeStream<'static>,
    pub(super) id: u64,
    is_capturing: AtomicBool,
    _owned: Option<Owned<Unique<kind::Stream>>>,
}

impl CpuStream {
    pub(super) fn new(
        native: NativeStream<'static>,
        owned: Option<Owned<Unique<kind::Stream>>>,
    ) -> Self {
        Self { native, id: next_id(), is_capturing: AtomicBool::new(false), _owned: owned }
    }

    /// Work that is under way is unaffected by a capture that begins meanwhile.
    #[inline(always)]
    pub(super) fn is_live(&self) -> bool {
        !self.is_capturing.load(Ordering::Acquire)
    }

    /// Stops live work for a capture.
    pub(super) fn suspend(&self) -> Result<()> {
        let was_capturing = self.is_capturing.swap(true, Ordering::AcqRel);
        if was_capturing { Err(other_thread()) } else { Ok(()) }
    }

    pub(super) fn resume(&self) {
        self.is_capturing.store(false, Ordering::Release);
    }
}
