//! Modules whose functions are symbols, of a shared library or of the system library.

use super::{Functions, Module, ModuleObj, blob, listing, shared, symbols};
use crate::container::Array;
use crate::convert::Str;
use crate::error::{Error, Lossy, Result, bounded};
use crate::function::{Contract, Function, SafeCall, registry};
use crate::object::KeepAlive;
use crate::os::{self, Binding, LoadedFile};
use crate::sync::{Mutex, NameTable, OnceCell};
use crate::value::Any;
use std::ffi::c_void;
use std::path::Path;
use std::sync::atomic::{AtomicPtr, Ordering};

/// Where a module looks its symbols up.
#[derive(Clone)]
enum SymbolSource {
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

/// Starts the symbol of each function.
const FUNCTION: &[u8] = b"__tvm_ffi_";
// Each starts the symbol of a function that takes nothing, and gives this text about another.
const DOC: &[u8] = b"__tvm_ffi__doc_";
const METADATA: &[u8] = b"__tvm_ffi__metadata_";
const SIGNATURE: &[u8] = b"__tvm_ffi__signature_";

impl Functions for SymbolSource {
    fn get(&self, module: &ModuleObj, name: &[u8]) -> Result<Option<Function>> {
        let Some(symbol) = self.function_symbol(name) else { return Ok(None) };
        let contract = Contract { assumes_alignment: self.is_from_tvm(), signature: None };
        // SAFETY: by the ABI, a symbol with a function's prefix is a packed function.
        let function = unsafe { function_at(symbol, name, contract, module) };
        let text = self.text_about(module, SIGNATURE, name)?;
        let Some(text) = text.as_str() else { return Ok(Some(function)) };
        let declared = function.declare(text, None)?;
        let metadata = self.text_about(module, METADATA, name)?;
        if let Some(signature) = declared.signature()
            && let Some(count) = metadata.as_str().and_then(parameter_count)
            && count != signature.parameters().len()
        {
            let plural = if count == 1 { "" } else { "s" };
            return Err(Error::value(format!(
                "{}: bad signature: the function has {count} parameter{plural}, but is declared as \
                 ({signature})",
                Lossy(name)
            )));
        }
        Ok(Some(declared))
    }

    fn contains(&self, name: &[u8]) -> bool {
        self.function_symbol(name).is_some()
    }

    fn names(&self) -> Result<Array> {
        match self {
            Self::Shared(library) => {
                let exports = library.file().into_iter().flat_map(LoadedFile::exports);
                listing::functions_among(exports.map(|export| export.name), b"")
            }
            Self::System(prefix) => {
                listing::functions_among(symbols::SYSTEM.all().map(|(name, _)| name), prefix)
            }
        }
    }

    fn doc(&self, module: &ModuleObj, name: &[u8]) -> Result<Any> {
        self.text_about(module, DOC, name)
    }

    fn metadata(&self, module: &ModuleObj, name: &[u8]) -> Result<Any> {
        self.text_about(module, METADATA, name)
    }
}

impl SymbolSource {
    /// The symbol `kind + name`. A system library's prefix goes between the two.
    fn find(&self, kind: &[u8], name: &[u8]) -> Option<*mut c_void> {
        let bare = [kind, name].concat();
        match self {
            Self::Shared(library) => library.symbol(&bare),
            Self::System(prefix) => {
                let prefixed = [kind, prefix, name].concat();
                symbols::SYSTEM.get(&prefixed).or_else(|| symbols::SYSTEM.get(&bare))
            }
        }
    }

    fn function_symbol(&self, name: &[u8]) -> Option<*mut c_void> {
        // These two are data, and calling them would crash.
        if matches!(name, b"_library_ctx" | b"_library_bin") {
            return None;
        }
        self.find(FUNCTION, name)
    }

    /// A function's `DOC`, `METADATA` or `SIGNATURE` as a string, or None if it has none.
    fn text_about(&self, module: &ModuleObj, kind: &[u8], name: &[u8]) -> Result<Any> {
        let Some(symbol) = self.find(b"", &[kind, name].concat()) else { return Ok(Any::NONE) };
        // SAFETY: by the ABI, a symbol of each of those three kinds is a packed function.
        let getter = unsafe { function_at(symbol, name, Contract::default(), module) };
        let text = getter.call_unwatched(&[])?;
        Any::str(text.cast::<Str>()?.0)
    }

    /// TVM's LLVM back end exports its own half-float conversions from every library, where a C
    /// compiler would import them or hide them.
    fn is_from_tvm(&self) -> bool {
        let Self::Shared(library) = self else { return false };
        let conversion = library.symbol(b"__truncsfhf2");
        conversion.zip(library.file()).is_some_and(|(symbol, file)| file.contains(symbol.addr()))
    }

    fn new_module(&self) -> Result<Module> {
        Module::with_functions(c"library", self.clone())
    }

