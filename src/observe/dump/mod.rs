//! Saves calls, and runs them again. docs/reference/dump-format.md describes the files.

mod compare;
mod decode;
mod encode;
mod folder;
mod load;
mod record;
mod replay;
mod save;

#[cfg(any(test, fuzzing))]
pub(crate) use decode::read_for_fuzzing;
pub(super) use folder::Folder;
pub(crate) use load::{list_calls, load_arguments};
pub(crate) use replay::Replay;
pub(super) use save::{Dump, Keep};

/// The names of a record, and of the file that has its tensors' bytes.
#[derive(Clone, Copy)]
struct Files {
    record: &'static str,
    data: &'static str,
}

const BEFORE: Files = Files { record: "call.json", data: "call.safetensors" };
const AFTER: Files = Files { record: "result.json", data: "result.safetensors" };

/// A block's address is kept modulo this, since kernels choose their path by alignment.
const ALIGNMENT: usize = 256;
