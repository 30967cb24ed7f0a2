//! `tenon devices`: each back end's devices.

use crate::Result;
use clap::{ArgMatches, Command};
use std::io::Write;
use std::process::ExitCode;

pub fn command() -> Command {
    Command::new("devices").about("List each back end's devices, or why it has none")
}

pub fn run(_: &ArgMatches) -> Result<ExitCode> {
    writeln!(std::io::stdout(), "{}", tenon::Device::report()?.trim_end())?;
    Ok(ExitCode::SUCCESS)
}
