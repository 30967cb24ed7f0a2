//! What the log, the trace and the dump share: their paths and files, and a way to tell the user.
#![forbid(unsafe_code)]

use super::Ids;
use crate::os::{self, FileId};
use crate::sync::NameTable;
use bstr::ByteSlice;
use std::fmt::{self, Display, Write as _};
use std::fs::File;
use std::io;
use std::ops::Deref;
use std::path::{Path, PathBuf};

/// A path in which `%p` is the process id. It stays put when the host changes its folder.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct OutputPath {
    base: PathBuf,
    pattern: Vec<u8>,
}

impl OutputPath {
    pub(crate) fn new(pattern: &[u8]) -> Self {
        Self { base: std::env::current_dir().unwrap_or_default(), pattern: pattern.into() }
    }

    pub(super) fn has_process_id(&self) -> bool {
        self.pattern.contains_str("%p")
    }

    /// The path for this process.
    pub(crate) fn here(&self) -> PathBuf {
        let path = self.pattern.replace("%p", Ids::here().process.to_string());
        self.base.join(os::path(&path))
    }
}

/// A file that stays open while the host runs. A host may close every descriptor, as a daemon
/// does, and then get the same number for a file of its own, which must not be written or closed.
pub(crate) struct OutputFile {
    /// `None` only while it is dropped.
    file: Option<File>,
    identity: FileId,
}

impl OutputFile {
    pub(crate) fn new(file: File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        Ok(Self { file: Some(file), identity: FileId::of(&metadata) })
    }

    /// `None` if the descriptor is no longer this file's.
    pub(crate) fn length(&self) -> Option<u64> {
        let metadata = self.metadata().ok()?;
        (FileId::of(&metadata) == self.identity).then_some(metadata.len())
    }
}

impl Deref for OutputFile {
    type Target = File;

    fn deref(&self) -> &File {
        self.file.as_ref().expect("it is there until the drop")
    }
}

impl Drop for OutputFile {
    fn drop(&mut self) {
        if self.length().is_none() {
            std::mem::forget(self.file.take());
        }
    }
}

/// Prints a notice for the user, where there is no caller to give an error to.
#[cold]
pub(crate) fn warn(notice: impl Display) {
    _ = os::write_unlocked(io::stderr(), format!("tenon: {notice}\n").as_bytes());
}

/// As `warn`, but only the first time that this process is given `subject`.
#[cold]
pub(crate) fn warn_once(subject: impl Display, notice: impl Display) {
    static WARNED: NameTable<()> = NameTable::new();
    let mut is_first = false;
    WARNED.get_or_insert(subject.to_string().as_bytes(), || is_first = true);
    if is_first {
        warn(notice);
    }
}

/// A caller's text on one line, with nothing in it that a terminal would obey. A long one is cut.
pub(crate) struct Shown<'a>(pub(crate) &'a [u8]);

impl<'a> Shown<'a> {
    pub(crate) fn path(path: &'a Path) -> Self {
        Self(path.as_os_str().as_encoded_bytes())
    }
}

/// The precision is the most bytes to show, and `#` also escapes double quotes.
impl Display for Shown<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let most_bytes = out.precision().unwrap_or(4096);
        let (shown, rest) = self.0.split_at(self.0.len().min(most_bytes));
        for chunk in shown.utf8_chunks() {
            for letter in chunk.valid().chars() {
                let is_quote = letter == '"' && out.alternate();
                if needs_escape(letter) || is_quote {
                    write!(out, "{}", letter.escape_default())?;
                } else {
                    out.write_char(letter)?;
                }
            }
            for byte in chunk.invalid() {
                write!(out, "\\x{byte:02x}")?;
            }
        }
        out.write_str(if rest.is_empty() { "" } else { "..." })
    }
}

fn needs_escape(letter: char) -> bool {
    // Line separators, and the marks that change the direction of text.
    let is_layout = matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    letter.is_control() || is_layout || letter == '\\'
}
