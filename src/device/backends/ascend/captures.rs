//! Captures work as ACL's models, which need no step to become executable.
#![forbid(unsafe_code)]

use super::errors::{Messages, UNSUPPORTED};
use super::sys::*;
use crate::device::backends::status::read;
use crate::device::hal::{CaptureStatus, Ended, GraphHandle, Graphs, StreamHandle};
use crate::error::Result;

impl Captures {
    /// ACL exports these functions for every chip. One with no graphs refuses each call of them.
    pub(super) fn is_supported(&self, messages: &Messages) -> Result<bool> {
        let mut mode = ACL_MODEL_RI_CAPTURE_MODE_RELAXED;
        match self.aclmdlRICaptureThreadExchangeMode(&mut mode) {
            Ok(()) => {
                self.restore_mode(mode)?;
                Ok(true)
            }
            // This thread may have no context yet, which says nothing against the chip.
            Err(failure) if failure.code == ACL_ERROR_RT_CONTEXT_NULL => {
                messages.clear();
                Ok(true)
            }
            refused => messages.succeeded(refused, &UNSUPPORTED),
        }
    }
}

impl Graphs for Captures {
    fn relax(&self) -> Result<i32> {
        let mut mode = ACL_MODEL_RI_CAPTURE_MODE_RELAXED;
        self.aclmdlRICaptureThreadExchangeMode(&mut mode)?;
        Ok(mode)
    }

    fn restore_mode(&self, mut mode: i32) -> Result<()> {
        Ok(self.aclmdlRICaptureThreadExchangeMode(&mut mode)?)
    }

    fn status(&self, stream: StreamHandle) -> Result<CaptureStatus> {
        // The default stream cannot be captured, and has no order with any other.
        if stream.is_null() {
            return Ok(CaptureStatus::None);
        }
        Ok(match read(|out| self.aclmdlRICaptureGetInfo(stream, out, &mut 0))? {
            ACL_MODEL_RI_CAPTURE_STATUS_NONE => CaptureStatus::None,
            ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE => CaptureStatus::Active,
            _ => CaptureStatus::Invalidated,
        })
    }

    fn breaks_captures(&self, stream: StreamHandle) -> bool {
        stream.is_null()
    }

    fn begin(&self, stream: StreamHandle) -> Result<()> {
        Ok(self.aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_RELAXED)?)
    }

    fn end(&self, stream: StreamHandle, wants_graph: bool) -> Ended {
        // A failed end clears the capture too, and gives no model.
        let graph = read(|out| self.aclmdlRICaptureEnd(stream, out)).and_then(|model| {
            if wants_graph {
                return Ok(Some(model));
            }
            self.aclmdlRIDestroy(model)?;
            Ok(None)
        });
        Ended { graph, is_lost: false }
    }

    fn launch(&self, graph: GraphHandle, stream: StreamHandle) -> Result<()> {
        Ok(self.aclmdlRIExecuteAsync(graph, stream)?)
    }
}
