//! Turns the log, the trace, the checks and the dump on for a region of a program.

use crate::Result;
use crate::handle::{SharedHandle, create};
use crate::text::c_string;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// What to observe in a [`Region`]. Each setting is as its variable, such as `TENON_LOG`, in
/// `docs/guides/debugging.md`. One that is not given stays as it was, and an empty one is
/// turned off.
///
/// ```no_run
/// let region = tenon::Observe::new().trace("step.json").check("nan").begin()?;
/// // Calls on any thread are traced and checked here.
/// drop(region);
/// # Ok::<(), tenon::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "nothing is observed until `begin`"]
pub struct Observe {
    /// Each is `name=value`.
    settings: Vec<Vec<u8>>,
}

/// A span of time in which calls are observed, on all threads. Dropping it completes its files.
/// Regions may nest, and end in any order.
#[derive(Debug)]
#[must_use = "the region ends when this is dropped"]
pub struct Region {
    _handle: SharedHandle,
}

impl Observe {
    /// Starts with no setting.
    pub fn new() -> Self {
        Self::default()
    }

    /// Writes a line a call to this file, or to `stderr`.
    pub fn log(self, file: impl AsRef<Path>) -> Self {
        self.with("log", file.as_ref())
    }

    /// Writes Chrome's trace-event JSON to this file.
    pub fn trace(self, file: impl AsRef<Path>) -> Self {
        self.with("trace", file.as_ref())
    }

    /// Fails each call that breaks one of these checks, such as `bounds,nan`, or `all`.
    pub fn check(self, checks: &str) -> Self {
        self.with("check", checks)
    }

    /// Saves each call in this folder, for `tenon replay`.
    pub fn dump(self, folder: impl AsRef<Path>) -> Self {
        self.with("dump", folder.as_ref())
    }

    /// The most bytes that the dump may take.
    pub fn dump_limit(self, bytes: u64) -> Self {
        self.with("dump_limit", bytes.to_string())
    }

    /// Which calls stay in the dump: `all`, or only those that `failed`.
    pub fn dump_keep(self, calls: &str) -> Self {
        self.with("dump_keep", calls)
    }

    /// Chooses the calls by globs on their functions' names, with commas.
    pub fn filter(self, globs: &str) -> Self {
        self.with("filter", globs)
    }

    /// Begins the region. A malformed setting, or a file that cannot be written, is an error.
    pub fn begin(&self) -> Result<Region> {
        let settings = self.settings.iter().map(c_string).collect::<Result<Vec<_>>>()?;
        let pointers: Vec<_> = settings.iter().map(|setting| setting.as_ptr()).collect();
        // SAFETY: there are that many C strings.
        let handle =
            unsafe { create!(TenonObserveBegin(pointers.as_ptr(), pointers.len() as i32)) }?;
        Ok(Region { _handle: handle })
    }

    fn with(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.settings.push([name.as_bytes(), b"=", value.as_ref().as_bytes()].concat());
        self
    }
}
