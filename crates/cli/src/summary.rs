//! `tenon summary`: where a trace's time went.

use crate::Result;
use crate::replay::bytes;
use clap::{ArgMatches, Command, arg, value_parser};
use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;
use tenon::{Function, Value};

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
    let traces = traces.map(|path| Value::new(bytes(path))).collect::<Result<Vec<_>, _>>()?;
    // SAFETY: it is Tenon's own, and takes paths.
    let summarize = unsafe { Function::global("tenon.TraceSummary") }?;
    let (table, json): (String, String) = summarize.call(&traces[..])?;
    writeln!(stdout(), "{}", if options.get_flag("json") { json } else { table })?;
    Ok(ExitCode::SUCCESS)
}
