//! ACL's plain copies and fills, and which copies it can make at all.
#![forbid(unsafe_code)]

use super::Ascend;
use super::errors::UNSUPPORTED;
use super::sys::*;
use crate::device::backends::pieces::{self, CopyEngine, Memset, RowLimits, Rows, Run};
use crate::device::hal::{Backend, CopyPath, CopyPolicy, Side, Transfer, relaxed};
use crate::error::Result;
use std::sync::atomic::{AtomicBool, Ordering};

const ROW_LIMITS: RowLimits = RowLimits { pitch: usize::MAX, width: 5_000_000, height: 5_242_880 };

impl Ascend {
    /// Whether Tenon has enabled peer access between two devices, which it does both ways.
    pub(super) fn are_peers(&self, a: i32, b: i32) -> &AtomicBool {
        &self.peer_pairs[a.min(b) as usize * self.contexts.len() + a.max(b) as usize]
    }

    /// Implements `Backend::copy`.
    pub(super) fn try_copy(&self, transfer: Transfer, policy: CopyPolicy) -> Result<bool> {
        let path = transfer.path();
        let host_ends = [path.from, path.to].iter().filter(|&&side| side == Side::Host).count();
        let lacks_peer_access =
            path.peers().is_some_and(|(a, b)| !self.are_peers(a, b).load(Ordering::Acquire));
        if host_ends == 2 || lacks_peer_access {
            return Ok(false);
        }
        let copy = || pieces::copy(self, transfer, policy);
        // A pageable copy synchronizes its stream.
        if host_ends == 1 && !path.is_captured { relaxed(self.graphs(), copy) } else { copy() }
    }
}

impl CopyEngine for Ascend {
    fn copy_run(&self, run: &Run) -> Result<()> {
        Ok(self.core.copy(run)?)
    }

    /// Within a device, ACL's 2D copy queues one task for each row, and old chips lack it.
    /// Reporting none there makes `CopyPolicy` count each row as a separate copy.
    fn row_limits(&self, path: CopyPath) -> Result<Option<RowLimits>> {
        let has_rows = direction(path) != ACL_MEMCPY_DEVICE_TO_DEVICE
            && !self.lacks_2d_copies.load(Ordering::Relaxed);
        Ok(has_rows.then_some(ROW_LIMITS))
    }

    fn copy_rows(&self, rows: &Rows) -> Result<bool> {
        let is_copied = self.messages.succeeded(self.core.copy_rows(rows), &UNSUPPORTED)?;
        if !is_copied {
            // Relaxed: a stale value costs only another refusal.
            self.lacks_2d_copies.store(true, Ordering::Relaxed);
        }
        Ok(is_copied)
    }

    fn memset_widths(&self) -> &[usize] {
        if self.wide_fills.is_some() { &[4, 1] } else { &[1] }
    }

    fn memset(&self, memset: &Memset) -> Result<()> {
        Ok(self.core.memset(memset, self.wide_fills.as_ref())?)
    }
}
