//! Saves calls, and runs them again. docs/reference/dump-format.md describes the files.
//!
//! `save` has `encode` turn values into a `record`, and writes it into a `folder`. `load` reads one
//! back through `decode`. `replay` finds the call's `callee`, runs it, and has `compare` and
//! `verdict` check the results.

mod callee;
mod compare;
mod decode;
mod encode;
mod folder;
#[cfg(any(test, fuzzing))]
mod fuzz;
mod load;
mod record;
mod replay;
mod save;
mod verdict;

pub(super) use folder::Folder;
#[cfg(any(test, fuzzing))]
pub(crate) use fuzz::read_for_fuzzing;
pub(crate) use load::{list_calls, load_arguments};
pub(crate) use replay::Replay;
pub(super) use save::{Dump, Keep};

/// The names of a record, and of the file that has its tensors' bytes.
#[derive(Clone, Copy)]
struct FileNames {
    record: &'static str,
    data: &'static str,
}

const BEFORE: FileNames = FileNames { record: "call.json", data: "call.safetensors" };
const AFTER: FileNames = FileNames { record: "result.json", data: "result.safetensors" };

/// A block's address is kept modulo this, since kernels choose their path by alignment.
const ALIGNMENT: usize = 256;
