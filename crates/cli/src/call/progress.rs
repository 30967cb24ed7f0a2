//! A bar on the terminal for a read that takes long.

use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

const DELAY: Duration = Duration::from_millis(500);
const WIDTH: usize = 30;

/// Dropping it clears its line, after a failed read too.
pub(super) struct ProgressBar {
    started: Instant,
}

impl ProgressBar {
    /// `None` unless the standard error is a terminal.
    pub(super) fn start() -> Option<Self> {
        if std::io::stderr().is_terminal() { Some(Self { started: Instant::now() }) } else { None }
    }

    pub(super) fn show(&self, done: usize, total: usize) {
        if self.started.elapsed() >= DELAY {
            let filled = "#".repeat(WIDTH * done / total.max(1));
            let done = done >> 20;
            let total = total >> 20;
            _ = write!(std::io::stderr(), "\rReading [{filled:WIDTH$}] {done} of {total} MiB");
        }
    }
}

impl Drop for ProgressBar {
    fn drop(&mut self) {
        if self.started.elapsed() >= DELAY {
            _ = write!(std::io::stderr(), "\r\x1b[K");
        }
    }
}
