//! Sees inside calls: logs, traces, checks and dumps them, and replays the dumps.
//!
//! `session` knows what is on, and makes `watch` the watcher of named functions while anything is.
//! `call` then runs each chosen call through the tools.

mod call;
mod check;
mod describe;
mod device_time;
mod dump;
mod elements;
mod filter;
mod find;
mod float;
mod geometry;
mod library;
mod log;
mod session;
mod settings;
mod streams;
mod watch;

#[cfg(any(test, fuzzing))]
pub(crate) use dump::read_for_fuzzing;
pub(crate) use dump::{Replay, list_calls, load_arguments};
pub(crate) use session::{Region, start_from_environment};
pub(crate) use watch::launch;
