//! Loads as much of a library as this machine can, and notes what it lacks.

use super::linker;
use super::report::Missing;
use crate::globals;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use tenon::{Function, Module};

const LOADER_PREFIX: &str = "ffi.Module.load_from_bytes.";

/// `None` if the library cannot be loaded even with its missing symbols unbound.
///
/// # Safety
/// As for `Module::load`, and no other thread runs yet.
pub(super) unsafe fn load(path: &Path, missing: &mut Vec<Missing>) -> Option<Module> {
    // SAFETY: the library is trusted, as this function requires.
    let mut error = match unsafe { Module::load(path) } {
        Ok(module) => return Some(module),
        Err(error) => error,
    };
    missing.extend(linker::missing(path));

    let mut module = None;
    let lacks_symbols = missing.iter().any(|missing| missing.kind == "symbol");
    // SAFETY: the library is trusted, and no other thread runs.
    if !lacks_symbols || unsafe { loading_is_survived(path) } {
        // SAFETY: the library is trusted.
        match unsafe { load_with_stand_ins(path, missing) } {
            Ok(loaded) => module = Some(loaded),
            Err(later_error) => error = later_error,
        }
    }
    if missing.is_empty() {
        missing.push(Missing::new("other", "a library that loads", error.message()));
    }
    module
}

/// Loads the library with no symbol bound yet, and with an empty module for each embedded one that
/// has no loader, so that it can be read on a machine that lacks what its kernels call.
///
/// # Safety
/// As for `Module::load`.
unsafe fn load_with_stand_ins(path: &Path, missing: &mut Vec<Missing>) -> tenon::Result<Module> {
    // Relaxed: the numbers need only be distinct.
    static NEXT_NUMBER: AtomicUsize = AtomicUsize::new(0);
    let load_empty_module = Function::variadic(|_| {
        let number = NEXT_NUMBER.fetch_add(1, Ordering::Relaxed);
        tenon::Value::new(globals::system_library(&format!("tenon.inspect.{number}"))?)
    })?;
    loop {
        // SAFETY: the library is trusted, as this function requires.
        let error = match unsafe { globals::load_lazily(path) } {
            Ok(module) => return Ok(module),
            Err(error) => error,
        };
        let mut words = error.message().split_whitespace();
        let Some(loader) = words.find(|word| word.starts_with(LOADER_PREFIX)) else {
            return Err(error);
        };
        if load_empty_module.register(loader).is_err() {
            return Err(error);
        }
        let reason = format!("it embeds a `{}` module", &loader[LOADER_PREFIX.len()..]);
        missing.push(Missing::new("loader", loader, &reason));
    }
}

/// Tries the load in a child process, since the system's loader ends a process in which an
/// initialiser calls a missing symbol.
///
/// # Safety
/// As for `Module::load`, and no other thread runs.
unsafe fn loading_is_survived(path: &Path) -> bool {
    let Ok(nowhere) = File::create("/dev/null") else { return false };
    // SAFETY: with no other thread the child may do anything, and it leaves by `_exit`.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::dup2(nowhere.as_raw_fd(), libc::STDOUT_FILENO);
            libc::dup2(nowhere.as_raw_fd(), libc::STDERR_FILENO);
            _ = load_with_stand_ins(path, &mut Vec::new());
            libc::_exit(0);
        }
        let mut status = 0;
        child > 0 && libc::waitpid(child, &mut status, 0) == child && status == 0
    }
}
