//! One safetensors file. Reading it fails if it has changed since it was opened.
#![forbid(unsafe_code)]

use super::header::{self, open_file};
use super::read_error;
use crate::error::Result;
use crate::os::{self, FileId};
use safetensors::tensor::Metadata;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// The kind of error that a changed file gives.
pub(super) const CHANGED: ErrorKind = ErrorKind::InvalidData;

/// Identifies a file's contents: a write or a replacement changes it, and a rename does not.
#[derive(PartialEq)]
struct Version {
    file: FileId,
    size: u64,
    modified: SystemTime,
}

impl Version {
    fn of(file: &File) -> io::Result<Self> {
        let status = file.metadata()?;
        Ok(Self { file: FileId::of(&status), size: status.len(), modified: status.modified()? })
    }
}

pub(super) struct Shard {
    /// Absolute, since the process may change its folder.
    pub(super) path: PathBuf,
    pub(super) header: Metadata,
    /// Where the header's offsets count from.
    pub(super) data_start: u64,
    version: Version,
    /// `None` if it is opened again for each read.
    file: Option<File>,
}

impl Shard {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let failed = |why| read_error(path, why);
        let file = open_file(path)?;
        let version = Version::of(&file).map_err(failed)?;
        let (header, data_start) = header::read(path, &file, version.size)?;
        let path = std::path::absolute(path).map_err(failed)?;
        Ok(Self { path, header, data_start, version, file: Some(file) })
    }

    /// Closes the file, which each read will then open again.
    pub(super) fn close(&mut self) {
        self.file = None;
    }

    /// Calls `read` with the file, and then fails if the file has changed.
    pub(super) fn read(&self, read: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
        let file = match &self.file {
            Some(file) => file,
            None => &self.reopen()?,
        };
        read(file)?;
        if Version::of(file)? == self.version { Ok(()) } else { Err(CHANGED.into()) }
    }

    /// A folder, a device or a pipe at the path has replaced the file, and so is a change.
    fn reopen(&self) -> io::Result<File> {
        os::open_regular(&self.path).map_err(|why| match why.kind() {
            ErrorKind::InvalidInput => CHANGED.into(),
            _ => why,
        })
    }
}
