//! Files and folders that only their owner can use.
#![forbid(unsafe_code)]

use super::process::effective_user;
use std::fs::{DirBuilder, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use tempfile::TempDir;

/// Options that create a private file, if there is none.
pub(crate) fn file_options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.create(true).mode(0o600);
    options
}

/// Creates a folder and its parents. One that exists is refused if someone else could add to it.
pub(crate) fn create_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    let metadata = path.metadata()?;
    if metadata.uid() != effective_user() || metadata.mode() & 0o002 != 0 {
        return Err(io::Error::other("it is another user's, or anyone may write to it"));
    }
    Ok(())
}

pub(crate) fn temporary_folder(parent: &Path, prefix: &str) -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(prefix).permissions(Permissions::from_mode(0o700));
    builder.tempdir_in(parent)
}
