//! Chooses functions by name.
#![forbid(unsafe_code)]

use crate::function::Origin;
use crate::os::matches_glob;
use std::ffi::CString;
use std::sync::atomic::{AtomicBool, Ordering};

/// The default chooses all but Tenon's own functions.
#[derive(Default)]
pub(super) struct Filter {
    included: Vec<IncludedGlob>,
    excluded: Vec<CString>,
}

struct IncludedGlob {
    glob: CString,
    /// Relaxed: the flag only decides a notice.
    has_chosen_call: AtomicBool,
}

impl Filter {
    /// A glob that starts with `-` leaves names out.
    pub(super) fn new<'a>(globs: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut filter = Self::default();
        for glob in globs {
            if let Some(glob) = glob.strip_prefix(b"-") {
                filter.excluded.push(until_nul(glob));
            } else {
                let glob = until_nul(glob);
                filter.included.push(IncludedGlob { glob, has_chosen_call: false.into() });
            }
        }
        filter
    }

    pub(super) fn chooses(&self, name: &[u8], origin: Origin) -> bool {
        let name = until_nul(name);
        let is_included = match &self.included[..] {
            [] => origin != Origin::Builtin,
            included => included.iter().any(|it| matches_glob(&it.glob, &name)),
        };
        is_included && !self.excluded.iter().any(|glob| matches_glob(glob, &name))
    }

    /// Notes that a chosen function has been called.
    pub(super) fn note_call(&self, name: &[u8]) {
        let name = until_nul(name);
        for included in self.included.iter().filter(|it| matches_glob(&it.glob, &name)) {
            included.has_chosen_call.store(true, Ordering::Relaxed);
        }
    }

    /// The globs that have chosen no call.
    pub(super) fn unused(&self) -> impl Iterator<Item = &[u8]> {
        let unused = self.included.iter().filter(|it| !it.has_chosen_call.load(Ordering::Relaxed));
        unused.map(|it| it.glob.as_bytes())
    }
}

fn until_nul(name: &[u8]) -> CString {
    let start = name.split(|&byte| byte == 0).next().unwrap_or_default();
    CString::new(start).unwrap_or_default()
}