    /// A module for a library whose code finds its module through the variable at address `slot`.
    /// That code can run at any later time, and keeps the functions that it has looked up, so such
    /// modules are never freed. One that nobody holds any more is used again.
    fn module_for_slot(&self, slot: usize) -> Result<Module> {
        static MODULES: Mutex<Vec<(usize, Permanent)>> = Mutex::new(Vec::new());
        static OLD_LOOKUPS: Mutex<Vec<KeepAlive>> = Mutex::new(Vec::new());

        let find_idle = || {
            let modules = MODULES.lock();
            let mut own = modules.iter().filter(|(owner, _)| *owner == slot);
            let (_, idle) = own.find(|(_, kept)| kept.module.is_unique())?;
            Some(idle.module.clone())
        };
        if matches!(self, Self::Shared(_))
            && let Some(module) = find_idle()
        {
            module.clear_imports()?;
            if let Some(lookups) = module.take_lookups()? {
                OLD_LOOKUPS.lock().push(lookups.into());
            }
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
            let address = self.find(b"", name)?;
            // SAFETY: by the ABI, `__tvm_ffi__library_ctx` and each context symbol are pointer
            // variables, and only those names are passed here.
            Some(unsafe { AtomicPtr::from_ptr(address.cast::<*mut c_void>()) })
        };
        let entries = self.blob().map(blob::parse).transpose()?;
        let context = variable(b"__tvm_ffi__library_ctx");
        let module = match context {
            Some(slot) => self.module_for_slot(slot.as_ptr().addr())?,
            None => self.new_module()?,
        };
        symbols::fill_context(variable);
        let root = match entries {
            Some(entries) => link(&entries, &module)?,
            None => module.clone(),
        };
        if let Some(slot) = context {
            slot.store(module.context(), Ordering::Release);
        }
        Ok(root)
    }

    /// The modules that a compiler embedded, still packed.
    fn blob(&self) -> Option<&'static [u8]> {
        let start = self.find(b"", b"__tvm_ffi__library_bin")?;

        // SAFETY: the symbol lasts for ever. It has the size that its file's symbol table gives,
        // or else its first word and as many bytes as that states.
        unsafe {
            let file = LoadedFile::containing(start.addr());
            let exports = file.into_iter().flat_map(LoadedFile::exports);
            let mut ranges = exports.map(|export| export.addresses);
            let listed = ranges.find(|range| range.start == start.addr() && !range.is_empty());
            let size = match listed {
                Some(range) => range.len(),
                None => start.cast::<usize>().read_unaligned().saturating_add(8),
            };
            Some(std::slice::from_raw_parts(start.cast(), size.min(isize::MAX as usize)))
        }
    }
}

/// How many parameters a typed export has, by its metadata. The schema is JSON within JSON.
fn parameter_count(metadata: &[u8]) -> Option<usize> {
    let metadata: serde_json::Value = serde_json::from_slice(metadata).ok()?;
    let schema: serde_json::Value = serde_json::from_str(metadata["type_schema"].as_str()?).ok()?;
    schema["named_args"]["params"].as_array().map(Vec::len)
}

/// # Safety
/// `symbol` is a packed function that stays mapped.
unsafe fn function_at(
    symbol: *mut c_void,
    name: &[u8],
    contract: Contract,
    module: &ModuleObj,
) -> Function {
    // SAFETY: `symbol` is a packed function that stays mapped, as this function requires.
    unsafe {
        let call = std::mem::transmute::<*mut c_void, SafeCall>(symbol);
        Function::from_symbol(call, name, contract, module.as_object())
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

fn open_shared(path: &[u8], binding: Binding) -> Result<SymbolSource> {
    let path = os::path(bounded(path, "a library's path")?);
    // SAFETY: the caller asked for this file's code to be run.
    let dlopen = |path: &Path| unsafe { os::Library::open(path, binding) };
    shared::open(path, binding, dlopen).map(SymbolSource::Shared)
}

/// Loads a file through the global function that is registered for its extension. With `Now`, a
/// shared library, or a file that no such function claims, is opened directly.
pub(crate) fn load_file(path: &[u8], binding: Binding) -> Result<Module> {
    let path = bounded(path, "a module's path")?;
    let last_dot = path.iter().rposition(|&byte| byte == b'.');
    let extension = match last_dot.map(|dot| &path[dot + 1..]) {
        Some(b"dll" | b"dylib" | b"dso") => Some(&b"so"[..]),
        other => other,
    };
    let name = [b"ffi.Module.load_from_file.", extension.unwrap_or_default()].concat();
    let loader = registry::get(&name);
    if binding == Binding::Now && (loader.is_none() || extension == Some(b"so")) {
        return load_shared(path, binding);
    }
    let shown = Lossy(path);
    let Some(extension) = extension else {
        return Err(Error::runtime(format!("Failed to get file format from {shown}")));
    };
    let Some(loader) = loader else {
        let extension = Lossy(extension);
        let name = Lossy(&name);
        return Err(Error::runtime(format!(
            "Loader for `.{extension}` files is not registered: {shown} needs the global {name}"
        )));
    };
    loader.call_with([&*Any::str(path)?, &*Any::str(extension)?])?.cast::<Module>()
}

/// The system library's module for this prefix, which is made once.
pub(crate) fn system_library(prefix: &[u8]) -> Result<Module> {
    static MODULES: NameTable<OnceCell<Permanent>> = NameTable::new();
    let slot = MODULES.try_get_or_insert(bounded(prefix, "a prefix")?, OnceCell::new)?;
    if let Some(known) = slot.get() {
        return Ok(known.module.clone());
    }
    // Loading runs callers' loaders, so it is done outside the cell; the first to finish wins.
    let module = SymbolSource::System(prefix.into()).load(blob::load)?;
    Ok(slot.get_or_init(|| module.clone().into()).module.clone())
}
