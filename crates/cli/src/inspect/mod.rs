//! `tenon inspect`: what a library offers and needs. The text and the JSON come from one report.

mod gpu;
mod linker;
mod load;
mod offers;
mod report;
mod schema;
mod text;

use crate::{Result, globals};
use clap::{ArgMatches, Command, arg, value_parser};
use report::{Missing, Report};
use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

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
    // SAFETY: by naming a library the user trusts it, and the command has started no thread.
    let report = unsafe { inspect(&path) }?;
    if options.get_flag("json") {
        writeln!(out, "{}", serde_json::to_string_pretty(&report)?)?;
        return Ok(ExitCode::SUCCESS);
    }
    out.write_all(text::offers(&report).as_bytes())?;
    eprint!("{}", text::verdict(&report));
    Ok(if report.loaded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Gives the standard output, and sends whatever the library prints to standard error.
fn take_stdout() -> std::io::Result<File> {
    let out = std::io::stdout().as_fd().try_clone_to_owned()?;
    // SAFETY: this only redirects a descriptor, which stays open.
    unsafe { libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO) };
    Ok(out.into())
}

/// # Safety
/// As for `Module::load`, and no other thread runs yet.
unsafe fn inspect(path: &Path) -> Result<Report> {
    let mut report = Report { library: path.to_string_lossy().into(), ..Report::default() };
    let device_code = gpu::read(path);
    // An image, such as a cubin, is nothing but GPU code.
    let is_image = match device_code.as_deref() {
        Ok([only]) => only.bytes == path.metadata()?.len(),
        _ => false,
    };
    if is_image {
        report.loaded = true;
    } else {
        let names = globals::library_functions(path)?;
        let registered_before = offers::Registries::now()?;
        // SAFETY: this function requires the same.
        let module = unsafe { load::load(path, &mut report.missing) };
        report.loaded = module.is_some();
        for name in names {
            report.functions.push(offers::export(&name, module.as_ref(), &mut report.missing)?);
        }
        report.globals = registered_before.new_globals(&report.missing)?;
        report.types = registered_before.new_types()?;
    }
    match device_code {
        Ok(code) => report.device_code = code,
        Err(why) => {
            let why = crate::message(&*why);
            report.missing.push(Missing::new("other", "GPU code that Tenon can run", &why));
        }
    }
    report.missing.extend(gpu::missing(&report.device_code)?);
    report.can_run = report.missing.is_empty();
    Ok(report)
}
