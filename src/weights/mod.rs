//! Model weights: safetensors files, read in whole or in part onto any device, and saved.

mod arena;
mod checkpoint;
mod dtypes;
mod folder;
pub(crate) mod header;
mod host;
mod part;
mod progress;
mod read;
mod save;
mod shard;
mod staging;

pub(crate) use checkpoint::Checkpoint;
pub(crate) use read::load;
pub(crate) use save::{save, save_borrowed};

use crate::error::{Error, Lossy};
use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::path::Path;

/// Host tensors start at a multiple of this, as code that TVM compiled assumes.
const ALIGNMENT: usize = 64;

/// An error that quotes a downloaded file. Whatever a terminal would act on is escaped.
fn error(kind: &'static str, message: impl Display) -> Error {
    let mut escaped = String::new();
    for letter in Lossy(message.to_string().as_bytes()).to_string().chars() {
        let turns_text = matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if letter.is_control() || turns_text {
            escaped.extend(letter.escape_default());
        } else {
            escaped.push(letter);
        }
    }
    Error::new(kind, escaped)
}

/// The file is there, but is not what it should be.
fn unreadable(path: &Path, why: impl Display) -> Error {
    error("ValueError", format_args!("cannot read weights from {}: {why}", path.display()))
}

/// `action` is a verb with its object, as in "read weights from".
fn system_error(action: &str, path: &Path, why: io::Error) -> Error {
    let kind = match why.kind() {
        ErrorKind::NotFound => "FileNotFoundError",
        ErrorKind::OutOfMemory => "MemoryError",
        _ => "OSError",
    };
    error(kind, format_args!("cannot {action} {}: {why}", path.display()))
}

fn read_error(path: &Path, why: io::Error) -> Error {
    match why.kind() {
        ErrorKind::UnexpectedEof | shard::CHANGED => {
            unreadable(path, "it has changed since it was opened")
        }
        _ => system_error("read weights from", path, why),
    }
}
