//! What the environment, or one region, asks for.
#![forbid(unsafe_code)]

use super::check::Checks;
use super::dump::Folder;
use super::filter::Filter;
use super::log::Log;
use crate::trace::{OutputPath, Shown, Target};
use std::sync::Arc;

/// A setting that is `None` is left as it was. `Some(None)` turns an output off.
#[derive(Default)]
pub(super) struct Settings {
    pub(super) log: Option<Option<Arc<Log>>>,
    pub(super) trace: Option<Option<Target>>,
    pub(super) check: Option<Checks>,
    pub(super) dump: Option<Option<Arc<Folder>>>,
    pub(super) dump_limit: Option<u64>,
    pub(super) filter: Option<Filter>,
}

pub(super) const DEFAULT_DUMP_LIMIT: u64 = 4 << 30;

impl Settings {
    /// Opens no file.
    pub(super) fn set(&mut self, name: &[u8], value: &[u8]) -> Result<(), String> {
        if value.contains(&0) {
            return Err("it has a NUL in it".into());
        }
        let path = || (!value.is_empty()).then(|| OutputPath::new(value));
        let words = value.split(|&byte| byte == b',').map(<[u8]>::trim_ascii);
        let words = words.filter(|word| !word.is_empty());
        match name {
            b"log" if value == b"stderr" => self.log = Some(Some(Arc::new(Log::new(None)))),
            b"log" => self.log = Some(path().map(|path| Arc::new(Log::new(Some(path))))),
            b"trace" => self.trace = Some(path().map(Target::new)),
            b"check" => self.check = Some(Checks::new(words)?),
            b"dump" => self.dump = Some(path().map(|path| Arc::new(Folder::new(path)))),
            b"dump_limit" => self.dump_limit = Some(size(value)?),
            b"filter" => self.filter = Some(Filter::new(words)),
            _ => {
                return Err(
                    "the settings are log, trace, check, dump, dump_limit and filter".into()
                );
            }
        }
        Ok(())
    }

    /// Opens the outputs now, for a caller who can be told that one is unusable. The trace is
    /// last, since it replaces a file.
    pub(super) fn open(&self) -> Result<(), String> {
        self.log.iter().flatten().try_for_each(|log| log.open())?;
        self.dump.iter().flatten().try_for_each(|folder| folder.open())?;
        self.trace.iter().flatten().try_for_each(Target::open)
    }
}

fn size(text: &[u8]) -> Result<u64, String> {
    let upper = String::from_utf8_lossy(text.trim_ascii()).to_ascii_uppercase();
    let (digits, unit) = upper.split_at(upper.bytes().take_while(u8::is_ascii_digit).count());
    let shift = match unit.trim_start() {
        "" if digits.is_empty() => return Ok(DEFAULT_DUMP_LIMIT),
        "" => Some(0),
        "K" | "KIB" => Some(10),
        "M" | "MIB" => Some(20),
        "G" | "GIB" => Some(30),
        "T" | "TIB" => Some(40),
        _ => None,
    };
    let bytes = shift.and_then(|shift| digits.parse::<u64>().ok()?.checked_mul(1 << shift));
    bytes.ok_or_else(|| format!("`{:.64}` is not a size, such as 500M or 8G", Shown(text)))
}
