//! Where HIP's library may be.
#![forbid(unsafe_code)]

use crate::device::backends::loader::{install_roots, mapped};
use std::path::PathBuf;

const STEM: &str = "libamdhip64.so";

/// In order. A copy that is already mapped comes first, since two copies would share no streams.
pub(super) fn candidates() -> Vec<PathBuf> {
    let names = [".7", ".6", ""].map(|version| PathBuf::from(format!("{STEM}{version}")));
    let mut paths = Vec::from_iter(mapped(STEM));
    paths.extend(names.clone());
    for root in install_roots(&["ROCM_PATH", "HIP_PATH"], &["/opt/rocm"]) {
        paths.extend(names.iter().map(|name| root.join("lib").join(name)));
    }
    paths
}
