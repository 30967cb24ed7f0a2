//! `tenon inspect`: what a library offers and needs. The report is built as JSON, and the text is
//! made from that, so the two always agree.

mod gpu;
mod linker;
mod offers;
mod schema;
mod text;

use crate::Result;
use clap::{ArgMatches, Command, arg, value_parser};
use serde_json::{Value as Json, json};
use std::fs::File;
use std::io::Write;
use std::os::fd::{AsFd, AsRawFd};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};
use tenon::{Args, FromValue, Function, Module};

const LOADER_PREFIX: &str = "ffi.Module.load_from_bytes.";

pub fn command() -> Command {
    Command::new("inspect")
        .about("List what a library offers, and say whether it can run on this machine")
        .arg(
            arg!(<LIBRARY> "A kernel library, which is loaded, or an image such as a cubin")
                .value_parser(value_parser!(PathBuf)),
        )
        .arg(arg!(--json "Print one JSON object"))
}

pub fn run(options: &ArgMatches) -> Result<ExitCode> {
    let path = std::path::absolute(options.get_one::<PathBuf>("LIBRARY").expect("it is required"))?;
    let mut out = take_stdout()?;
    let report = inspect(&path)?;
    if options.get_flag("json") {
        writeln!(out, "{report:#}")?;
        return Ok(ExitCode::SUCCESS);
    }
    out.write_all(text::offers(&report).as_bytes())?;
    eprint!("{}", text::verdict(&report));
    Ok(if report["loaded"] == true { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Gives the standard output, and sends whatever the library prints to standard error.
fn take_stdout() -> std::io::Result<File> {
    let out = std::io::stdout().as_fd().try_clone_to_owned()?;
    // SAFETY: it only redirects a descriptor, which stays open.
    unsafe { libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO) };
    Ok(out.into())
}

fn inspect(path: &Path) -> Result<Json> {
    let device_code = gpu::read(path);
    if let Ok([only]) = device_code.as_deref()
        && only["bytes"] == path.metadata()?.len()
    {
        return inspect_image(path, only);
    }
    let names: Vec<String> = global("tenon.LibraryFunctions", (path,))?;
    let before = offers::Registries::now()?;
    // SAFETY: naming a library is trusting it.
    let bound = unsafe { Module::load(path) };
    let mut missing = if bound.is_ok() { Vec::new() } else { linker::missing(path) };
    let module = bound.clone().or_else(|why| {
        let lacks_symbols = missing.iter().any(|need| need["kind"] == "symbol");
        if lacks_symbols && !survives(|| drop(load_what_there_is(path, &mut Vec::new()))) {
            return Err(why);
        }
        load_what_there_is(path, &mut missing)
    });
    if let Some(why) = module.as_ref().err().or(bound.as_ref().err()).filter(|_| missing.is_empty())
    {
        missing.push(need("other", "a library that loads", why.message()));
    }
    let functions = names.iter().map(|name| offers::function(name, module.as_ref().ok()));
    let functions = functions.collect::<Result<Vec<_>>>()?;
    for name in &names {
        if let Ok(module) = &module
            && let Err(why) = module.function(name)
        {
            let first_line = why.message().lines().next().unwrap_or_default();
            missing.push(need("other", "a signature that can be read", first_line));
        }
    }
    let stand_ins: Vec<_> = missing.iter().filter_map(|need| need["name"].as_str()).collect();
    let globals = before.new_globals(&stand_ins)?;
    let types = before.new_types()?;
    let device_code = device_code.unwrap_or_else(|why| {
        missing.push(need("other", "GPU code that Tenon can run", why.message()));
        Vec::new()
    });
    missing.extend(gpu::missing(&device_code)?);
    Ok(json!({
        "library": path.to_string_lossy(),
        "loaded": module.is_ok(),
        "functions": functions,
        "globals": globals,
        "types": types,
        "device_code": device_code,
        "can_run": missing.is_empty(),
        "missing": missing,
    }))
}

/// A file that is nothing but GPU code, such as a cubin.
fn inspect_image(path: &Path, code: &Json) -> Result<Json> {
    let missing = gpu::missing(std::slice::from_ref(code))?;
    Ok(json!({
        "library": path.to_string_lossy(),
        "loaded": true,
        "functions": [],
        "globals": [],
        "types": [],
        "device_code": [code],
        "can_run": missing.is_empty(),
        "missing": missing,
    }))
}

/// Loads it with no symbol bound yet, and with an empty module for each embedded one that has no
/// loader, so that it can be read on a machine that lacks what its kernels call.
fn load_what_there_is(path: &Path, missing: &mut Vec<Json>) -> tenon::Result<Module> {
    // Relaxed: the numbers need only be distinct.
    static STAND_INS: AtomicUsize = AtomicUsize::new(0);
    let empty_module = Function::variadic(|_| {
        let prefix = format!("tenon.inspect.{}", STAND_INS.fetch_add(1, Ordering::Relaxed));
        global("ffi.SystemLib", (prefix,))
    })?;
    loop {
        let error = match global("ffi.Module.load_from_file.so", (path, "so")) {
            Ok(module) => return Ok(module),
            Err(error) => error,
        };
        let loader =
            error.message().split_whitespace().find(|word| word.starts_with(LOADER_PREFIX));
        let Some(loader) = loader.filter(|loader| empty_module.register(loader).is_ok()) else {
            return Err(error);
        };
        let reason = format!("it embeds a `{}` module", &loader[LOADER_PREFIX.len()..]);
        missing.push(need("loader", loader, &reason));
    }
}

/// Tries something in a child process: the loader ends one whose initialiser calls a missing symbol.
fn survives(attempt: impl FnOnce()) -> bool {
    let Ok(nowhere) = File::create("/dev/null") else { return false };
    // SAFETY: no other thread runs yet, and the child leaves by `_exit`.
    unsafe {
        let child = libc::fork();
        let mut status = 0;
        if child == 0 {
            libc::dup2(nowhere.as_raw_fd(), libc::STDOUT_FILENO);
            libc::dup2(nowhere.as_raw_fd(), libc::STDERR_FILENO);
            attempt();
            libc::_exit(0);
        }
        child > 0 && libc::waitpid(child, &mut status, 0) == child && status == 0
    }
}

/// One thing that this machine lacks.
fn need(kind: &str, name: &str, reason: &str) -> Json {
    json!({ "kind": kind, "name": name, "reason": reason })
}

fn global<R: FromValue>(name: &str, args: impl Args) -> tenon::Result<R> {
    // SAFETY: the callers pass no address or slice, and load only the library that the user named.
    unsafe { Function::global(name) }?.call(args)
}
