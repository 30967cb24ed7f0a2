//! Opens each loaded file's symbols and debug information once, for all threads.
#![forbid(unsafe_code)]

use crate::os::{self, FileIdentity, LoadedFile, MappedFile};
use crate::sync::{PerProcess, lock};
use addr2line::Loader;
use object::elf::{FileHeader64, SHT_DYNSYM, SHT_SYMTAB};
use object::read::elf::{CompressionHeader, FileHeader, SectionHeader};
use object::{NativeEndian, ReadCache};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

/// How many files stay open.
const MAX_OPEN_FILES: usize = 8;

struct DebugFile {
    identity: FileIdentity,
    loader: Loader,
    working_memory: usize,
}

/// Runs `read` on the information, unless the file is gone or there may be too little memory to
/// parse it. Other threads wait meanwhile, since a parse can take a hundred megabytes.
pub(super) fn with_debug_info(binary: LoadedFile<'_>, read: impl FnOnce(&Loader)) {
    /// The least recently used comes first.
    static OPEN: PerProcess<Mutex<Vec<DebugFile>>> = PerProcess::new();

    let identity = binary.identity();
    let mut files = lock(OPEN.get());
    let file = match files.iter().position(|file| file.identity == identity) {
        Some(at) => Some(files.remove(at)),
        None => open(binary),
    };
    let Some(file) = file else { return };
    // Asked each time, since a compilation unit is parsed when it is first needed.
    if os::can_map(file.working_memory) {
        read(&file.loader);
    }
    if files.len() == MAX_OPEN_FILES {
        files.remove(0);
    }
    files.push(file);
}

fn open(binary: LoadedFile<'_>) -> Option<DebugFile> {
    let path = current_path(binary)?;
    let size = path.metadata().ok()?.len() as usize;
    let working_memory = working_memory(&path)?;
    if !os::can_map(size.saturating_add(working_memory)) {
        return None;
    }
    let loader = Loader::new(&path).ok()?;
    // The file may have been replaced meanwhile.
    if current_path(binary)? != path {
        return None;
    }
    Some(DebugFile { identity: binary.identity(), loader, working_memory })
}

/// A path to the very file that is mapped, which may have been renamed, replaced or removed.
fn current_path(binary: LoadedFile<'_>) -> Option<PathBuf> {
    let Ok(mut files) = MappedFile::all() else { return binary.path().map(Path::to_owned) };
    let Some(name) = binary.path() else { return Some(os::program_path()) };
    let mapped = files.find(|file| file.addresses.contains(&binary.start()))?;
    // A file in memory counts as deleted, yet the name that it was loaded by still reaches it.
    if mapped.is_at(name) {
        return Some(name.to_owned());
    }
    (!mapped.is_deleted).then_some(mapped.path)
}

/// A generous estimate of what parsing can allocate, which aborts if it runs out. Each factor is
/// the size of a parsed record over its smallest usual size in the file, with room for growth.
fn working_memory(path: &Path) -> Option<usize> {
    const LEAST: u64 = 2 << 20;
    let file = &ReadCache::new(File::open(path).ok()?);
    let endian = NativeEndian;
    let sections = FileHeader64::parse(file).ok()?.sections(endian, file).ok()?;
    let mut total = LEAST;
    for section in sections.iter() {
        let name = sections.section_name(endian, section).unwrap_or_default();
        let compressed = section.compression(endian, file).ok().flatten();
        let size = compressed.map_or(section.sh_size(endian), |(head, ..)| head.ch_size(endian));
        let factor = match name {
            b".debug_line" | b".debug_abbrev" => 32,
            b".debug_info" | b".debug_ranges" | b".debug_rnglists" | b".debug_aranges" => 8,
            _ if matches!(section.sh_type(endian), SHT_SYMTAB | SHT_DYNSYM) => 4,
            _ => 0,
        };
        // A compressed section is also held once in full.
        let factor = factor + u64::from(compressed.is_some());
        total = total.saturating_add(size.saturating_mul(factor));
    }
    Some(total as usize)
}
