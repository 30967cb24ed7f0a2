//! `tenon summary`: where a trace's time went.

use crate::{Result, globals};
use clap::{ArgMatches, Command, arg, value_parser};
use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

pub fn command() -> Command {
    Command::new("summary")
        .about("Add up each function's time in the traces that TENON_TRACE wrote")
        .arg(
            arg!(<TRACE>... "A trace, or one for each process")
                .value_parser(value_parser!(PathBuf)),
        )
        .arg(arg!(--json "Print the rows as JSON"))
}

pub fn run(options: &ArgMatches) -> Result<ExitCode> {
    let traces = options.get_many::<PathBuf>("TRACE").expect("it is required");
    let summary = globals::summarize_traces(traces)?;
    let text = if options.get_flag("json") { summary.json } else { summary.table };
    writeln!(stdout(), "{text}")?;
    Ok(ExitCode::SUCCESS)
}
