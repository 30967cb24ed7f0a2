//! `tenon config`.

use crate::Result;
use clap::error::ErrorKind;
use clap::{ArgMatches, Command, arg};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

pub fn command() -> Command {
    Command::new("config")
        .bin_name("tenon config")
        .about("Print the flags for building against Tenon")
        .arg(arg!(--cflags "For compiling"))
        .arg(arg!(--libs "For linking"))
}

pub fn run(options: &ArgMatches) -> Result<ExitCode> {
    let mut flags = Vec::new();
    if options.get_flag("cflags") {
        flags.push(flag("-I", &include_folder()?));
    }
    if options.get_flag("libs") {
        let library = std::path::absolute(tenon::runtime_path()?)?;
        let folder = library.parent().unwrap_or(&library);
        flags.extend([flag("-L", folder), flag("-Wl,-rpath,", folder), b"-ltvm_ffi".into()]);
    }
    if flags.is_empty() {
        command().error(ErrorKind::MissingRequiredArgument, "give --cflags, --libs or both").exit();
    }
    std::io::stdout().write_all(&[flags.join(&b' '), b"\n".into()].concat())?;
    Ok(ExitCode::SUCCESS)
}

/// That of the prefix or the wheel that holds this command, or else of the checkout that built it.
fn include_folder() -> Result<PathBuf> {
    let command = std::env::current_exe()?;
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2);
    let folders = command.ancestors().nth(2).into_iter().chain(checkout);
    let found =
        folders.map(|root| root.join("include")).find(|to| to.join("tenon/tenon.h").is_file());
    Ok(found
        .ok_or_else(|| format!("Tenon's headers are not in ../include of {}", command.display()))?)
}

/// One word for a POSIX shell, quoted only if it needs to be.
fn flag(prefix: &str, folder: &Path) -> Vec<u8> {
    let word = [prefix.as_bytes(), folder.as_os_str().as_bytes()].concat();
    if word.iter().all(|byte| byte.is_ascii_alphanumeric() || b"@%+=:,./-_".contains(byte)) {
        return word;
    }
    let parts: Vec<_> = word.split(|&byte| byte == b'\'').collect();
    [b"'", &parts.join(&br#"'"'"'"#[..])[..], b"'"].concat()
}
