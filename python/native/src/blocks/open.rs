//! Keeps a thread's environment on the streams of the blocks that its tasks have open.

use super::Block;
use crate::any::{Any, View};
use crate::environment::{self, PreviousStream};
use crate::interpreter::Result;
use pyo3::prelude::*;
use std::cell::RefCell;
use tenon_sys::{DLDevice, TVMFFIStreamHandle};

struct OpenBlock {
    /// The address of its `Block`.
    id: usize,
    /// Keeps `native` valid.
    stream: Any,
    native: TVMFFIStreamHandle,
    previous: PreviousStream,
}

impl OpenBlock {
    fn device(&self) -> DLDevice {
        self.previous.device()
    }
}

pub struct OpenBlocks {
    /// Newest last. It is never borrowed while other code runs.
    blocks: RefCell<Vec<OpenBlock>>,
}

impl OpenBlocks {
    pub const fn new() -> Self {
        Self { blocks: RefCell::new(Vec::new()) }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.blocks.borrow().is_empty()
    }

    /// Makes a block's stream the environment's.
    pub(super) fn open(&self, block: &Bound<'_, Block>) -> Result<()> {
        let id = block.as_ptr() as usize;
        let stream = Any::retain(block.get().stream());
        let native = block.get().native();
        // SAFETY: the record keeps the stream until `close` has replaced it.
        let previous = unsafe { environment::replace(block.py(), block.get().device, native) }?;
        self.blocks.borrow_mut().push(OpenBlock { id, stream, native, previous });
        Ok(())
    }

    /// Closes `block` if it is open here, or else the newest block of `stream`. False if there is
    /// neither.
    pub(super) fn close(&self, stream: View<'_>, block: Option<&Bound<'_, Block>>) -> bool {
        let id = block.map(|block| block.as_ptr() as usize);
        let mut blocks = self.blocks.borrow_mut();
        let own = blocks.iter().rposition(|open| Some(open.id) == id);
        let newest = blocks.iter().rposition(|open| open.stream.view().handle() == stream.handle());
        let Some(position) = own.or(newest) else { return false };
        // The caller has a reference to the stream, so dropping this runs no deleter.
        let closed = blocks.remove(position);
        let device = closed.device();
        match blocks[position..].iter_mut().find(|newer| newer.device() == device) {
            Some(newer) => newer.previous = closed.previous,
            // SAFETY: the previous stream is an older open block's, or its setter's to keep.
            None => unsafe { closed.previous.restore() },
        }
        true
    }

    /// The environment's stream for a device, as it would be without the open blocks.
    pub(super) fn stream_beneath(&self, device: DLDevice) -> TVMFFIStreamHandle {
        let mut stream = environment::stream(device);
        for block in self.blocks.borrow().iter().rev() {
            if block.device() == device && block.native == stream {
                stream = block.previous.stream();
            }
        }
        stream
    }

    /// Runs `work` with the environment as it would be without the open blocks.
    #[cold]
    pub fn hide_during<T>(&self, py: Python<'_>, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut devices = Vec::new();
        for block in self.blocks.borrow().iter() {
            if !devices.contains(&block.device()) {
                devices.push(block.device());
            }
        }
        let mut hidden = Vec::new();
        // SAFETY: whoever set the streams beneath still keeps them, and the open blocks keep theirs.
        // Each device has had a stream set before, so `replace` does not fail.
        unsafe {
            for device in devices {
                hidden.push(environment::replace(py, device, self.stream_beneath(device))?);
            }
            let result = work();
            for previous in hidden {
                previous.restore();
            }
            result
        }
    }
}
