//! The GPU streams that may be working on a call's tensors.

use super::describe::DeviceName;
use super::find::CallTensor;
use crate::abi::DLDevice;
use crate::device::Probe;
use crate::error::Result;
use crate::trace::{Shown, warn_once};

/// The environment's stream on each GPU that a call uses.
pub(super) struct Streams<'call>(Vec<Probe<'call>>);

/// The GPUs that hold the tensors, and the one whose stream this thread is calling on.
pub(super) fn gpus_of(tensors: &[CallTensor<'_>]) -> Vec<DLDevice> {
    let gpu_of = |found: &CallTensor| Probe::gpu_of(found.tensor.view().as_dltensor()?.device);
    let mut gpus = Vec::new();
    for gpu in tensors.iter().filter_map(gpu_of).chain(Probe::calling()) {
        if !gpus.contains(&gpu) {
            gpus.push(gpu);
        }
    }
    gpus
}

impl Streams<'_> {
    /// Lends `body` the streams of a call that has these tensors. A GPU that cannot be used is left
    /// out, and the user is told once.
    pub(super) fn with<T>(tensors: &[CallTensor<'_>], body: impl FnOnce(&Streams<'_>) -> T) -> T {
        let mut probes = Vec::new();
        for gpu in gpus_of(tensors) {
            // SAFETY: the probe is only lent to `body`, and is dropped before this returns.
            match unsafe { Probe::new(gpu) } {
                Ok(probe) => probes.push(probe),
                Err(error) => {
                    let gpu = DeviceName(gpu);
                    let why = Shown(error.message());
                    let notice = format!("calls on {gpu} are not checked or dumped in full: {why}");
                    warn_once(&notice, &notice);
                }
            }
        }
        body(&Streams(probes))
    }

    pub(super) fn is_capturing(&self) -> bool {
        self.0.iter().any(Probe::is_capturing)
    }

    pub(super) fn synchronize(&self) -> Result<()> {
        self.0.iter().try_for_each(Probe::synchronize)
    }
}
