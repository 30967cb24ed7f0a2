//! Tells which file a function's code came from, and whether a file is still the same.

use crate::function::Named;
use crate::os::{self, FileId, LoadedFile, MappedFile};
use crate::sync::{Mutex, NameTable};
use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// The name by which the function's library was loaded. `None` for the program, and for code that
/// was made in memory.
pub(super) fn loaded_name(function: &Named) -> Option<PathBuf> {
    // SAFETY: a function's code stays loaded for as long as the function can be called.
    let file = unsafe { LoadedFile::containing(function.code) }?;
    Some(file.path()?.components().collect())
}

/// The mapping that holds the function's code. `None` for code that was made in memory.
pub(super) fn mapping_of(function: &Named) -> Option<&'static MappedFile> {
    static KNOWN: NameTable<Option<MappedFile>> = NameTable::new();
    let key = function.code.to_ne_bytes();
    let known = KNOWN.get(&key).unwrap_or_else(|| {
        let found = search(function);
        KNOWN.get_or_insert(&key, || found)
    });
    known.as_ref()
}

/// Reading the process's mappings takes time in proportion to its libraries, so the last list that
/// was read is used again if it agrees with the loader.
fn search(function: &Named) -> Option<MappedFile> {
    static LAST_READ: Mutex<Vec<MappedFile>> = Mutex::new(Vec::new());
    let code = function.code;
    let find = || {
        let list = LAST_READ.lock();
        let at = list.partition_point(|it| it.addresses.end <= code);
        list.get(at).filter(|it| it.addresses.contains(&code)).cloned()
    };
    if let Some(known) = find()
        && loaded_name(function).is_some_and(|name| known.is_at(&name))
    {
        return Some(known);
    }
    let list = MappedFile::all().ok()?.collect();
    *LAST_READ.lock() = list;
    find()
}

/// The CRC-32 of the file that is mapped, unless it has been deleted or replaced since.
pub(super) fn mapped_checksum(file: &MappedFile) -> Option<u32> {
    if file.is_at(&file.path) { checksum(&file.path).ok() } else { None }
}

/// A library's CRC-32. It is read once for as long as it does not change.
pub(super) fn checksum(path: &Path) -> io::Result<u32> {
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    struct FileVersion {
        id: FileId,
        length: u64,
        change_time: i128,
    }
    static KNOWN: Mutex<BTreeMap<FileVersion, u32>> = Mutex::new(BTreeMap::new());
    let file = os::open_regular(path)?;
    let metadata = file.metadata()?;
    let version = FileVersion {
        id: FileId::of(&metadata),
        length: metadata.len(),
        change_time: os::change_time(&metadata),
    };
    if let Some(&known) = KNOWN.lock().get(&version) {
        return Ok(known);
    }
    let sum = crc32(file)?;
    KNOWN.lock().insert(version, sum);
    Ok(sum)
}

pub(super) fn crc32(mut input: impl Read) -> io::Result<u32> {
    let mut sum = crc32fast::Hasher::new();
    let mut buffer = vec![0; 1 << 13];
    loop {
        match input.read(&mut buffer) {
            Ok(0) => return Ok(sum.finalize()),
            Ok(size) => sum.update(&buffer[..size]),
            Err(why) if why.kind() == io::ErrorKind::Interrupted => {}
            Err(why) => return Err(why),
        }
    }
}
