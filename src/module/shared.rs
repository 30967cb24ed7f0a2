//! Loads the code that is in a file now. Libraries stay mapped, since their deleters and functions
//! outlive modules.
#![forbid(unsafe_code)]

use super::symbols::Symbol;
use super::{companion, elf, symbols};
use crate::error::{Error, Lossy, Result};
use crate::os::{self, Binding, FileId, Library, LoadedFile};
use crate::sync::{Mutex, OnceCell};
use object::ReadCache;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::hash::Hasher;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

/// How much of a file is hashed to tell a change of contents from a change of times. The start
/// holds the headers, the symbols and the build id.
const HASHED_BYTES: u64 = 16 << 20;

/// The reason why a file was refused.
type Refusal = Box<dyn std::error::Error>;

/// A library, and the state of its file when it was loaded.
#[derive(Clone, Copy)]
struct LoadedLibrary {
    library: Library,
    size: u64,
    /// When the inode last changed. Unlike the modification time, nobody can set it.
    changed: i128,
    contents_hash: u64,
    relocation_checksum: usize,
    /// Every import is known to be resolvable.
    is_bound: bool,
}

/// By device and inode. A mapped file's inode cannot be reused.
static LOADED: Mutex<BTreeMap<FileId, LoadedLibrary>> = Mutex::new(BTreeMap::new());

/// Opens a library. The caller supplies `dlopen`, since that step is unsafe: it runs the file's
/// code.
pub(super) fn open(
    path: &Path,
    binding: Binding,
    dlopen: impl Fn(&Path) -> Result<Library, libloading::Error>,
) -> Result<Library> {
    make_tenon_global();
    let dlopen = |path: &Path| Ok(dlopen(path)?);
    let open = || {
        if let Some(found) = locate(path, binding) {
            return open_file(&absolute_if_safe(found), binding, dlopen);
        }
        let library = dlopen(path)?;
        // The loader answers a name that it has seen with the old library, so check its file too.
        match absolute_path(library) {
            Some(found) if binding == Binding::Now => open_file(found, binding, dlopen),
            _ => Ok(library),
        }
    };
    open().map_err(|why| {
        Error::runtime(format!("Failed to load dynamic shared library {}: {why}", path.display()))
    })
}

/// Many kernels import `TVMFFI*` without linking a library for them, and a host may have opened
/// this one privately.
fn make_tenon_global() {
    static DONE: OnceCell<()> = OnceCell::new();
    DONE.get_or_init(|| {
        if let Some(path) = LoadedFile::tenon().and_then(|tenon| tenon.path()) {
            Library::make_global(path);
        }
    });
}

/// Where the loader found a library, unless that depends on the current folder.
fn absolute_path(library: Library) -> Option<&'static Path> {
    library.file()?.path().filter(|path| path.is_absolute())
}

/// Opens the code that is in the file now, even if an earlier file of that name is loaded.
fn open_file(
    path: &Path,
    binding: Binding,
    dlopen: impl Fn(&Path) -> Result<Library, Refusal>,
) -> Result<Library, Refusal> {
    let file = os::open_regular(path)?;
    let metadata = file.metadata()?;
    let contents = ReadCache::new(&file);
    check_loadable(&contents, metadata.len())?;
    let supplied = elf::undefined_among(&contents, symbols::importable()).unwrap_or_default();
    let dlopen = |path: &Path| open_with_imports(path, &contents, &supplied, &dlopen);
    let identity = FileId::of(&metadata);
    let known = LOADED.lock().get(&identity).copied();
    let mut loaded = match known {
        Some(known) => known.check_unchanged(&file, &metadata)?,
        None => {
            let is_new = Library::already_loaded(path).is_none();
            let library = if is_new { dlopen(path) } else { dlopen(&uncached_path(path)) }?;
            if !is_loaded_from(library, &file, path) {
                // The file was replaced meanwhile, and the loader took its successor.
                return Ok(library);
            }
            LoadedLibrary::new(library, &file, &metadata, is_new && binding == Binding::Now)?
        }
    };
    // The loader does not bind again a library that someone has opened lazily.
    let mut missing = None;
    if binding == Binding::Now && !loaded.is_bound {
        missing = missing_import(loaded.library, &contents, &supplied);
        loaded.is_bound = missing.is_none();
    }
    LOADED.lock().insert(identity, loaded);
    match missing {
        Some(name) => Err(format!("undefined symbol: {}", Lossy(name)).into()),
        None => Ok(loaded.library),
    }
}

/// Opens a library, with a companion if nothing else defines the `supplied` functions for it.
fn open_with_imports(
    path: &Path,
    contents: &ReadCache<&File>,
    supplied: &[Symbol],
    dlopen: impl Fn(&Path) -> Result<Library, Refusal>,
) -> Result<Library, Refusal> {
    // First with no companion, so that a runtime which the library needs comes before Tenon.
    let alone = dlopen(path);
    let is_bound = |(name, _): &Symbol| {
        alone.as_ref().is_ok_and(|library| library.can_bind(name.as_bytes(), None))
    };
    if supplied.iter().all(is_bound) {
        return alone;
    }
    let (_file, companion) = companion::create(contents, path, supplied)?;
    dlopen(&uncached_path(&companion))?;
    dlopen(path)
}

