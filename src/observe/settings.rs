//! Parses what the environment, or one region, asks for.
#![forbid(unsafe_code)]

use super::check::Checks;
use super::dump::{Folder, Keep};
use super::filter::Filter;
use super::log::{Destination, Log};
use crate::sync::Mutex;
use crate::trace::{OutputPath, Shown, Summary, Target};
use bstr::ByteSlice;
use bytesize::ByteSize;
use std::sync::Arc;

/// A setting that is `None` is inherited from the older layers. `Some(None)` turns an output off.
#[derive(Default)]
pub(super) struct Settings {
    pub(super) log: Option<Option<Arc<Log>>>,
    pub(super) trace: Option<Option<Target>>,
    pub(super) check: Option<Checks>,
    pub(super) dump: Option<Option<Arc<Folder>>>,
    pub(super) dump_limit: Option<u64>,
    pub(super) dump_keep: Option<Keep>,
    pub(super) filter: Option<Arc<Filter>>,
    pub(super) summary: Option<Arc<Mutex<Summary>>>,
}

pub(super) const DEFAULT_DUMP_LIMIT: u64 = 4 << 30;

impl Settings {
    /// Parses one setting. No file is opened yet.
    pub(super) fn set(&mut self, name: &[u8], value: &[u8]) -> Result<(), String> {
        if value.contains(&0) {
            return Err("it has a NUL in it".into());
        }
        let value = unquoted(value);
        match name {
            b"log" => self.log = Some(destination(value)?.map(|it| Arc::new(Log::new(it)))),
            b"trace" => self.trace = Some(file(value, "trace.json")?.map(Target::new)),
            b"check" => self.check = Some(checks(value)?),
            b"dump" => self.dump = Some(path(value, "a folder, such as dump")?.map(Folder::at)),
            b"dump_limit" => self.dump_limit = Some(size(value)?),
            b"dump_keep" => self.dump_keep = Some(keep(value)?),
            b"filter" => self.filter = Some(Arc::new(Filter::new(words(value)))),
            b"summary" => {
                let is_on = switch(value).ok_or("it is not 1 or 0")?;
                self.summary = is_on.then(Arc::default);
            }
            _ => {
                let names = "log, trace, check, dump, dump_limit, dump_keep, filter and summary";
                return Err(format!("the settings are {names}"));
            }
        }
        Ok(())
    }

    /// Opens the outputs now, for a caller who can be told that one is unusable. The trace is
    /// last, since it replaces a file.
    pub(super) fn open(&self) -> Result<(), String> {
        if let Some(Some(log)) = &self.log {
            log.open()?;
        }
        if let Some(Some(folder)) = &self.dump {
            folder.open()?;
        }
        if let Some(Some(trace)) = &self.trace {
            trace.open()?;
        }
        Ok(())
    }
}

/// A file of variables, as Docker reads one, leaves quotes and carriage returns in.
fn unquoted(value: &[u8]) -> &[u8] {
    match value.trim_ascii() {
        [b'"', inner @ .., b'"'] | [b'\'', inner @ .., b'\''] => inner,
        trimmed => trimmed,
    }
}

fn words(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    value.split(|&byte| byte == b',' || byte.is_ascii_whitespace()).filter(|it| !it.is_empty())
}

/// `None` if the value says neither on nor off.
fn switch(value: &[u8]) -> Option<bool> {
    match &value.to_ascii_lowercase()[..] {
        b"" | b"0" | b"false" | b"off" | b"no" | b"n" | b"none" | b"disabled" => Some(false),
        b"1" | b"true" | b"on" | b"yes" | b"y" | b"all" | b"enabled" => Some(true),
        _ => None,
    }
}

