//! Addresses that callers register by name.
#![forbid(unsafe_code)]

use crate::types::NameTable;
use std::ffi::c_void;
use std::sync::atomic::{AtomicPtr, Ordering};

/// Values for the pointer variables, of the same names, in each library that is loaded.
pub(crate) static CONTEXT: Symbols = Symbols(NameTable::new());
/// The symbols of the system library: kernels that are linked into the process.
pub(crate) static SYSTEM: Symbols = Symbols(NameTable::new());

pub(crate) struct Symbols(NameTable<AtomicPtr<c_void>>);

impl Symbols {
    /// The latest registration of a name wins.
    pub(crate) fn register(&self, name: &[u8], address: *mut c_void) {
        self.0.get_or_insert(name, || address.into()).store(address, Ordering::Release);
    }

    pub(super) fn get(&self, name: &[u8]) -> Option<*mut c_void> {
        Some(self.0.get(name)?.load(Ordering::Acquire)).filter(|address| !address.is_null())
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = (&'static [u8], *mut c_void)> {
        self.0.entries().into_iter().map(|(name, address)| (name, address.load(Ordering::Acquire)))
    }
}
