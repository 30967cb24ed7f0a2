//! The runtime's global functions that the command uses, and the safe crate does not wrap.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use tenon::{Bytes, Device, Function, Module, Result, Value};

/// A call in a dump.
pub struct SavedCall {
    pub folder: PathBuf,
    pub function: String,
}

/// What to change from a saved call.
pub struct ReplayOptions<'a> {
    pub device: Option<Device>,
    pub library: Option<&'a Path>,
    pub rtol: Option<f64>,
    pub atol: Option<f64>,
}

pub struct Verdict {
    /// `same`, `differs` or another word of docs/guides/replay.md.
    pub status: String,
    pub detail: String,
}

pub struct Summary {
    pub table: String,
    pub json: String,
}

/// The names of the functions that a library exports, without loading it.
pub fn library_functions(library: &Path) -> Result<Vec<String>> {
    // SAFETY: the function only reads the file.
    unsafe { Function::global("tenon.LibraryFunctions") }?.call((library,))
}

/// The GPU code in a file, as JSON, without loading it.
pub fn library_device_code(file: &Path) -> Result<String> {
    // SAFETY: the function only reads the file.
    let code: Value = unsafe { Function::global("tenon.LibraryDeviceCode") }?.call((file,))?;
    // SAFETY: the function only reads the value.
    unsafe { Function::global("ffi.json.Stringify") }?.call((code, ()))
}

/// The functions that this process has registered under a prefix. For a new prefix it is empty.
pub fn system_library(prefix: &str) -> Result<Module> {
    // SAFETY: the function loads nothing.
    unsafe { Function::global("ffi.SystemLib") }?.call((prefix,))
}

/// As `Module::load`, but a symbol is bound only when it is first used.
///
/// # Safety
/// As for `Module::load`.
pub unsafe fn load_lazily(library: &Path) -> Result<Module> {
    // SAFETY: the library's code is trusted, as this function requires.
    unsafe { Function::global("ffi.Module.load_from_file.so") }?.call((library, "so"))
}

pub fn summarize_traces<'a>(traces: impl Iterator<Item = &'a PathBuf>) -> Result<Summary> {
    let traces: Vec<_> = traces.map(|path| Value::new(path.as_path())).collect::<Result<_>>()?;
    // SAFETY: the function only reads the files.
    let (table, json) = unsafe { Function::global("tenon.TraceSummary") }?.call(&traces[..])?;
    Ok(Summary { table, json })
}

pub fn list_dump(folder: &Path) -> Result<Vec<SavedCall>> {
    // SAFETY: the function only reads the folder.
    let calls: Vec<(Bytes, String)> =
        unsafe { Function::global("tenon.DumpList") }?.call((folder,))?;
    let to_call = |(Bytes(folder), function): (Bytes, String)| SavedCall {
        folder: std::ffi::OsStr::from_bytes(&folder).into(),
        function,
    };
    Ok(calls.into_iter().map(to_call).collect())
}

/// # Safety
/// The library that the call or the options name is trusted with the saved arguments.
pub unsafe fn replay(call: &Path, options: &ReplayOptions<'_>) -> Result<Verdict> {
    let ReplayOptions { device, library, rtol, atol } = *options;
    // SAFETY: the code that the function runs is trusted, as this function requires.
    let replay = unsafe { Function::global("tenon.DumpReplay") }?;
    let (status, detail) = replay.call((call, device, library, rtol, atol))?;
    Ok(Verdict { status, detail })
}
