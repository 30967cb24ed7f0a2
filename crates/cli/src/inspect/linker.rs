//! Asks the system's loader for every library and symbol that it cannot find, as `ldd -r` does.
//! A failed `dlopen` names only the first.

use super::report::Missing;
use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

/// What the runtime does not export, but gives to a library that imports it.
const SUPPLIED: [&str; 7] = [
    "TVMBackendAllocWorkspace",
    "TVMBackendFreeWorkspace",
    "TVMBackendGetDeviceIndex",
    "TVMBackendGetFuncFromEnv",
    "TVMBackendParallelBarrier",
    "TVMBackendParallelLaunch",
    "TVMBackendSetDevice",
];

/// Empty if the loader cannot be asked; the caller still has the error of its own attempt.
pub(super) fn missing(library: &Path) -> Vec<Missing> {
    let mut missing = Vec::new();
    for need in trace(library).unwrap_or_default().lines().filter_map(parse_line) {
        if !missing.contains(&need) {
            missing.push(need);
        }
    }
    missing
}

/// What the loader prints when it is asked to bind everything, and to run nothing.
fn trace(library: &Path) -> Option<String> {
    let mut preload = std::ffi::OsString::from("/proc/self/fd/0 ");
    preload.push(std::env::var_os("LD_PRELOAD").unwrap_or_default());
    let runtime = std::fs::File::open(tenon::runtime_path().ok()?).ok()?;
    let output = Command::new(loader()?)
        .arg(library)
        .envs(["LD_TRACE_LOADED_OBJECTS", "LD_BIND_NOW", "LD_WARN"].map(|name| (name, "1")))
        // The runtime goes by descriptor, since this variable cannot hold a path with a space.
        .env("LD_PRELOAD", preload)
        .stdin(runtime)
        .output()
        .ok()?;
    Some(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
}

/// The path of the loader that loaded this program.
fn loader() -> Option<&'static OsStr> {
    // SAFETY: zeros are a `Dl_info`, whose name on success is a C string that the loader keeps.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let base = libc::getauxval(libc::AT_BASE);
        if libc::dladdr(base as *const _, &mut info) == 0 {
            return None;
        }
        Some(OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()))
    }
}

fn parse_line(line: &str) -> Option<Missing> {
    if let Some(library) = line.trim().strip_suffix(" => not found") {
        return Some(Missing::new("library", library, ""));
    }
    if let Some((_, version)) = line.split_once(": version `") {
        let (version, rest) = version.split_once("' not found ")?;
        return Some(Missing::new("version", version, rest.trim_matches(['(', ')'])));
    }
    let symbol = line.strip_prefix("undefined symbol: ")?.split([',', '\t']).next()?;
    if SUPPLIED.contains(&symbol) {
        return None;
    }
    let is_kernel = symbol.starts_with("__tvm_ffi_");
    let reason = if is_kernel { "is that name misspelt in a TENON_SIGNATURE?" } else { "" };
    Some(Missing::new("symbol", symbol, reason))
}
