//! The globals that load and save model weights.

use super::def;
use crate::abi::DLDevice;
use crate::container::Map;
use crate::convert::Str;
use crate::error::{Result, bounded};
use crate::weights;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub(super) fn register() {
    def("tenon.WeightsLoad", |file: Str, device: DLDevice| weights::load(path(file)?, device));
    def("tenon.WeightsMetadata", |file: Str| weights::metadata(path(file)?));
    def("tenon.WeightsSave", |file: Str, tensors: Map, metadata: Option<Map>| {
        // SAFETY: by the calling convention, all that an argument points at is valid for the call.
        unsafe { weights::save_borrowed(path(file)?, &tensors, metadata.as_deref()) }
    });
}

fn path(text: Str<'_>) -> Result<&Path> {
    Ok(Path::new(OsStr::from_bytes(bounded(text.0, "a path")?)))
}
