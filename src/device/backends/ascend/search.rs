//! Finds ACL's library, and torch_npu's.
#![forbid(unsafe_code)]

use crate::device::backends::loader::{install_roots, mapped};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

/// The current name, then the older one.
const NAMES: [&str; 2] = ["libacl_rt.so", "libascendcl.so"];
const ROOT_VARIABLES: [&str; 2] = ["ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME"];
const ROOTS: [&str; 2] = ["/usr/local/Ascend/cann", "/usr/local/Ascend/ascend-toolkit/latest"];

/// In order. A copy that is already mapped comes first, since two copies would share no streams.
pub(super) fn candidates() -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(NAMES.into_iter().filter_map(mapped));
    paths.extend(NAMES.map(PathBuf::from));
    for root in install_roots(&ROOT_VARIABLES, &ROOTS) {
        paths.extend(NAMES.map(|name| root.join("lib64").join(name)));
    }
    paths
}

/// Whether this process has torch_npu, whose tensors are `kDLExtDev`. It is never unloaded.
pub(super) fn has_torch_npu() -> bool {
    // Relaxed: the flag only caches an answer, and guards no data.
    static IS_LOADED: AtomicBool = AtomicBool::new(false);
    if !IS_LOADED.load(Ordering::Relaxed) && mapped("libtorch_npu.so").is_some() {
        IS_LOADED.store(true, Ordering::Relaxed);
    }
    IS_LOADED.load(Ordering::Relaxed)
}
