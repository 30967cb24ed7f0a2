//! Modules whose functions are symbols, of a shared library or of the system library.

use super::{Method, Module, ModuleObj, blob, listing, shared, symbols};
use crate::convert::Str;
use crate::error::{Error, Lossy, Result, bounded, require_memory};
use crate::function::{Contract, Function, SafeCall, registry};
use crate::object::KeepAlive;
use crate::os::{self, Binding, LoadedFile};
use crate::sync::{Mutex, NameTable, OnceCell};
use crate::value::Any;
use std::ffi::c_void;
use std::path::Path;
use std::sync::atomic::{AtomicPtr, Ordering};

#[derive(Clone)]
enum Library {
    Shared(os::Library),
    /// The registered symbols, preferring those with this prefix.
    System(Vec<u8>),
}

/// A module that lasts until the process ends.
struct Permanent {
    module: Module,
    /// Its allocation's start, by which leak checkers see that it is not lost.
    _context: AtomicPtr<c_void>,
}

impl From<Module> for Permanent {
    fn from(module: Module) -> Self {
        Self { _context: module.context().into(), module }
    }
}

impl Library {
    /// The symbol `kind + name`. A system library's prefix goes between the two.
    fn find(&self, kind: &[u8], name: &[u8]) -> Option<*mut c_void> {
        let bare = [kind, name].concat();
        match self {
            Self::Shared(library) => library.symbol(&bare),
            Self::System(prefix) => symbols::SYSTEM
                .get(&[kind, prefix, name].concat())
                .or_else(|| symbols::SYSTEM.get(&bare)),
        }
    }

    fn answer(&self, module: &ModuleObj, method: i32, name: &[u8]) -> Result<Any> {
        let is = |other: Method| method == other as i32;
        if is(Method::ListFunctions) {
            return Ok(match self {
                Self::Shared(library) => {
                    let exports = library.file().into_iter().flat_map(LoadedFile::exports);
                    listing::functions_among(exports.map(|export| export.name), b"")?
                }
                Self::System(prefix) => {
                    listing::functions_among(symbols::SYSTEM.all().map(|(name, _)| name), prefix)?
                }
            }
            .into());
        }
        // The name is copied a few times.
        require_memory(8 * name.len(), "a function's name")?;
        let symbol = if is(Method::GetFunctionDoc) {
            self.find(b"", &[b"__tvm_ffi__doc_", name].concat())
        } else if is(Method::GetFunctionMetadata) {
            self.find(b"", &[b"__tvm_ffi__metadata_", name].concat())
        } else {
            // These two are data, and calling them would crash.
            self.find(b"__tvm_ffi_", name)
                .filter(|_| !matches!(name, b"_library_ctx" | b"_library_bin"))
        };
        if is(Method::ImplementsFunction) {
            return Ok(symbol.is_some().into());
        }
        let Some(symbol) = symbol else { return Ok(Any::NONE) };
        let function_at = |symbol: *mut c_void, contract: Contract| {
            // SAFETY: by the ABI, a symbol of each of these names is a packed function.
            unsafe {
                let call = std::mem::transmute::<*mut c_void, SafeCall>(symbol);
                Function::from_symbol(call, name, contract, module.as_object())
            }
        };
        let text_at = |symbol| function_at(symbol, Contract::default()).call_unwatched(&[]);
        if !is(Method::GetFunction) {
            return Any::str(text_at(symbol)?.cast::<Str>()?.0);
        }
        let contract = Contract { assumes_alignment: self.is_from_tvm(), signature: None };
        let function = function_at(symbol, contract);
        Ok(match self.find(b"", &[b"__tvm_ffi__signature_", name].concat()) {
            Some(signature) => function.declare(text_at(signature)?.cast::<Str>()?.0, None)?,
            None => function,
        }
        .into())
    }

    /// TVM's LLVM back end exports its own half-float conversions from every library, where a C
    /// compiler would import them or hide them.
    fn is_from_tvm(&self) -> bool {
        let Self::Shared(library) = self else { return false };
        let conversion = library.symbol(b"__truncsfhf2");
        conversion.zip(library.file()).is_some_and(|(symbol, file)| file.contains(symbol.addr()))
    }

    fn new_module(&self) -> Result<Module> {
        let library = self.clone();
        Module::from_source(
            c"library",
            &Function::typed("library", move |module: &ModuleObj, method: i32, name: Str| {
                library.answer(module, method, name.0)
            }),
        )
    }

    /// A module for a library whose code finds its module through `slot`. That code can run at any
    /// later time, and keeps what it is lent, so such modules are never freed; one that nobody
    /// holds any more is used again.
    fn module_for_slot(&self, slot: usize) -> Result<Module> {
        static MODULES: Mutex<Vec<(usize, Permanent)>> = Mutex::new(Vec::new());
        static LENT: Mutex<Vec<KeepAlive>> = Mutex::new(Vec::new());

        let is_idle =
            |(owner, kept): &&(usize, Permanent)| *owner == slot && kept.module.is_unique();
        let idle = MODULES.lock().iter().find(is_idle).map(|(_, kept)| kept.module.clone());
        if let Some(module) = idle.filter(|_| matches!(self, Self::Shared(_))) {
            module.clear_imports()?;
            let lent = module.take_lookups()?;
            LENT.lock().extend(lent.map(KeepAlive::from));
            return Ok(module);
        }
        let module = self.new_module()?;
        MODULES.lock().push((slot, module.clone().into()));
        Ok(module)
    }

