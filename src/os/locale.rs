//! The process's locale, which some libraries reset.

use std::ffi::CString;

fn current() -> Option<CString> {
    // SAFETY: given NULL, `setlocale` changes nothing and returns NULL or a C string, copied at once.
    let name = unsafe { super::c_bytes(libc::setlocale(libc::LC_ALL, std::ptr::null())) }?;
    CString::new(name).ok()
}

/// Puts the locale back if `call` has changed it, and otherwise never sets it.
pub(crate) fn keeping_locale<T>(call: impl FnOnce() -> T) -> T {
    let before = current();
    let result = call();
    if current() != before
        && let Some(before) = before
    {
        // SAFETY: `before` is a C string that `setlocale` returned.
        unsafe { libc::setlocale(libc::LC_ALL, before.as_ptr()) };
    }
    result
}