/// The name of a symbol that the library uses, and that neither the process nor Tenon defines.
fn missing_import<'a>(
    library: Library,
    contents: &'a ReadCache<&File>,
    supplied: &[Symbol],
) -> Option<&'a [u8]> {
    for import in elf::imports(contents).ok()? {
        let is_supplied = supplied.iter().any(|(name, _)| name.as_bytes() == import.name);
        if !is_supplied && !library.can_bind(import.name, import.version) {
            return Some(import.name);
        }
    }
    None
}

/// Refuses a file that the loader would crash on, or would report as missing.
fn check_loadable(contents: &ReadCache<&File>, size: u64) -> Result<(), Refusal> {
    if let Some(machine) = elf::foreign_machine(contents) {
        let ours = std::env::consts::ARCH;
        return Err(format!("it is built for another processor, {machine}, not {ours}").into());
    }
    if let Some(needed) = elf::needed_length(contents)
        && needed > size
    {
        return Err(format!("it is truncated, at {size} of {needed} bytes").into());
    }
    Ok(())
}

impl LoadedLibrary {
    fn new(
        library: Library,
        file: &File,
        metadata: &Metadata,
        is_bound: bool,
    ) -> std::io::Result<Self> {
        Ok(Self {
            library,
            size: metadata.len(),
            changed: os::change_time(metadata),
            contents_hash: hash_start(file, metadata.len())?,
            relocation_checksum: relocation_checksum(library),
            is_bound,
        })
    }

    /// Refuses a file that was written to: its mapped pages have changed under the running code.
    fn check_unchanged(self, file: &File, metadata: &Metadata) -> Result<Self, Refusal> {
        let changed = os::change_time(metadata);
        let is_intact = metadata.len() == self.size
            && (changed == self.changed || hash_start(file, self.size)? == self.contents_hash)
            && relocation_checksum(self.library) == self.relocation_checksum;
        if !is_intact {
            return Err(
                "it was overwritten in place while loaded; write a new file and rename it".into()
            );
        }
        Ok(Self { changed, ..self })
    }
}

/// A checksum of the dynamic section in memory. Truncating the file discards the pages that the
/// loader relocated, which changes this even if the same bytes are then written back.
fn relocation_checksum(library: Library) -> usize {
    let add = |sum: usize, [_, value]: [usize; 2]| sum.wrapping_add(value);
    library.file().map_or(0, |file| file.dynamic_entries().fold(0, add))
}

fn hash_start(mut file: &File, size: u64) -> std::io::Result<u64> {
    let mut hasher = foldhash::fast::FoldHasher::with_seed(0, foldhash::SharedSeed::global_fixed());
    let mut buffer = vec![0; 16 << 10];
    file.rewind()?;
    for start in (0..size.min(HASHED_BYTES)).step_by(buffer.len()) {
        let length = buffer.len().min((size - start) as usize);
        file.read_exact(&mut buffer[..length])?;
        hasher.write(&buffer[..length]);
    }
    Ok(hasher.finish())
}

/// Whether `library` is the open `file`, which `path` named before it was loaded.
fn is_loaded_from(library: Library, file: &File, path: &Path) -> bool {
    // Given a new name for an open file, the loader compares inodes with what it has loaded.
    let by_descriptor = os::descriptor_path(file);
    if let Some(same) = Library::already_loaded(&uncached_path(&by_descriptor)) {
        return same == library;
    }
    let identity = |metadata: Metadata| FileId::of(&metadata);
    let has_proc = by_descriptor.exists();
    !has_proc && path.metadata().ok().map(identity) == file.metadata().ok().map(identity)
}

/// The file that a name means, unless only the loader's own search can tell. Tenon's loader also
/// looks for a bare name in the current folder, where upstream's does not.
fn locate(path: &Path, binding: Binding) -> Option<PathBuf> {
    let name = path.as_os_str().as_encoded_bytes();
    if name.is_empty() || name.contains(&b'/') {
        // The loader expands `$ORIGIN` and its like.
        let needs_expanding = name.contains(&b'$') && !path.exists();
        return if needs_expanding { None } else { Some(path.into()) };
    }
    let here = Path::new(".").join(path);
    if binding == Binding::Now && here.is_file() {
        return Some(here);
    }
    // Like the loader, this passes over another processor's file of the same name.
    let is_native = |path: &Path| {
        File::open(path).is_ok_and(|file| elf::foreign_machine(&ReadCache::new(file)).is_none())
    };
    let search_path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let folders =
        std::env::split_paths(&search_path).filter(|folder| !folder.as_os_str().is_empty());
    folders.map(|folder| folder.join(path)).find(|file| file.is_file() && is_native(file))
}

/// The absolute path, which the loader cannot confuse with the same name in another folder. Not
/// if that adds a `$`, which the loader might expand.
fn absolute_if_safe(path: PathBuf) -> PathBuf {
    match std::path::absolute(&path) {
        Ok(absolute) if !absolute.as_os_str().as_encoded_bytes().contains(&b'$') => absolute,
        _ => path,
    }
}

/// Adds `./` segments to make a name that is new, since dlopen caches libraries by name and the
/// file may have been rebuilt.
fn uncached_path(path: &Path) -> PathBuf {
    // Relaxed: the numbers need only be distinct.
    static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);
    let number = NEXT_NUMBER.fetch_add(1, Ordering::Relaxed);
    let mut unique = OsString::from(path.parent().unwrap_or(Path::new("/")));
    unique.push("/.//");
    // The number in binary, with `./` for a one and `/` for a zero.
    for bit in 0..=number.ilog2() {
        unique.push(if number >> bit & 1 == 1 { "./" } else { "/" });
    }
    unique.push(path.file_name().unwrap_or_default());
    unique.into()
}
