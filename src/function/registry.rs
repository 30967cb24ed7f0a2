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
    /// Holding it is the right to write `function`.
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
}

#[derive(Clone, Default)]
pub(crate) enum Metadata {
    #[default]
    Empty,
    Given(Vec<u8>),
    /// Written only if someone asks, which keeps loading quick.
    Of(fn() -> Schema),
}

#[inline]
pub(crate) fn get(name: &[u8]) -> Option<Function> {
    GLOBALS.get(name)?.function.load_full()
}

/// As `get`, for a function that goes to a caller.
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
    let is_it = |global: &Global| {
        global.function.load().as_ref().is_some_and(|its| its.handle() == function.handle())
    };
    GLOBALS.entries().find(|(_, global)| is_it(global)).map(|(name, _)| name)
}

pub(crate) fn set(
    name: &[u8],
    function: Function,
    metadata: Metadata,
    replace: bool,
) -> Result<()> {
    let global = GLOBALS.try_get_or_insert(name, Global::default)?;
    let mut current = global.lock();
    if !replace && global.function.load().is_some() {
        let name = Lossy(name);
        return Err(Error::runtime(format!("Global Function `{name}` is already registered")));
    }
    *current = metadata;
    let old = global.function.swap(Some(function));
    // The old function's deleter may come back here, so the lock goes first.
    drop((current, old));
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
    let defined = GLOBALS.entries().filter(|(_, global)| global.function.load().is_some());
    try_collect(defined.map(|(name, _)| Ok(name)))
}

pub(crate) fn metadata(name: &[u8]) -> Result<Vec<u8>> {
    let global = GLOBALS.get(name).filter(|global| global.function.load().is_some());
    let global = global
        .ok_or_else(|| Error::runtime(format!("Global Function is not found: {}", Lossy(name))))?;
    Ok(match global.metadata.lock().clone() {
        Metadata::Empty => Vec::new(),
        Metadata::Given(text) => text,
        Metadata::Of(schema) => schema().metadata(),
    })
}

/// Records one of Tenon's own functions, at load. With a schema it is also a global.
pub(crate) fn define_builtin(name: &str, function: Function, schema: Option<fn() -> Schema>) {
    let mut function = Some(function);
    GLOBALS.get_or_insert(name.as_bytes(), || Global {
        function: ArcSwapAny::new(schema.and_then(|_| function.clone())),
        metadata: Mutex::new(schema.map_or(Metadata::Empty, Metadata::Of)),
        builtin: function.take(),
    });
    assert!(function.is_none(), "`{name}` is defined twice");
}

pub(crate) fn builtin(name: &[u8]) -> Option<&'static Function> {
    GLOBALS.get(name)?.builtin.as_ref()
}
