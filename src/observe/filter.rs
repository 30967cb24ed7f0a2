//! Chooses functions by name.
#![forbid(unsafe_code)]

use crate::function::Origin;
use crate::os::matches_glob;
use std::ffi::CString;
use std::sync::atomic::{AtomicBool, Ordering};

/// The default chooses all but Tenon's own functions.
#[derive(Default)]
pub(super) struct Filter {
    /// Each with whether it has chosen a call. Relaxed: the flags only decide a notice.
    included: Vec<(CString, AtomicBool)>,
    excluded: Vec<CString>,
}

impl Filter {
    /// One that starts with `-` leaves names out.
    pub(super) fn new<'a>(globs: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut filter = Self::default();
        for glob in globs {
            match glob.strip_prefix(b"-") {
                Some(glob) => filter.excluded.extend(CString::new(glob)),
                None => filter.included.extend(CString::new(glob).map(|it| (it, false.into()))),
            }
        }
        filter
    }

    pub(super) fn chooses(&self, name: &[u8], origin: Origin) -> bool {
        let name = until_nul(name);
        let is_included = match &self.included[..] {
            [] => origin != Origin::Builtin,
            globs => globs.iter().any(|(glob, _)| matches_glob(glob, &name)),
        };
        is_included && !self.excluded.iter().any(|glob| matches_glob(glob, &name))
    }

    /// Notes that a chosen function has been called.
    pub(super) fn note_call(&self, name: &[u8]) {
        let name = until_nul(name);
        for (glob, is_used) in &self.included {
            is_used.fetch_or(matches_glob(glob, &name), Ordering::Relaxed);
        }
    }

    /// The globs that have chosen no call.
    pub(super) fn unused(&self) -> impl Iterator<Item = &[u8]> {
        let unused = self.included.iter().filter(|(_, is_used)| !is_used.load(Ordering::Relaxed));
        unused.map(|(glob, _)| glob.as_bytes())
    }
}

fn until_nul(name: &[u8]) -> CString {
    let start = name.split(|&byte| byte == 0).next().unwrap_or_default();
    CString::new(start).unwrap_or_default()
}
