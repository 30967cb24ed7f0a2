//! `tenon replay`. The runtime reads and runs each call; this reports on them.

use crate::Result;
use clap::{Arg, ArgMatches, Command, value_parser};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io::{IsTerminal, Write, stdout};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use tenon::{Bytes, Device, Function, Observe};

pub fn command() -> Command {
    let path = |name| Arg::new(name).value_parser(value_parser!(PathBuf));
    let tolerance = |name| Arg::new(name).long(name).value_name("NUMBER").value_parser(tolerance);
    Command::new("replay")
        .about("Run the calls that TENON_DUMP saved, and compare their results")
        .after_help("This loads the libraries that the dump names, so replay only what you trust.")
        .arg(path("folder").required(true).value_name("FOLDER").help("A dump, or one call in it"))
        .arg(
            Arg::new("device")
                .long("device")
                .value_name("DEVICE")
                .help("Run on this device, such as cpu or cuda:1"),
        )
        .arg(
            path("library")
                .long("library")
                .value_name("FILE")
                .help("Use this build of the library"),
        )
        .arg(tolerance("rtol").help("Relative tolerance [default: by dtype; 1e-5 for float32]"))
        .arg(tolerance("atol").help("Absolute tolerance [default: 1e-5; 1e-9 for float64]"))
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&number| number >= 0.0).ok_or("expected a number that is 0 or more")
}

pub fn bytes(path: &Path) -> Bytes<&[u8]> {
    Bytes(path.as_os_str().as_bytes())
}

pub fn run(options: &ArgMatches) -> Result<ExitCode> {
    let folder = options.get_one::<PathBuf>("folder").expect("it is required");
    let device = options.get_one::<String>("device").map(|it| it.parse::<Device>()).transpose()?;
    let library = options.get_one::<PathBuf>("library");
    let [rtol, atol] = ["rtol", "atol"].map(|name| options.get_one::<f64>(name).copied());
    // TENON_DUMP may still be set from the run that made the dump.
    let _no_dump = Observe::new().dump("").begin()?;
    // SAFETY: both are Tenon's own, and the user asked for the dump's code to be run.
    let (list, replay) =
        unsafe { (Function::global("tenon.DumpList")?, Function::global("tenon.DumpReplay")?) };
    let calls: Vec<(Bytes<Vec<u8>>, String)> = list.call((bytes(folder),))?;
    if calls.is_empty() {
        return Err(format!("{} holds no saved call", folder.display()).into());
    }

    let mut out = stdout();
    let mut counts = BTreeMap::<String, usize>::new();
    let mut coverage = Coverage::default();
    let is_terminal = out.is_terminal();
    for (at, (path, name)) in calls.iter().enumerate() {
        let path = Path::new(OsStr::from_bytes(&path.0));
        let number = path.file_name().unwrap_or_default().display();
        // Out before the call runs, so that a crash leaves its culprit last.
        if is_terminal {
            write!(out, "[{}/{}] ", at + 1, calls.len())?;
        }
        write!(out, "{number} {name}: ")?;
        out.flush()?;
        let replayed = replay.call((bytes(path), device, library.map(|it| bytes(it)), rtol, atol));
        let (verdict, detail): (String, String) =
            replayed.unwrap_or_else(|error| ("error".into(), error.message().into()));
        match &*detail {
            // A terminal keeps only the lines that say something.
            "" if is_terminal => write!(out, "\r\x1b[K")?,
            "" => writeln!(out, "{verdict}")?,
            _ => writeln!(out, "{verdict}: {detail}")?,
        }
        if library.is_some() {
            coverage.add(path, name, &verdict);
        }
        *counts.entry(verdict).or_default() += 1;
    }

    let summary: Vec<_> =
        counts.iter().map(|(verdict, count)| format!("{count} {verdict}")).collect();
    let plural = if calls.len() == 1 { "" } else { "s" };
    writeln!(out, "{} call{plural}: {}", calls.len(), summary.join(", "))?;
    if let Some((build, name)) = library.zip(coverage.first_lost()) {
        let build = build.display();
        return Err(format!("{build} has lost `{name}`, which the saved library had").into());
    }
    counts.remove("skipped");
    counts.remove("missing");
    let is_good = !counts.is_empty() && counts.keys().all(|it| it == "same" || it == "ran");
    Ok(if is_good { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Which of a dump's libraries the build that `--library` names stands for: those of which it has
/// any function. It need not have the functions of the others.
#[derive(Default)]
struct Coverage {
    replaced: BTreeSet<String>,
    /// A function that the build lacks, for each saved library that has one.
    missing: BTreeMap<String, String>,
}

impl Coverage {
    fn add(&mut self, call: &Path, name: &str, verdict: &str) {
        if matches!(verdict, "skipped" | "error") {
            return;
        }
        let text = std::fs::read(call.join("call.json")).unwrap_or_default();
        let record: serde_json::Value = serde_json::from_slice(&text).unwrap_or_default();
        let library = record["library"]["path"].to_string();
        if verdict == "missing" {
            self.missing.entry(library).or_insert(name.into());
        } else {
            self.replaced.insert(library);
        }
    }

    fn first_lost(&self) -> Option<&String> {
        self.replaced.iter().find_map(|library| self.missing.get(library))
    }
}
