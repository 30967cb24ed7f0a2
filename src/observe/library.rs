//! Tells which file a function's code came from, and whether a file is still the same.

use crate::os::{self, FileId, LoadedFile, MappedFile};
use crate::sync::{Mutex, NameTable};
use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// The name by which the library with the running function at `code` was loaded. `None` for the
/// program, and for code that was made in memory.
pub(super) fn loaded_name(code: usize) -> Option<PathBuf> {
    // SAFETY: a library stays loaded while one of its functions is being called.
    let file = unsafe { LoadedFile::containing(code) }?;
    Some(file.path()?.components().collect())
}

/// `None` for code that was made in memory.
pub(super) fn containing(code: usize) -> Option<&'static MappedFile> {
    static KNOWN: NameTable<Option<MappedFile>> = NameTable::new();
    let key = code.to_ne_bytes();
    let known = KNOWN.get(&key).unwrap_or_else(|| {
        let found = search(code);
        KNOWN.get_or_insert(&key, || found)
    });
    known.as_ref()
}

/// Reading the list takes time in proportion to the libraries, so the last one read is used again
/// if it agrees with the loader.
fn search(code: usize) -> Option<MappedFile> {
    static LAST_READ: Mutex<Vec<MappedFile>> = Mutex::new(Vec::new());
    let find = || {
        let list = LAST_READ.lock();
        let at = list.partition_point(|it| it.addresses.end <= code);
        list.get(at).filter(|it| it.addresses.contains(&code)).cloned()
    };
    if let Some(known) = find()
        && loaded_name(code).is_some_and(|name| known.is_at(&name))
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
    /// By the file, its length and the time of its last change.
    static KNOWN: Mutex<BTreeMap<(FileId, u64, i128), u32>> = Mutex::new(BTreeMap::new());
    let file = os::open_regular(path)?;
    let metadata = file.metadata()?;
    let version = (FileId::of(&metadata), metadata.len(), os::change_time(&metadata));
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
