//! Saves calls, and runs them again. docs/dump-format.md describes the files.

mod compare;
mod decode;
mod encode;
mod folder;
mod record;
mod replay;
mod save;

#[cfg(any(test, fuzzing))]
pub(crate) use decode::read_for_fuzzing;
pub(super) use folder::Folder;
pub(crate) use replay::{Replay, list_calls};

use crate::abi::{DLDataType, DLDataTypeCode};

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

const BYTE: DLDataType = DLDataType { code: DLDataTypeCode::kDLUInt as u8, bits: 8, lanes: 1 };
