//! `tenon replay`. The runtime reads and runs each call; this reports on them.

use crate::Result;
use crate::globals::{self, ReplayOptions, SavedCall, Verdict};
use clap::{ArgMatches, Command, arg, value_parser};
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, IsTerminal, Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;
use tenon::{Device, Observe};

pub fn command() -> Command {
    Command::new("replay")
        .about("Run the calls that TENON_DUMP saved, and compare their results")
        .after_help("This loads the libraries that the dump names, so replay only what you trust.")
        .arg(arg!(<FOLDER> "A dump, or one call in it").value_parser(value_parser!(PathBuf)))
        .arg(arg!(--device <DEVICE> "Run on this device, such as cpu or cuda:1"))
        .arg(
            arg!(--library <FILE> "Use this build of the library")
                .value_parser(value_parser!(PathBuf)),
        )
        .arg(
            arg!(--rtol <NUMBER> "Relative tolerance [default: by dtype; 1e-5 for float32]")
                .value_parser(parse_tolerance),
        )
        .arg(
            arg!(--atol <NUMBER> "Absolute tolerance [default: 1e-5; 1e-9 for float64]")
                .value_parser(parse_tolerance),
        )
}

fn parse_tolerance(text: &str) -> Result<f64, &'static str> {
    match text.parse() {
        Ok(number) if number >= 0.0 => Ok(number),
        _ => Err("expected a number that is 0 or more"),
    }
}

pub fn run(options: &ArgMatches) -> Result<ExitCode> {
    let folder = options.get_one::<PathBuf>("FOLDER").expect("it is required");
    let device = options.get_one::<String>("device");
    let options = ReplayOptions {
        device: device.map(|name| name.parse::<Device>()).transpose()?,
        library: options.get_one::<PathBuf>("library").map(PathBuf::as_path),
        rtol: options.get_one("rtol").copied(),
        atol: options.get_one("atol").copied(),
    };
    // TENON_DUMP may still be set from the run that made the dump.
    let _no_dump = Observe::new().dump("").begin()?;
    let calls = globals::list_dump(folder)?;
    if calls.is_empty() {
        return Err(format!("{} holds no saved call", folder.display()).into());
    }

    let mut counts = BTreeMap::<String, usize>::new();
    let mut coverage = Coverage::default();
    for (at, call) in calls.iter().enumerate() {
        // Printed before the call runs, so that a crash leaves its culprit last.
        print_call(call, at + 1, calls.len())?;
        // SAFETY: the user asked for the dump's code to be run.
        let verdict = unsafe { globals::replay(&call.folder, &options) };
        let verdict = verdict.unwrap_or_else(|error| Verdict {
            status: "error".into(),
            detail: error.message().into(),
        });
        print_verdict(&verdict)?;
        if options.library.is_some() {
            coverage.add(call, &verdict.status);
        }
        *counts.entry(verdict.status).or_default() += 1;
    }

    let totals: Vec<_> = counts.iter().map(|(status, count)| format!("{count} {status}")).collect();
    let plural = if calls.len() == 1 { "" } else { "s" };
    writeln!(stdout(), "{} call{plural}: {}", calls.len(), totals.join(", "))?;
    if let Some((build, name)) = options.library.zip(coverage.first_lost()) {
        let build = build.display();
        return Err(format!("{build} has lost `{name}`, which the saved library had").into());
    }
    let has_any = |statuses: &[&str]| statuses.iter().any(|&status| counts.contains_key(status));
    let has_passed = has_any(&["same", "ran"]) && !has_any(&["differs", "failed", "error"]);
    Ok(if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Starts the call's line. A terminal also shows the progress.
fn print_call(call: &SavedCall, position: usize, count: usize) -> io::Result<()> {
    let mut out = stdout();
    if out.is_terminal() {
        write!(out, "[{position}/{count}] ")?;
    }
    let number = call.folder.file_name().unwrap_or_default().display();
    write!(out, "{number} {}: ", call.function)?;
    out.flush()
}

/// Ends the call's line. A terminal erases one that has no detail.
fn print_verdict(Verdict { status, detail }: &Verdict) -> io::Result<()> {
    let mut out = stdout();
    if !detail.is_empty() {
        writeln!(out, "{status}: {detail}")
    } else if out.is_terminal() {
        write!(out, "\r\x1b[K")
    } else {
        writeln!(out, "{status}")
    }
}

/// Which of a dump's libraries the build that `--library` names stands for: those of which it has
/// any function. It need not have the functions of the others.
#[derive(Default)]
struct Coverage {
    /// The saved libraries of which the build has a function.
    replaced: BTreeSet<String>,
    /// A function that the build lacks, for each saved library that has one.
    missing: BTreeMap<String, String>,
}

impl Coverage {
    fn add(&mut self, call: &SavedCall, status: &str) {
        if matches!(status, "skipped" | "error") {
            return;
        }
        let text = std::fs::read(call.folder.join("call.json")).unwrap_or_default();
        let record: serde_json::Value = serde_json::from_slice(&text).unwrap_or_default();
        let library = record["library"]["path"].to_string();
        if status == "missing" {
            self.missing.entry(library).or_insert(call.function.clone());
        } else {
            self.replaced.insert(library);
        }
    }

    fn first_lost(&self) -> Option<&String> {
        self.replaced.iter().find_map(|library| self.missing.get(library))
    }
}
