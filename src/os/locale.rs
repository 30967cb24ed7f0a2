//! The process's locale, which some libraries reset.

use std::ffi::{CStr, CString};

fn current() -> Option<CString> {
    // SAFETY: with NULL it only asks, and gives NULL or a C string, which is copied at once.
    unsafe {
        let name = libc::setlocale(libc::LC_ALL, std::ptr::null());
        (!name.is_null()).then(|| CStr::from_ptr(name).to_owned())
    }
}

/// Puts the locale back if `call` has changed it, and otherwise never sets it.
pub(crate) fn keeping_locale<T>(call: impl FnOnce() -> T) -> T {
    let before = current();
    let result = call();
    if let Some(before) = before.filter(|before| Some(before) != current().as_ref()) {
        // SAFETY: it is a name that `setlocale` has given.
        unsafe { libc::setlocale(libc::LC_ALL, before.as_ptr()) };
    }
    result
}
