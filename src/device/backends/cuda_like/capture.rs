//! Captures and graphs, and the recovery of a stream whose capture failed.
#![forbid(unsafe_code)]

use super::sys::*;
use super::{Driver, Vendor};
use crate::device::backends::status::{read, succeeded};
use crate::device::hal::*;
use crate::error::Result;

impl<V: Vendor> Graphs for Driver<V> {
    fn relax(&self) -> Result<i32> {
        let mut mode = CAPTURE_RELAXED;
        self.common.capture_exchange_mode(&mut mode)?;
        Ok(mode)
    }

    fn restore_mode(&self, mode: i32) -> Result<()> {
        let restore = || self.common.capture_exchange_mode(&mut { mode });
        let result = restore();
        if result.is_err() {
            // The thread must not be left in the relaxed mode, so try once more.
            let _ = restore();
        }
        Ok(result?)
    }

    fn status(&self, stream: StreamHandle) -> Result<CaptureStatus> {
        let mut status = STATUS_NONE;
        if !succeeded(self.common.capture_status(stream, &mut status), &[code::CAPTURE_IMPLICIT])? {
            return Ok(CaptureStatus::Active);
        }
        Ok(match status {
            STATUS_NONE => CaptureStatus::None,
            STATUS_ACTIVE => CaptureStatus::Active,
            _ => CaptureStatus::Invalidated,
        })
    }

    fn breaks_captures(&self, stream: StreamHandle) -> bool {
        V::HAS_FRAGILE_NULL_STREAM && stream.is_null()
    }

    fn begin(&self, stream: StreamHandle) -> Result<()> {
        Ok(self.common.capture_begin(stream, CAPTURE_RELAXED)?)
    }

    fn add_root(&self, stream: StreamHandle) -> Result<()> {
        self.vendor.add_root(stream)
    }

    fn last_nodes(&self, stream: StreamHandle) -> Result<Option<CaptureNodes>> {
        self.vendor.last_nodes(stream)
    }

    fn depend_on(&self, stream: StreamHandle, nodes: &CaptureNodes) -> Result<()> {
        self.vendor.depend_on(stream, nodes)
    }

    fn upload(&self, graph: GraphHandle, stream: StreamHandle) -> Result<()> {
        if let Some(api) = &self.uploads {
            api.graph_upload(graph, stream)?;
        }
        Ok(())
    }

    fn launch(&self, graph: GraphHandle, stream: StreamHandle) -> Result<()> {
        Ok(self.common.graph_launch(graph, stream)?)
    }

    fn end(&self, stream: StreamHandle, wants_graph: bool) -> Ended {
        let mut graph = Unique::default();
        match self.common.capture_end(stream, &mut graph) {
            Ok(()) => Ended { graph: self.finish(graph, wants_graph), is_lost: false },
            Err(failure) => {
                let is_lost = !self.recover(stream, failure.code);
                Ended { graph: Err(failure.into()), is_lost }
            }
        }
    }
}

impl<V: Vendor> Driver<V> {
    /// Instantiates a captured graph if that is wanted, and destroys the captured one.
    fn finish(
        &self,
        template: Unique<kind::GraphTemplate>,
        wants_graph: bool,
    ) -> Result<Option<Unique<kind::GraphExec>>> {
        let mut instantiated = Ok(None);
        if wants_graph {
            let executable = read(|out| self.common.graph_instantiate(out, template.handle(), 0));
            instantiated = executable.map(Some);
        }
        let destroyed = self.common.graph_destroy(template);
        let executable = instantiated?;
        if let Err(failure) = destroyed {
            if let Some(executable) = executable {
                let _ = self.common.executable_destroy(executable);
            }
            return Err(failure.into());
        }
        Ok(executable)
    }

    /// Whether the stream is usable again, after the end of its capture gave `code`.
    fn recover(&self, stream: StreamHandle, mut code: i32) -> bool {
        let mut is_lost = false;
        for _ in 0..3 {
            match self.status(stream) {
                Ok(CaptureStatus::None) => return true,
                // HIP leaves such a stream active, and crashes if it is ended again.
                Ok(CaptureStatus::Active) if code == code::CAPTURE_UNJOINED => return false,
                Ok(CaptureStatus::Active) => {}
                // HIP keeps this status until an empty capture clears it.
                Ok(CaptureStatus::Invalidated) => {
                    let _ = self.common.capture_begin(stream, CAPTURE_RELAXED);
                }
                // This failure is unrelated to the capture, and later calls will report it.
                Err(_) => continue,
            }
            is_lost = true;
            let mut graph = Unique::default();
            match self.common.capture_end(stream, &mut graph) {
                Ok(()) => {
                    let _ = self.finish(graph, false);
                    return true;
                }
                Err(failure) => code = failure.code,
            }
        }
        !is_lost
    }
}
