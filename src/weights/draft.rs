//! Replaces a file whole or not at all, by writing a temporary file beside it and renaming that.
//! Writing in place would also change tensors that are mapped from the old file.
#![forbid(unsafe_code)]

use crate::os;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

/// The temporary file's name. Dropping it before `finish` has succeeded removes the file.
pub(super) struct Draft<'a> {
    path: PathBuf,
    target: &'a Path,
    is_renamed: bool,
}

impl<'a> Draft<'a> {
    /// Creates the file, with the target's permissions if there is a target already.
    pub(super) fn beside(target: &'a Path) -> io::Result<(Self, File)> {
        // Relaxed: the numbers need only be distinct.
        static DRAFTS: AtomicU64 = AtomicU64::new(0);
        let old = target.metadata().ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Err(io::Error::other("it is not a file"));
        }
        loop {
            let number = DRAFTS.fetch_add(1, Ordering::Relaxed);
            let path = target.with_file_name(format!(".tenon-{}-{number}", std::process::id()));
            let file = match File::create_new(&path) {
                Err(why) if why.kind() == io::ErrorKind::AlreadyExists => continue,
                file => file?,
            };
            let draft = Self { path, target, is_renamed: false };
            old.map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
            return Ok((draft, file));
        }
    }

    /// Closes the file, and only then renames it: NFS reports a full disk or quota at `close`, and
    /// dropping a `File` would discard that error.
    pub(super) fn finish(mut self, file: File) -> io::Result<()> {
        os::close(file)?;
        fs::rename(&self.path, self.target)?;
        self.is_renamed = true;
        Ok(())
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        // After the rename the name is free, and a process with the same id in another container
        // may have taken it.
        if !self.is_renamed {
            _ = fs::remove_file(&self.path);
        }
    }
}
