//! Where HIP's library may be.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const STEM: &str = "libamdhip64.so";

/// In order. A copy that is already mapped comes first, since two copies would share no streams.
pub(super) fn candidates() -> Vec<PathBuf> {
    let names = [".7", ".6", ""].map(|version| PathBuf::from(format!("{STEM}{version}")));
    let roots = ["ROCM_PATH", "HIP_PATH"].into_iter().filter_map(std::env::var_os);
    let roots = roots.filter(|root| !root.is_empty()).chain(["/opt/rocm".into()]);
    let installed =
        roots.flat_map(|root| names.clone().map(|name| Path::new(&root).join("lib").join(name)));
    mapped().into_iter().chain(names.clone()).chain(installed).collect()
}

fn mapped() -> Option<PathBuf> {
    unsafe extern "C" fn inspect(
        info: *mut libc::dl_phdr_info,
        _: usize,
        out: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid record, whose name is NULL or a C string, and `out` is
        // the variable below.
        unsafe {
            let Some(name) = (*info).dlpi_name.as_ref() else { return 0 };
            let path = Path::new(OsStr::from_bytes(CStr::from_ptr(name).to_bytes()));
            let is_hip =
                path.file_name().is_some_and(|file| file.as_bytes().starts_with(STEM.as_bytes()));
            *out.cast::<Option<PathBuf>>() = is_hip.then(|| path.to_owned());
            is_hip.into()
        }
    }
    let mut found = None::<PathBuf>;
    // SAFETY: `inspect` receives the variable that it expects.
    unsafe { libc::dl_iterate_phdr(Some(inspect), (&raw mut found).cast()) };
    found
}
