//! The `tenon` command. Each subcommand is a module with a `command` and a `run`.

mod call;
mod config;
mod devices;
mod globals;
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
    let (name, options) = options.subcommand().expect("a subcommand is required");
    let is_named = |(command, _): &&Subcommand| command().get_name() == name;
    let (_, run) = SUBCOMMANDS.iter().find(is_named).expect("clap accepts only these");
    run(options).unwrap_or_else(|error| {
        eprintln!("tenon: error: {}", message(&*error));
        ExitCode::FAILURE
    })
}

/// An error's text, without the kind that the runtime's errors start with.
fn message(error: &(dyn Error + 'static)) -> String {
    match error.downcast_ref::<tenon::Error>() {
        Some(error) => error.message().into(),
        None => error.to_string(),
    }
}
