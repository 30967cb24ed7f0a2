//! Ends a driver's capture, and gets the stream back after one that failed.

use super::sys::CAPTURE_RELAXED;
use super::{Driver, Vendor, code, read};
use crate::device::backend::{Backend, CaptureStatus, Ended, Handle};
use crate::error::Result;

impl<V: Vendor> Driver<V> {
    pub(super) fn end_and_recover(&self, stream: Handle, wants_graph: bool) -> Ended {
        let mut graph = Handle::default();
        match self.common.capture_end(stream, &mut graph) {
            Ok(()) => Ended { graph: self.finish(graph, wants_graph), is_lost: false },
            Err(failure) => {
                let is_lost = !self.recover(stream, failure.code);
                Ended { graph: Err(failure.into()), is_lost }
            }
        }
    }

    /// Destroys what a capture gave, after making an executable graph of it if that is wanted.
    fn finish(&self, graph: Handle, wants_graph: bool) -> Result<Option<Handle<'static>>> {
        let instantiate = || read(|out| self.common.graph_instantiate(out, graph, 0));
        let executable = wants_graph.then(instantiate).transpose();
        // SAFETY: nobody else has seen either graph, and an executable one does not need its
        // source.
        unsafe {
            let destroyed = self.common.graph_destroy(graph);
            if let (Err(_), Ok(Some(executable))) = (destroyed, &executable) {
                let _ = self.common.executable_destroy(*executable);
            }
            executable.and_then(|executable| Ok(destroyed.map(|()| executable)?))
        }
    }

    /// Whether the stream is usable again, after the end of its capture gave `code`.
    fn recover(&self, stream: Handle, mut code: i32) -> bool {
        let mut is_lost = false;
        for _ in 0..3 {
            match self.capture_status(stream) {
                Ok(CaptureStatus::None) => return true,
                // HIP leaves such a stream active, and crashes if it is ended again.
                Ok(CaptureStatus::Active) if code == code::CAPTURE_UNJOINED => return false,
                Ok(CaptureStatus::Active) => {}
                // HIP keeps this status until an empty capture clears it.
                Ok(CaptureStatus::Invalidated) => {
                    let _ = self.common.capture_begin(stream, CAPTURE_RELAXED);
                }
                // A driver that answers nothing has a fault of its own, which later calls report.
                Err(_) => continue,
            }
            is_lost = true;
            let mut graph = Handle::default();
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