    /// `link` loads the modules that the library embeds, and gives the one to return.
    fn load(
        &self,
        link: fn(&[blob::PackedModule<'static>], &Module) -> Result<Module>,
    ) -> Result<Module> {
        let variable = |name: &[u8]| {
            self.find(b"", name)
                // SAFETY: by the ABI, a symbol of either kind of name is a pointer variable.
                .map(|slot| unsafe { AtomicPtr::from_ptr(slot.cast::<*mut c_void>()) })
        };
        let entries = self.blob().map(blob::parse).transpose()?;
        let context = variable(b"__tvm_ffi__library_ctx");
        let module = match context {
            Some(slot) => self.module_for_slot(slot.as_ptr().addr())?,
            None => self.new_module()?,
        };
        symbols::fill_context(variable);
        let root = entries.map_or(Ok(module.clone()), |entries| link(&entries, &module))?;
        context.inspect(|slot| slot.store(module.context(), Ordering::Release));
        Ok(root)
    }

    fn blob(&self) -> Option<&'static [u8]> {
        let start = self.find(b"", b"__tvm_ffi__library_bin")?;
        // SAFETY: the symbol lasts for ever. It has the size that its file's symbol table gives,
        // or else the one that its first word states.
        unsafe {
            let exports =
                LoadedFile::containing(start.addr()).into_iter().flat_map(LoadedFile::exports);
            let mut ranges = exports.map(|export| export.addresses);
            let known = ranges.find(|range| range.start == start.addr() && !range.is_empty());
            let stated = || {
                start.cast::<usize>().read_unaligned().saturating_add(8).min(isize::MAX as usize)
            };
            Some(std::slice::from_raw_parts(start.cast(), known.map_or_else(stated, |it| it.len())))
        }
    }
}

/// Loads a shared library, which runs its initialisers: naming a file is trusting it.
pub(crate) fn load_shared(path: &[u8], binding: Binding) -> Result<Module> {
    open_shared(path, binding)?.load(blob::load)
}

/// As `load_shared`, but for the library's own symbols. An embedded module that only imports them,
/// such as a Relax executable, is left out, so its loader is not needed.
pub(crate) fn load_symbols(path: &[u8], binding: Binding) -> Result<Module> {
    open_shared(path, binding)?.load(blob::load_imports)
}

fn open_shared(path: &[u8], binding: Binding) -> Result<Library> {
    let path = os::path(bounded(path, "a library's path")?);
    // SAFETY: the caller asked for this file's code to be run.
    let dlopen = |path: &Path| unsafe { os::Library::open(path, binding) };
    shared::open(path, binding, dlopen).map(Library::Shared)
}

/// Loads a file through the global function that is registered for its extension. With `Now`, a
/// shared library, or a file that no such function claims, is opened directly.
pub(crate) fn load_file(path: &[u8], binding: Binding) -> Result<Module> {
    let path = bounded(path, "a module's path")?;
    let extension = match path.iter().rposition(|&byte| byte == b'.').map(|dot| &path[dot + 1..]) {
        Some(b"dll" | b"dylib" | b"dso") => Some(&b"so"[..]),
        other => other,
    };
    let name = [b"ffi.Module.load_from_file.", extension.unwrap_or_default()].concat();
    let loader = registry::get(&name);
    if binding == Binding::Now && (loader.is_none() || extension == Some(b"so")) {
        return load_shared(path, binding);
    }
    let shown = Lossy(path);
    let extension = extension
        .ok_or_else(|| Error::runtime(format!("Failed to get file format from {shown}")))?;
    let loader = loader.ok_or_else(|| {
        let extension = Lossy(extension);
        let name = Lossy(&name);
        Error::runtime(format!(
            "Loader for `.{extension}` files is not registered: {shown} needs the global {name}"
        ))
    })?;
    loader.call_with([&*Any::str(path)?, &*Any::str(extension)?])?.cast::<Module>()
}

/// The one module for this prefix.
pub(crate) fn system_library(prefix: &[u8]) -> Result<Module> {
    static MODULES: NameTable<OnceCell<Permanent>> = NameTable::new();
    let slot = MODULES.try_get_or_insert(bounded(prefix, "a prefix")?, OnceCell::new)?;
    if let Some(known) = slot.get() {
        return Ok(known.module.clone());
    }
    // Loading runs callers' loaders, so it is done outside the cell; the first to finish wins.
    let module = Library::System(prefix.into()).load(blob::load)?;
    Ok(slot.get_or_init(|| module.clone().into()).module.clone())
}
