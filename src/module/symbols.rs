//! Addresses that callers register by name. Loading and calling trust them, so registering one is
//! unsafe.

use crate::error::Result;
use crate::sync::{Mutex, NameTable, OnceCell};
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

/// A pointer variable of a library, which stays mapped.
type Variable = &'static AtomicPtr<c_void>;
/// A name and its address.
pub(super) type Symbol = (&'static str, *mut c_void);
type Defaults = fn() -> Vec<Symbol>;

/// Values for the pointer variables, of the same names, in each library that is loaded.
pub(crate) static CONTEXT: Symbols = Symbols(NameTable::new());
/// The symbols of the system library: kernels that are linked into the process.
pub(super) static SYSTEM: Symbols = Symbols(NameTable::new());

/// What a variable receives when nobody has registered its name.
static DEFAULTS: OnceCell<Defaults> = OnceCell::new();
/// Functions for a library that imports them by name, if nothing else defines them.
static IMPORTABLE: OnceCell<Defaults> = OnceCell::new();
/// The variables that hold a default, by name. Its lock also guards writes to all context
/// variables.
static DEFAULTED: Mutex<Vec<(&'static [u8], Variable)>> = Mutex::new(Vec::new());

pub(crate) struct Symbols(NameTable<AtomicPtr<c_void>>);

impl Symbols {
    /// The latest registration of a name wins.
    fn register(&self, name: &[u8], address: *mut c_void) -> Result<()> {
        let slot = self.0.try_get_or_insert(name, || address.into())?;
        slot.store(address, Ordering::Release);
        Ok(())
    }

    pub(crate) fn get(&self, name: &[u8]) -> Option<*mut c_void> {
        let address = self.0.get(name)?.load(Ordering::Acquire);
        if address.is_null() { None } else { Some(address) }
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = (&'static [u8], *mut c_void)> {
        self.0.entries().map(|(name, address)| (name, address.load(Ordering::Acquire)))
    }
}

/// # Safety
/// Each pair of `context` is as for `register_context`. Each of `importable` is a function with the
/// signature that libraries expect of its name.
pub(crate) unsafe fn set_defaults(context: Defaults, importable: Defaults) {
    DEFAULTS.get_or_init(|| context);
    IMPORTABLE.get_or_init(|| importable);
}

/// # Safety
/// `address` is NULL, or is for ever what the ABI says that a library's symbol of that name is.
pub(crate) unsafe fn register_system(name: &[u8], address: *mut c_void) -> Result<()> {
    SYSTEM.register(name, address)
}

pub(super) fn importable() -> Vec<Symbol> {
    IMPORTABLE.get().map_or_else(Vec::new, |functions| functions())
}

/// Sets the value of a context variable. It replaces a default even in a library that is loaded
/// already, so that a host which brings its own thread pool late does not end up with two.
///
/// # Safety
/// Any library's symbol of this name is a pointer variable, and `address` is NULL or is for ever
/// what that library expects to find in it.
pub(crate) unsafe fn register_context(name: &[u8], address: *mut c_void) -> Result<()> {
    CONTEXT.register(name, address)?;
    if !address.is_null() {
        for (_, variable) in DEFAULTED.lock().extract_if(.., |(other, _)| *other == name) {
            variable.store(address, Ordering::Release);
        }
    }
    Ok(())
}

/// Fills the context variables of a library, which `find` gives by name.
pub(super) fn fill_context(find: impl Fn(&[u8]) -> Option<Variable>) {
    let defaults = DEFAULTS.get().map_or_else(Vec::new, |defaults| defaults());
    let defaults = defaults.into_iter().map(|(name, default)| (name.as_bytes(), default));
    let without_defaults = CONTEXT.all().map(|(name, _)| (name, null_mut()));
    for (name, default) in defaults.chain(without_defaults) {
        // Before locking: `find` takes the loader's lock, whose holder may be registering a name.
        let Some(variable) = find(name) else { continue };
        let mut defaulted = DEFAULTED.lock();
        if let Some(address) = CONTEXT.get(name) {
            variable.store(address, Ordering::Release);
        } else if !default.is_null() && variable.load(Ordering::Acquire).is_null() {
            variable.store(default, Ordering::Release);
            defaulted.push((name, variable));
        }
    }
}
