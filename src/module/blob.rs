//! Reads the tree of modules that a compiler embedded in a library.
#![forbid(unsafe_code)]

use super::{Module, Reader};
use crate::error::{
    Error, Lossy, Result, TryPush, check_memory, require_memory, try_collect, try_concat,
};
use crate::function::registry;
use crate::sync::OnceCell;
use crate::value::Any;
use foldhash::HashMap;
use std::collections::hash_map;

/// The kind that stands for the library itself, and has no payload.
const THIS_LIBRARY: &[u8] = b"_lib";

/// One module of a blob, whose first is the root.
pub(crate) struct PackedModule<'a> {
    pub(crate) kind: &'a [u8],
    pub(crate) payload: &'a [u8],
    /// Positions in the blob's list of modules.
    pub(crate) imports: Vec<usize>,
}

/// Checks the whole blob, which starts with its own length, before anything is loaded from it.
pub(crate) fn parse(blob: &[u8]) -> Result<Vec<PackedModule<'_>>> {
    const SUBJECT: &str = "the library's `__tvm_ffi__library_bin`";
    let body = Reader::new(blob, SUBJECT).bytes()?;
    let mut input = Reader::new(body, SUBJECT);
    // The import graph, as compressed sparse rows: each module's range in one list of imports.
    let offsets = input.list(Reader::number)?;
    let all_imports = input.list(Reader::number)?;
    let count = offsets.len().saturating_sub(1);
    if count == 0 {
        return Err(input.damaged("it holds no module"));
    }
    let mut modules = Vec::new();
    for range in offsets.windows(2) {
        let imports = match all_imports.get(range[0]..range[1]) {
            Some(imports) if imports.iter().all(|&import| import < count) => imports,
            _ => return Err(input.damaged("it imports a module that is not there")),
        };
        let imports = try_collect(imports.iter().copied().map(Ok))?;
        let kind = input.bytes()?;
        let payload = if kind == THIS_LIBRARY { &[] } else { input.bytes()? };
        modules.try_push(PackedModule { kind, payload, imports })?;
        check_memory()?;
    }
    if modules.iter().filter(|module| module.kind == THIS_LIBRARY).count() > 1 {
        return Err(input.damaged("it holds the library itself twice"));
    }
    require_memory(4 * size_of::<usize>() * count, "a library's modules")?;
    if has_cycle(&modules) {
        return Err(input.damaged("its imports form a cycle"));
    }
    Ok(modules)
}

/// Kahn's algorithm: removes modules that no remaining one imports, until only cycles are left.
fn has_cycle(modules: &[PackedModule<'_>]) -> bool {
    let mut importers = vec![0usize; modules.len()];
    for &import in modules.iter().flat_map(|module| &module.imports) {
        importers[import] += 1;
    }
    let mut removable: Vec<_> = (0..modules.len()).filter(|&at| importers[at] == 0).collect();
    while let Some(at) = removable.pop() {
        for &import in &modules[at].imports {
            importers[import] -= 1;
            if importers[import] == 0 {
                removable.push(import);
            }
        }
    }
    importers.iter().any(|&count| count > 0)
}

/// Loads a module of a kind for which no global is registered, or gives `None`.
type DefaultLoader = fn(kind: &[u8], payload: &'static [u8]) -> Result<Option<Module>>;

static DEFAULT_LOADER: OnceCell<DefaultLoader> = OnceCell::new();

pub(crate) fn set_default_loader(loader: DefaultLoader) {
    DEFAULT_LOADER.get_or_init(|| loader);
}

/// Loads a module through its kind's global function, or else through the default loader.
fn load_embedded(packed: &PackedModule<'static>) -> Result<Module> {
    let name = try_concat(&[b"ffi.Module.load_from_bytes.", packed.kind])?;
    if let Some(loader) = registry::get(&name) {
        let payload = Any::bytes(packed.payload)?;
        return loader.call_with([&payload])?.cast::<Module>();
    }
    if let Some(loader) = DEFAULT_LOADER.get()
        && let Some(module) = loader(packed.kind, packed.payload)?
    {
        return Ok(module);
    }
    Err(Error::runtime(format!(
        "the library embeds a `{}` module, but its loader {} is not registered",
        Lossy(packed.kind),
        Lossy(&name)
    )))
}

/// Loads each module, links them, and gives the root.
pub(super) fn load(entries: &[PackedModule<'static>], library: &Module) -> Result<Module> {
    let modules = entries.iter().map(|entry| match entry.kind {
        THIS_LIBRARY => Ok(library.clone()),
        _ => load_embedded(entry),
    });
    let mut modules = try_collect(modules)?;
    for (entry, module) in entries.iter().zip(&modules) {
        for &import in &entry.imports {
            module.add_import(&modules[import])?;
        }
    }
    Ok(modules.swap_remove(0))
}

/// Loads only what the library's own code can reach: its imports, and theirs. Gives the library.
pub(super) fn load_imports(entries: &[PackedModule<'static>], library: &Module) -> Result<Module> {
    let Some(start) = entries.iter().position(|entry| entry.kind == THIS_LIBRARY) else {
        return Ok(library.clone());
    };
    let mut loaded = HashMap::default();
    loaded.insert(start, library.clone());
    let mut unlinked = vec![start];
    while let Some(at) = unlinked.pop() {
        for &import in &entries[at].imports {
            if let hash_map::Entry::Vacant(slot) = loaded.entry(import) {
                slot.insert(load_embedded(&entries[import])?);
                unlinked.push(import);
            }
            loaded[&at].add_import(&loaded[&import])?;
        }
    }
    Ok(library.clone())
}
