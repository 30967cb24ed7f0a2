//! The `tenon` command. Each subcommand is a module with a `command` and a `run`.

mod call;
mod config;
mod devices;
mod inspect;
mod replay;
mod summary;

use clap::{ArgMatches, Command};
use std::error::Error;
use std::process::ExitCode;

type Result<T, E = Box<dyn Error>> = std::result::Result<T, E>;
type Subcommand = (fn() -> Command, fn(&ArgMatches) -> Result<ExitCode>);

/// One line a subcommand.
const SUBCOMMANDS: &[Subcommand] = &[
    (devices::command, devices::run),
    (replay::command, replay::run),
    (summary::command, summary::run),
    (config::command, config::run),
    (inspect::command, inspect::run),
    (call::command, call::run),
];

fn main() -> ExitCode {
    // SAFETY: no other thread runs yet. The default action ends the command quietly before `| head`.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    let options = Command::new("tenon")
        .about("Calls and inspects kernel libraries")
        .after_help("The Python package adds `run`, `enable` and `disable`.")
        .version(env!("CARGO_PKG_VERSION"))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands(SUBCOMMANDS.iter().map(|(command, _)| command()))
        .get_matches_from(call::mark_negative_numbers(std::env::args_os().collect()));
    let run =
        |(command, run): &Subcommand| options.subcommand_matches(command().get_name()).map(run);
    SUBCOMMANDS.iter().find_map(run).expect("a subcommand is required").unwrap_or_else(|error| {
        eprintln!("tenon: error: {}", message(&*error));
        ExitCode::FAILURE
    })
}

/// An error's text, without the kind that the runtime's errors start with.
fn message(error: &(dyn Error + 'static)) -> String {
    error
        .downcast_ref::<tenon::Error>()
        .map_or_else(|| error.to_string(), |ours| ours.message().into())
}
