//! Chooses functions by name.
#![forbid(unsafe_code)]

use crate::function::Origin;
use crate::os::matches_glob;
use std::ffi::CString;

/// The default chooses all but Tenon's own functions.
#[derive(Clone, Default)]
pub(super) struct Filter {
    included: Vec<CString>,
    excluded: Vec<CString>,
}

impl Filter {
    /// One that starts with `-` leaves names out.
    pub(super) fn new<'a>(globs: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut filter = Self::default();
        for glob in globs {
            match glob.strip_prefix(b"-") {
                Some(glob) => filter.excluded.extend(CString::new(glob)),
                None => filter.included.extend(CString::new(glob)),
            }
        }
        filter
    }

    pub(super) fn chooses(&self, name: &[u8], origin: Origin) -> bool {
        let name = name.split(|&byte| byte == 0).next().and_then(|name| CString::new(name).ok());
        let is_in = |globs: &[CString]| {
            name.as_ref().is_some_and(|name| globs.iter().any(|glob| matches_glob(glob, name)))
        };
        let by_default = self.included.is_empty() && origin != Origin::Builtin;
        (by_default || is_in(&self.included)) && !is_in(&self.excluded)
    }
}
