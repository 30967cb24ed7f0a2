//! Files and their names.

use std::ffi::{CStr, c_char, c_int, c_uint};
use std::fs::File;
use std::io::{Error, ErrorKind, Result};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};

unsafe extern "C" {
    #[link_name = "close"]
    safe fn close_descriptor(descriptor: OwnedFd) -> c_int;
    fn memfd_create(name: *const c_char, flags: c_uint) -> Option<OwnedFd>;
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
    let (file, mut done) = (file.as_raw_fd(), 0);
    while done < buffer.len() {
        let (rest, offset) = (&mut buffer[done..], offset + done as u64);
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

/// Whether `name` matches `glob`, by the shell's rules.
pub(crate) fn matches_glob(glob: &CStr, name: &CStr) -> bool {
    // SAFETY: both are C strings.
    unsafe { libc::fnmatch(glob.as_ptr(), name.as_ptr(), 0) == 0 }
}
