//! Files and their names.

use std::ffi::{CStr, OsStr, c_char, c_int, c_uint};
use std::fs::{File, Metadata};
use std::io::{Error, ErrorKind, Result, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

unsafe extern "C" {
    #[link_name = "close"]
    safe fn close_descriptor(descriptor: OwnedFd) -> c_int;
    fn memfd_create(name: *const c_char, flags: c_uint) -> Option<OwnedFd>;
}

/// The path that a caller's bytes name. `OsStr::as_encoded_bytes` goes the other way.
pub(crate) fn path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// A file's device and inode, which identify it whatever its name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    pub(crate) fn of(metadata: &Metadata) -> Self {
        Self { device: metadata.dev(), inode: metadata.ino() }
    }
}

/// When a file's contents or attributes last changed, in nanoseconds. No program can set it.
pub(crate) fn change_time(metadata: &Metadata) -> i128 {
    i128::from(metadata.ctime()) * 1_000_000_000 + i128::from(metadata.ctime_nsec())
}

/// The metadata of the regular file at `path`, or `None` if nothing can be found there.
///
/// A folder, a device or a pipe is an error. Call this before opening a caller's path, since
/// opening a pipe would wait for its other end.
pub(crate) fn regular_metadata(path: &Path) -> Result<Option<Metadata>> {
    let Ok(metadata) = path.metadata() else { return Ok(None) };
    if !metadata.is_file() {
        return Err(Error::new(ErrorKind::InvalidInput, "it is not a file"));
    }
    Ok(Some(metadata))
}

/// Opens a regular file for reading.
pub(crate) fn open_regular(path: &Path) -> Result<File> {
    regular_metadata(path)?;
    File::open(path)
}

/// Reports the error that dropping a `File` would discard.
pub(crate) fn close(file: File) -> Result<()> {
    if close_descriptor(file.into()) == 0 { Ok(()) } else { Err(Error::last_os_error()) }
}

/// An empty file that is in no folder. `name` shows only in `/proc`.
pub(crate) fn memory_file(name: &CStr) -> Result<File> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) };
    descriptor.map(File::from).ok_or_else(Error::last_os_error)
}

/// As `FileExt::read_exact_at`, but into uninitialised memory, which saves clearing it first.
pub(crate) fn read_exact_at(
    file: &File,
    buffer: &mut [MaybeUninit<u8>],
    offset: u64,
) -> Result<()> {
    let file = file.as_raw_fd();
    let mut done = 0;
    while done < buffer.len() {
        let rest = &mut buffer[done..];
        let offset = offset + done as u64;
        // SAFETY: the system writes at most `rest.len()` bytes to `rest`.
        match unsafe { libc::pread(file, rest.as_mut_ptr().cast(), rest.len(), offset as _) } {
            0 => return Err(ErrorKind::UnexpectedEof.into()),
            count @ 1.. => done += count as usize,
            _ => match Error::last_os_error() {
                why if why.kind() == ErrorKind::Interrupted => {}
                why => return Err(why),
            },
        }
    }
    Ok(())
}

pub(crate) fn write_all_at(file: &File, bytes: &[u8], offset: u64) -> Result<()> {
    file.write_all_at(bytes, offset)
}

/// Writes to `io::stdout()` or `io::stderr()` without its lock, which a forked child may find held.
pub(crate) fn write_unlocked(stream: impl AsFd, bytes: &[u8]) -> Result<()> {
    let descriptor = stream.as_fd().try_clone_to_owned()?;
    File::from(descriptor).write_all(bytes)
}

/// Whether `name` matches `glob`, by the shell's rules.
pub(crate) fn matches_glob(glob: &CStr, name: &CStr) -> bool {
    // SAFETY: both are C strings.
    unsafe { libc::fnmatch(glob.as_ptr(), name.as_ptr(), 0) == 0 }
}
