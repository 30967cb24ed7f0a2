//! Where HIP's library may be.
#![forbid(unsafe_code)]

use crate::device::backends::loader::mapped;
use std::path::{Path, PathBuf};

const STEM: &str = "libamdhip64.so";

/// In order. A copy that is already mapped comes first, since two copies would share no streams.
pub(super) fn candidates() -> Vec<PathBuf> {
    let names = [".7", ".6", ""].map(|version| PathBuf::from(format!("{STEM}{version}")));
    let roots = ["ROCM_PATH", "HIP_PATH"].into_iter().filter_map(std::env::var_os);
    let roots = roots.filter(|root| !root.is_empty()).chain(["/opt/rocm".into()]);
    let installed =
        roots.flat_map(|root| names.clone().map(|name| Path::new(&root).join("lib").join(name)));
    mapped(STEM).into_iter().chain(names.clone()).chain(installed).collect()
}
