//! Model weights: safetensors files as Maps of tensors, on any device.

mod draft;
mod dtypes;
mod folder;
pub(crate) mod header;
mod host;
mod load;
mod save;
mod staging;

pub(crate) use load::{load, metadata};
pub(crate) use save::{save, save_borrowed};

use crate::error::Error;
use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::path::Path;

/// Host tensors start at a multiple of this, as code that TVM compiled assumes.
const ALIGNMENT: usize = 64;

/// The file is there, but is not what it should be.
fn unreadable(path: &Path, why: impl Display) -> Error {
    Error::value(format!("cannot read weights from {}: {why}", path.display()))
}

/// `action` is a verb with its object, as in "read weights from".
fn system_error(action: &str, path: &Path, why: io::Error) -> Error {
    let kind = match why.kind() {
        ErrorKind::NotFound => "FileNotFoundError",
        ErrorKind::OutOfMemory => "MemoryError",
        _ => "OSError",
    };
    Error::new(kind, format!("cannot {action} {}: {why}", path.display()))
}

fn read_error(path: &Path, why: io::Error) -> Error {
    match why.kind() {
        ErrorKind::UnexpectedEof => unreadable(path, "it was cut short while it was being read"),
        _ => system_error("read weights from", path, why),
    }
}
