//! Finds ACL's library, and torch_npu's.
#![forbid(unsafe_code)]

use crate::device::backends::loader::mapped;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

/// The current name, then the older one.
const NAMES: [&str; 2] = ["libacl_rt.so", "libascendcl.so"];
const ROOT_VARIABLES: [&str; 2] = ["ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME"];
const ROOTS: [&str; 2] = ["/usr/local/Ascend/cann", "/usr/local/Ascend/ascend-toolkit/latest"];

/// In order. A copy that is already mapped comes first, since two copies would share no streams.
pub(super) fn candidates() -> Vec<PathBuf> {
    let roots = ROOT_VARIABLES.into_iter().filter_map(std::env::var_os);
    let roots = roots.filter(|root| !root.is_empty()).chain(ROOTS.map(Into::into));
    let installed =
        roots.flat_map(|root| NAMES.map(|name| Path::new(&root).join("lib64").join(name)));
    NAMES.into_iter().filter_map(mapped).chain(NAMES.map(Into::into)).chain(installed).collect()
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
