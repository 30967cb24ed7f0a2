//! The global functions, by name.
#![forbid(unsafe_code)]

use super::{Function, FunctionObj, Origin, watcher};
use crate::convert::Schema;
use crate::error::{Error, Lossy, Result, try_collect};
use crate::sync::{Mutex, NameTable};
use arc_swap::ArcSwapAny;
use std::ops::DerefMut;

static GLOBALS: NameTable<Global> = NameTable::new();

/// A name's slot, which stays when its function is removed.
#[derive(Default)]
struct Global {
    /// Read without a lock; a replaced function is released once no reader can still take it.
    function: ArcSwapAny<Option<Function>>,
    /// Its lock also guards writes to `function`.
    metadata: Mutex<Metadata>,
    /// Tenon's own function of this name, whatever callers have registered since.
    builtin: Option<Function>,
}

impl Global {
    /// A thread's first use of an `ArcSwap` registers a destructor, which waits for the dynamic
    /// loader. That must precede the lock, which a library's initialiser may want.
    fn lock(&self) -> impl DerefMut<Target = Metadata> {
        drop(self.function.load());
        self.metadata.lock()
    }

    fn is_defined(&self) -> bool {
        self.function.load().is_some()
    }

    fn holds(&self, function: &FunctionObj) -> bool {
        let current = self.function.load();
        current.as_ref().is_some_and(|current| current.handle() == function.handle())
    }
}

/// The JSON text that describes a global.
#[derive(Clone, Default)]
pub(crate) enum Metadata {
    #[default]
    Empty,
    /// What a caller registered.
    Given(Vec<u8>),
    /// A built-in function's schema, which is written out on request to keep loading quick.
    Of(fn() -> Schema),
}

#[inline]
pub(crate) fn get(name: &[u8]) -> Option<Function> {
    GLOBALS.get(name)?.function.load_full()
}

/// As `get`, but wrapped if calls are being watched. It is for a function that goes to a caller.
#[inline]
pub(crate) fn get_watched(name: &[u8]) -> Option<Function> {
    #[cold]
    fn watch(name: &[u8]) -> Option<Function> {
        let function = get(name)?;
        let is_builtin = builtin(name).is_some_and(|own| own.handle() == function.handle());
        Some(function.watched(name, if is_builtin { Origin::Builtin } else { Origin::Global }))
    }
    if watcher::current().is_none() { get(name) } else { watch(name) }
}

/// The earliest name that this very object is registered under.
pub(super) fn name_of(function: &FunctionObj) -> Option<&'static [u8]> {
    let (name, _) = GLOBALS.entries().find(|(_, global)| global.holds(function))?;
    Some(name)
}

/// Registers a global. A name that is taken is an error, unless `replace` is set.
pub(crate) fn set(
    name: &[u8],
    function: Function,
    metadata: Metadata,
    replace: bool,
) -> Result<()> {
    let global = GLOBALS.try_get_or_insert(name, Global::default)?;
    let mut current = global.lock();
    if !replace && global.is_defined() {
        let name = Lossy(name);
        return Err(Error::runtime(format!("Global Function `{name}` is already registered")));
    }
    *current = metadata;
    let old = global.function.swap(Some(function));
    // The old function's deleter may use the registry, so the lock is released first.
    drop(current);
    drop(old);
    Ok(())
}

/// Says whether there was such a function.
pub(crate) fn remove(name: &[u8]) -> bool {
    let Some(global) = GLOBALS.get(name) else { return false };
    let mut current = global.lock();
    *current = Metadata::Empty;
    let old = global.function.swap(None);
    drop(current);
    old.is_some()
}

pub(crate) fn names() -> Result<Vec<&'static [u8]>> {
    let defined = GLOBALS.entries().filter(|(_, global)| global.is_defined());
    try_collect(defined.map(|(name, _)| Ok(name)))
}

pub(crate) fn metadata(name: &[u8]) -> Result<Vec<u8>> {
    let Some(global) = GLOBALS.get(name).filter(|global| global.is_defined()) else {
        return Err(Error::runtime(format!("Global Function is not found: {}", Lossy(name))));
    };
    let metadata = global.metadata.lock().clone();
    Ok(match metadata {
        Metadata::Empty => Vec::new(),
        Metadata::Given(text) => text,
        Metadata::Of(schema) => schema().metadata(),
    })
}

/// Records one of Tenon's own functions, at load. With a schema it is also a global.
pub(crate) fn define_builtin(name: &str, function: Function, schema: Option<fn() -> Schema>) {
    assert!(GLOBALS.get(name.as_bytes()).is_none(), "`{name}` is defined twice");
    let public = schema.is_some().then(|| function.clone());
    GLOBALS.get_or_insert(name.as_bytes(), || Global {
        function: ArcSwapAny::new(public),
        metadata: Mutex::new(schema.map_or(Metadata::Empty, Metadata::Of)),
        builtin: Some(function),
    });
}

/// Tenon's own function of this name, even if a caller has replaced or removed the global.
pub(crate) fn builtin(name: &[u8]) -> Option<&'static Function> {
    GLOBALS.get(name)?.builtin.as_ref()
}
