//! Passes text and arrays to and from C.

use crate::sys::TVMFFIByteArray;
use crate::{Error, Result};
use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

#[inline]
pub(crate) fn byte_array(bytes: &[u8]) -> TVMFFIByteArray {
    TVMFFIByteArray { data: bytes.as_ptr().cast(), size: bytes.len() }
}

/// As `std::slice::from_raw_parts`, but NULL gives an empty slice.
///
/// # Safety
/// `data` is NULL, or has `count` items that stay unchanged for `'a`.
#[inline]
pub(crate) unsafe fn slice<'a, T>(data: *const T, count: usize) -> &'a [T] {
    // SAFETY: `data` has `count` items that last for `'a`, as this function requires.
    if data.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(data, count) } }
}

/// # Safety
/// The array is readable.
pub(crate) unsafe fn lossy(array: TVMFFIByteArray) -> String {
    // SAFETY: the array is readable, as this function requires.
    String::from_utf8_lossy(unsafe { slice(array.data.cast(), array.size) }).into_owned()
}

pub(crate) fn c_string(text: impl AsRef<[u8]>) -> Result<CString> {
    let text = text.as_ref();
    CString::new(text)
        .map_err(|_| Error::value(format!("{:?} has a NUL in it", String::from_utf8_lossy(text))))
}

pub(crate) fn c_path(path: &Path) -> Result<CString> {
    c_string(path.as_os_str().as_bytes())
}
