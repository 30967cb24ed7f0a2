//! Writes a file whole or not at all, through a temporary file and a rename.
#![forbid(unsafe_code)]

use super::descriptor_path;
use rustix::fs::{AtFlags, CWD, OFlags, XattrFlags};
use std::fs::{File, Metadata, OpenOptions, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use tempfile::TempPath;

/// What a file survives once it is committed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Durability {
    /// The end of the process. This waits for no disk.
    Cached,
    /// A power cut too: the file and its folder are synced.
    Synced,
}

/// The next contents of a file. Until `commit` succeeds the old file is untouched, and dropping the
/// draft leaves nothing behind. Neither does a killed process, where there is `O_TMPFILE`.
pub(crate) struct Draft {
    file: File,
    /// `None` while the file is in no folder.
    name: Option<TempPath>,
    target: PathBuf,
}

impl Draft {
    /// An empty file, with the owner, group, mode and attributes of any that is at `target`.
    pub(crate) fn beside(target: &Path) -> io::Result<Self> {
        let target = std::path::absolute(target)?;
        let old = super::regular_metadata(&target)?;
        let folder = folder_of(&target);
        let mut options = OpenOptions::new();
        options.read(true).write(true).mode(if old.is_some() { 0o600 } else { 0o666 });
        let (file, name) = match create_unnamed(folder, options.clone()) {
            Some(file) => (file, None),
            None => {
                let named = hidden().make_in(folder, |path| options.create_new(true).open(path))?;
                let (file, name) = named.into_parts();
                (file, Some(name))
            }
        };
        if let Some(old) = old {
            copy_attributes(&target, &file);
            copy_access(&old, &file);
        }
        Ok(Self { file, name, target })
    }

    pub(crate) fn file(&self) -> &File {
        &self.file
    }

    /// Puts the file at its target. A link there is replaced, not followed.
    pub(crate) fn commit(self, durability: Durability) -> io::Result<()> {
        let folder = folder_of(&self.target);
        if durability == Durability::Synced {
            where_supported(self.file.sync_all())?;
        }
        // `linkat` cannot replace a file, so an unnamed one gets a temporary name first.
        let link = |path: &Path| {
            let flags = AtFlags::SYMLINK_FOLLOW;
            Ok(rustix::fs::linkat(CWD, descriptor_path(&self.file), CWD, path, flags)?)
        };
        let name = match self.name {
            Some(name) => name,
            None => hidden().make_in(folder, link)?.into_temp_path(),
        };
        // NFS reports a full disk or quota only now.
        super::file::close(self.file)?;
        name.persist(&self.target)?;
        if durability == Durability::Synced {
            let synced = File::open(folder).and_then(|folder| folder.sync_all());
            where_supported(synced)?;
        }
        Ok(())
    }
}

fn folder_of(absolute: &Path) -> &Path {
    absolute.parent().unwrap_or(absolute)
}

/// Makes temporary names that start with a dot.
fn hidden() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".tenon-");
    builder
}

/// `None` if the file system has no such files, or there is no `/proc` through which to name one.
fn create_unnamed(folder: &Path, mut options: OpenOptions) -> Option<File> {
    let file = options.custom_flags(OFlags::TMPFILE.bits() as i32).open(folder).ok()?;
    descriptor_path(&file).exists().then_some(file)
}

/// Ignores a failure to sync where none is possible: some file systems cannot, and a folder may be
/// writable but not readable.
fn where_supported(synced: io::Result<()>) -> io::Result<()> {
    use ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    match synced {
        Err(why) if matches!(why.kind(), InvalidInput | PermissionDenied | Unsupported) => Ok(()),
        other => other,
    }
}

/// Copies the group, mode and owner where that is possible. Only root may change an owner, and a
/// mounted bucket or a FAT volume has no owners or modes.
fn copy_access(old: &Metadata, file: &File) {
    let mut mode = old.mode() & 0o777;
    if fchown(file, None, Some(old.gid())).is_err() {
        // The file has another group now, whose members get no more than they had as others.
        mode &= !0o070 | (mode & 0o007) << 3;
    }
    _ = file.set_permissions(Permissions::from_mode(mode));
    _ = fchown(file, Some(old.uid()), None);
}

/// Copies the access control list and the user's extended attributes, where there are any.
fn copy_attributes(old: &Path, file: &File) {
    /// Linux's limit for a value, and for the list of names.
    const MOST_BYTES: usize = 1 << 16;
    let mut buffer = Vec::new();
    // This is more than the allocator's reserve serves.
    if buffer.try_reserve_exact(2 * MOST_BYTES).is_err() {
        return;
    }
    buffer.resize(2 * MOST_BYTES, 0u8);
    let (names, value) = buffer.split_at_mut(MOST_BYTES);
    let length = rustix::fs::listxattr(old, &mut *names).unwrap_or(0);
    for name in names[..length].split(|&byte| byte == 0) {
        let is_kept = name.starts_with(b"user.") || name.starts_with(b"system.");
        if is_kept && let Ok(size) = rustix::fs::getxattr(old, name, &mut *value) {
            _ = rustix::fs::fsetxattr(file, name, &value[..size], XattrFlags::empty());
        }
    }
}
