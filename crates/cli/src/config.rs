//! `tenon config`: the flags for building against this copy of Tenon.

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
    let mut line = flags.join(&b' ');
    line.push(b'\n');
    std::io::stdout().write_all(&line)?;
    Ok(ExitCode::SUCCESS)
}

/// The nearest include folder above this command: that of its prefix, its wheel or its checkout.
fn include_folder() -> Result<PathBuf> {
    let command = std::env::current_exe()?;
    let mut folders = command.ancestors().skip(2).map(|root| root.join("include"));
    let found = folders.find(|folder| folder.join("tenon/tenon.h").is_file());
    Ok(found.ok_or_else(|| {
        format!(
            "no include folder above {} has Tenon's headers. If cargo built this command in a \
             target folder outside the checkout, install it, or pass -I with the checkout's \
             include folder yourself",
            command.display()
        )
    })?)
}

/// One word for a POSIX shell, quoted only if it needs to be.
fn flag(prefix: &str, folder: &Path) -> Vec<u8> {
    let word = [prefix.as_bytes(), folder.as_os_str().as_bytes()].concat();
    if word.iter().all(|byte| byte.is_ascii_alphanumeric() || b"@%+=:,./-_".contains(byte)) {
        return word;
    }
    // A single quote ends the quoting, stands in double quotes, and begins it again.
    let parts: Vec<_> = word.split(|&byte| byte == b'\'').collect();
    let escaped = parts.join(&br#"'"'"'"#[..]);
    [b"'", &escaped[..], b"'"].concat()
}
