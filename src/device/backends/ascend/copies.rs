//! ACL's plain copies and fills, and which copies it can make at all.

use super::Ascend;
use super::sys::*;
use crate::device::backends::pieces::{CopyEngine, RowLimits, Rows};
use crate::device::hal::{CopyPath, CopyPolicy, Graphs, Side, StreamHandle};
use crate::device::layout::Plan;
use crate::error::Result;
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering};

const ROW_LIMITS: RowLimits = RowLimits { pitch: usize::MAX, width: 5_000_000, height: 5_242_880 };

fn direction(path: CopyPath) -> c_int {
    match (path.from, path.to) {
        (Side::Host, _) => ACL_MEMCPY_HOST_TO_DEVICE,
        (_, Side::Host) => ACL_MEMCPY_DEVICE_TO_HOST,
        _ => ACL_MEMCPY_DEVICE_TO_DEVICE,
    }
}

impl Ascend {
    /// Whether Tenon has enabled peer access between two devices, which it does both ways.
    pub(super) fn are_peers(&self, a: i32, b: i32) -> &AtomicBool {
        &self.peer_pairs[a.min(b) as usize * self.contexts.len() + a.max(b) as usize]
    }

    /// # Safety
    /// As for `Backend::copy`.
    pub(super) unsafe fn try_copy(
        &self,
        plan: &Plan,
        path: CopyPath,
        policy: CopyPolicy,
        stream: StreamHandle,
    ) -> Result<bool> {
        let host_ends = [path.from, path.to].iter().filter(|&&side| side == Side::Host).count();
        let lacks_peer_access =
            path.peers().is_some_and(|(a, b)| !self.are_peers(a, b).load(Ordering::Acquire));
        if host_ends == 2 || lacks_peer_access {
            return Ok(false);
        }
        // SAFETY: by the caller's promise.
        let copy = || unsafe { self.copy_in_pieces(plan, path, policy, stream) };
        match &self.captures {
            // A copy of pageable memory waits for its stream, which another's capture would forbid.
            Some(captures) if host_ends == 1 && !path.is_captured => {
                let mode = captures.relax()?;
                let (copied, restored) = (copy(), captures.restore_mode(mode));
                copied.and_then(|copied| restored.map(|()| copied))
            }
            _ => copy(),
        }
    }
}

impl CopyEngine for Ascend {
    unsafe fn copy_run(
        &self,
        from: usize,
        to: usize,
        bytes: usize,
        path: CopyPath,
        stream: StreamHandle,
    ) -> Result<()> {
        // SAFETY: by the caller's promise.
        Ok(unsafe { self.core.aclrtMemcpyAsync(to, bytes, from, bytes, direction(path), stream) }?)
    }

    /// Within a device, ACL's 2D copy is a task for each row, on the chips that have it at all. So
    /// those rows count as the separate copies that they are.
    fn row_limits(&self, path: CopyPath) -> Result<Option<RowLimits>> {
        Ok((direction(path) != ACL_MEMCPY_DEVICE_TO_DEVICE).then_some(ROW_LIMITS))
    }

    unsafe fn copy_rows(&self, rows: &Rows, path: CopyPath, stream: StreamHandle) -> Result<bool> {
        let (Rows { from, from_pitch, to, to_pitch, width, height }, kind) =
            (rows, direction(path));
        // SAFETY: by the caller's promise.
        unsafe {
            self.core.aclrtMemcpy2dAsync(
                *to,
                *to_pitch,
                *from,
                *from_pitch,
                *width,
                *height,
                kind,
                stream,
            )
        }?;
        Ok(true)
    }

    fn fill_widths(&self, _path: CopyPath) -> &[usize] {
        if self.wide_fills.is_some() { &[4, 1] } else { &[1] }
    }

    unsafe fn fill_run(
        &self,
        at: usize,
        pattern: &[u8],
        count: usize,
        stream: StreamHandle,
    ) -> Result<()> {
        // SAFETY: by the caller's promise.
        Ok(unsafe {
            match (&self.wide_fills, pattern.try_into().map(u32::from_ne_bytes)) {
                (Some(api), Ok(word)) => {
                    api.aclrtMemsetD32Async(at, 4 * count, word, count, stream)
                }
                _ => self.core.aclrtMemsetAsync(at, count, pattern[0].into(), count, stream),
            }
        }?)
    }
}
