//! Sees inside calls: logs, traces, checks and dumps them, and replays the dumps.
//!
//! 1. `region` parses `settings`, from the environment or from a program, and hands them to
//!    `session`, which knows what is on.
//! 2. While anything is on, every call of a named function goes through `watch`.
//! 3. `call` runs each one that the `filter` chooses through the tools: `log`, the crate's `trace`
//!    with `device_time`, `check` and `dump`.
//!
//! The checks and the dump `find` a call's tensors, and reach their `elements` through `memory`.

mod arguments;
mod call;
mod check;
mod describe;
mod device_time;
mod dump;
mod elements;
mod filter;
mod find;
mod geometry;
mod library;
mod log;
mod memory;
mod region;
mod session;
mod settings;
mod streams;
mod watch;

#[cfg(any(test, fuzzing))]
pub(crate) use dump::read_for_fuzzing;
pub(crate) use dump::{Replay, list_calls, load_arguments};
pub(crate) use region::{Region, start_from_environment};
pub(crate) use watch::launch;
