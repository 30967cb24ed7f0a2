//! The GPU streams that may be working on a call's tensors.

use super::call::Call;
use super::describe::DeviceName;
use super::find::Found;
use crate::abi::DLDevice;
use crate::device::Probe;
use crate::error::Result;
use crate::trace::{Shown, warn_once};

pub(super) struct Streams<'call>(Vec<Probe<'call>>);

impl Call<'_> {
    /// The environment's stream on `device`.
    pub(super) fn probe(&self, device: DLDevice) -> Result<Probe<'_>> {
        // SAFETY: the probe borrows `self`, which lasts only for the call.
        unsafe { Probe::new(device) }
    }
}

impl<'call> Streams<'call> {
    pub(super) fn of(call: &'call Call<'_>, tensors: &[Found<'_>]) -> Self {
        let places = tensors.iter().filter_map(|found| found.tensor.view().as_dltensor());
        let mut devices = Vec::new();
        for device in places.filter_map(|raw| Probe::gpu_of(raw.device)).chain(Probe::calling()) {
            if !devices.contains(&device) {
                devices.push(device);
            }
        }
        let mut probes = Vec::new();
        for device in devices {
            match call.probe(device) {
                Ok(probe) => probes.push(probe),
                Err(error) => {
                    let notice = format!(
                        "calls on {} are not checked or dumped in full: {}",
                        DeviceName(device),
                        Shown(error.message())
                    );
                    warn_once(&notice, &notice);
                }
            }
        }
        Self(probes)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn is_capturing(&self) -> bool {
        self.0.iter().any(Probe::is_capturing)
    }

    pub(super) fn synchronize(&self) -> Result<()> {
        self.0.iter().try_for_each(Probe::synchronize)
    }
}
