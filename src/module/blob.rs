//! Reads the tree of modules that a compiler embedded in a library.
#![forbid(unsafe_code)]

use super::Module;
use crate::error::{Error, Lossy, Result, require_memory, try_collect, try_concat};
use crate::function::registry;
use crate::sync::OnceCell;
use crate::value::Any;
use foldhash::HashMap;
use std::collections::hash_map;

/// The kind that stands for the library itself, and has no payload.
const THIS_LIBRARY: &[u8] = b"_lib";

/// One module. The first is the root.
pub(crate) struct PackedModule<'a> {
    pub(crate) kind: &'a [u8],
    pub(crate) payload: &'a [u8],
    pub(crate) imports: Vec<usize>,
}

fn damaged(why: &str) -> Error {
    Error::value(format!("the library's `__tvm_ffi__library_bin` is damaged: {why}"))
}

/// Takes a little-endian count, and then that many items of `width` bytes.
fn take<'a>(input: &mut &'a [u8], width: usize) -> Result<&'a [u8]> {
    let parts = input.split_first_chunk().and_then(|(count, rest)| {
        rest.split_at_checked(usize::from_le_bytes(*count).checked_mul(width)?)
    });
    let taken;
    (taken, *input) = parts.ok_or_else(|| damaged("a length runs past its end"))?;
    Ok(taken)
}

fn take_numbers(input: &mut &[u8]) -> Result<Vec<usize>> {
    try_collect(take(input, 8)?.as_chunks().0.iter().map(|word| Ok(usize::from_le_bytes(*word))))
}

/// Checks the whole blob, which starts with its own length, before anything is loaded from it.
pub(crate) fn parse(mut blob: &[u8]) -> Result<Vec<PackedModule<'_>>> {
    let input = &mut take(&mut blob, 1)?;
    let offsets = take_numbers(input)?;
    let children = take_numbers(input)?;
    let count = offsets.len().saturating_sub(1);
    if count == 0 {
        return Err(damaged("it holds no module"));
    }
    let entries = offsets.windows(2).map(|range| {
        let imports = children.get(range[0]..range[1]);
        let imports = imports.filter(|imports| imports.iter().all(|&import| import < count));
        let imports = imports.ok_or_else(|| damaged("it imports a module that is not there"))?;
        let kind = take(input, 1)?;
        let payload = if kind == THIS_LIBRARY { &[] } else { take(input, 1)? };
        Ok(PackedModule { kind, payload, imports: try_collect(imports.iter().copied().map(Ok))? })
    });
    let entries = try_collect(entries)?;
    if entries.iter().filter(|entry| entry.kind == THIS_LIBRARY).count() > 1 {
        return Err(damaged("it holds the library itself twice"));
    }
    require_memory(4 * size_of::<usize>() * count, "a library's modules")?;
    if has_cycle(&entries) {
        return Err(damaged("its imports form a cycle"));
    }
    Ok(entries)
}

/// Kahn's algorithm: removes modules that no remaining one imports, until only cycles are left.
fn has_cycle(entries: &[PackedModule<'_>]) -> bool {
    let mut importers = vec![0usize; entries.len()];
    entries.iter().flat_map(|entry| &entry.imports).for_each(|&import| importers[import] += 1);
    let mut free: Vec<_> = (0..entries.len()).filter(|&at| importers[at] == 0).collect();
    while let Some(at) = free.pop() {
        for &import in &entries[at].imports {
            importers[import] -= 1;
            free.extend((importers[import] == 0).then_some(import));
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

/// Through its kind's global function, or else the default.
fn load_embedded(PackedModule { kind, payload, .. }: &PackedModule<'static>) -> Result<Module> {
    let name = try_concat(&[b"ffi.Module.load_from_bytes.", kind])?;
    if let Some(loader) = registry::get(&name) {
        return loader.call_with([&*Any::bytes(payload)?])?.cast::<Module>();
    }
    DEFAULT_LOADER.get().map_or(Ok(None), |load| load(kind, payload))?.ok_or_else(|| {
        let kind = Lossy(kind);
        let name = Lossy(&name);
        Error::runtime(format!(
            "the library embeds a `{kind}` module, but its loader {name} is not registered"
        ))
    })
}

/// Loads each module, links them, and gives the root.
pub(super) fn load(entries: &[PackedModule<'static>], library: &Module) -> Result<Module> {
    let modules = entries.iter().map(|entry| match entry.kind {
        THIS_LIBRARY => Ok(library.clone()),
        _ => load_embedded(entry),
    });
    let mut modules = try_collect(modules)?;
    for (entry, module) in entries.iter().zip(&modules) {
        entry.imports.iter().try_for_each(|&import| module.add_import(&modules[import]))?;
    }
    Ok(modules.swap_remove(0))
}

/// Loads only what the library's own code can reach: its imports, and theirs. Gives the library.
pub(super) fn load_imports(entries: &[PackedModule<'static>], library: &Module) -> Result<Module> {
    let start = entries.iter().position(|entry| entry.kind == THIS_LIBRARY);
    let mut loaded: HashMap<_, _> = start.map(|at| (at, library.clone())).into_iter().collect();
    let mut unlinked = Vec::from_iter(start);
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
