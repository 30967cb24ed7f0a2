//! Packs a kernel's arguments into the one buffer that ACL takes.
#![forbid(unsafe_code)]

use crate::device::hal::KernelCall;
use crate::error::{Error, Result};
use smallvec::SmallVec;
use std::ffi::c_void;
use std::sync::Arc;

/// Where an argument lies in the buffer.
#[derive(Clone, Copy, Default)]
pub(super) struct Placement {
    pub(super) offset: usize,
    pub(super) size: usize,
}

/// Room for a call's arguments. The caller owns it, since moving it would copy all its bytes.
pub(super) type Buffer = SmallVec<[u8; 256]>;

/// A call with a copy of all its arguments.
pub(super) struct PackedCall<'a> {
    call: &'a KernelCall<'a>,
    /// A multiple of 8 bytes, and never empty, which ACL refuses.
    buffer: &'a mut [u8],
}

impl<'a> PackedCall<'a> {
    /// `table` gives the kernel's own placements, if it has any. Otherwise arguments lie as pyasc
    /// packs them: aligned to 8 if 8 divides their size, and else to 4. For sizes of 4 and 8 that
    /// is C's layout too, so the table is not read.
    #[inline]
    pub(super) fn new(
        call: &'a KernelCall<'a>,
        buffer: &'a mut Buffer,
        table: impl FnOnce() -> Option<Arc<[Placement]>>,
    ) -> Result<Self> {
        let is_plain = call.arguments().all(|bytes| matches!(bytes.len(), 4 | 8));
        let table = if is_plain { None } else { table() };
        buffer.clear();
        buffer.extend_from_slice(&[0; 8]);
        let mut end = 0_usize;
        for (index, bytes) in call.arguments().enumerate() {
            let offset = match table.as_ref().and_then(|table| table.get(index)) {
                Some(placement) => placement.offset,
                None => end.next_multiple_of(if bytes.len() % 8 == 0 { 8 } else { 4 }),
            };
            end = end.max(offset + bytes.len());
            let more = end.next_multiple_of(8).saturating_sub(buffer.len());
            buffer.try_reserve(more).map_err(|_| Error::no_memory("a kernel's arguments"))?;
            buffer.resize(buffer.len() + more, 0);
            buffer[offset..][..bytes.len()].copy_from_slice(bytes);
        }
        Ok(Self { call, buffer })
    }

    pub(super) fn call(&self) -> &'a KernelCall<'a> {
        self.call
    }

    /// Its address and size.
    pub(super) fn buffer(&mut self) -> (*mut c_void, usize) {
        (self.buffer.as_mut_ptr().cast(), self.buffer.len())
    }
}