fn destination(value: &[u8]) -> Result<Option<Destination>, String> {
    Ok(match &value.to_ascii_lowercase()[..] {
        b"stdout" | b"-" => Some(Destination::Stdout),
        b"stderr" | b"2" | b"info" | b"debug" | b"trace" | b"verbose" => Some(Destination::Stderr),
        _ if switch(value) == Some(true) => Some(Destination::Stderr),
        _ => file(value, "calls.log, or stderr")?.map(Destination::File),
    })
}

fn file(value: &[u8], example: &str) -> Result<Option<OutputPath>, String> {
    let lower = value.to_ascii_lowercase();
    let endings = [".gz", ".gzip", ".zst", ".bz2", ".xz", ".zip"];
    if let Some(ending) = endings.into_iter().find(|ending| lower.ends_with_str(ending)) {
        return Err(format!("the file is not compressed, so its name cannot end in {ending}"));
    }
    path(value, &format!("a file, such as {example}"))
}

/// `None` if the value says off. A word that was hardly meant as a path is refused.
fn path(value: &[u8], wanted: &str) -> Result<Option<OutputPath>, String> {
    if switch(value) == Some(false) {
        return Ok(None);
    }
    let is_stream = matches!(&value.to_ascii_lowercase()[..], b"stdout" | b"stderr" | b"-");
    let is_number = value.iter().all(u8::is_ascii_digit);
    if is_stream || is_number || switch(value) == Some(true) {
        let value = Shown(value);
        return Err(format!("it must name {wanted}; ./{value:.64} is one named {value:.64}"));
    }
    match value {
        [b'~', rest @ ..] if rest.is_empty() || rest[0] == b'/' => {
            let home = std::env::var_os("HOME").filter(|home| !home.is_empty());
            let home = home.ok_or("it starts with ~, and HOME is not set")?;
            Ok(Some(OutputPath::new(&[home.as_encoded_bytes(), rest].concat())))
        }
        [b'~' | b'$', ..] => Err("only a shell expands its start; give the whole path".into()),
        _ => Ok(Some(OutputPath::new(value))),
    }
}

fn checks(value: &[u8]) -> Result<Checks, String> {
    if let Some(is_on) = switch(value) {
        return Ok(if is_on { Checks::ALL } else { Checks::default() });
    }
    let mut checks = Checks::default();
    for word in words(value) {
        // `nan` finds infinities too.
        let name = if word.eq_ignore_ascii_case(b"inf") { b"nan" } else { word };
        checks = checks.with(name)?;
    }
    Ok(checks)
}

fn keep(value: &[u8]) -> Result<Keep, String> {
    match &value.to_ascii_lowercase()[..] {
        b"" | b"all" => Ok(Keep::All),
        b"failed" => Ok(Keep::Failed),
        _ => Err(format!("`{:.64}` is not all or failed", Shown(value))),
    }
}

fn size(value: &[u8]) -> Result<u64, String> {
    let mut text = value.to_str_lossy().to_ascii_uppercase();
    if text.is_empty() {
        return Ok(DEFAULT_DUMP_LIMIT);
    }
    // As for `du` and `dd`, a letter alone is a power of 1,024.
    if text.ends_with(['K', 'M', 'G', 'T']) {
        text += "IB";
    }
    match text.parse() {
        Ok(ByteSize(bytes @ 1..0x8000_0000_0000_0000)) => Ok(bytes),
        _ => Err(format!("`{:.64}` is not a size above 0, such as 500MB or 1.5G", Shown(value))),
    }
}

#[test]
fn a_size_is_read_as_people_write_it() {
    let sizes =
        [("1GB", 1_000_000_000), ("1.5G", 3 << 29), ("8 gib", 8 << 30), ("400k", 400 << 10)];
    for (text, bytes) in sizes.into_iter().chain([("4096", 4096), ("12B", 12)]) {
        assert_eq!(size(text.as_bytes()), Ok(bytes), "{text}");
    }
    for text in ["0", "-1", "1,5G", "G", "1 2", "lots", "99999999999T", "nan", "inf", "1e3"] {
        assert!(size(text.as_bytes()).is_err(), "{text}");
    }
}
