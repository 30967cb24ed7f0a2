//! Tells which file a function's code came from, and whether a file is still the same.

use crate::os::LoadedFile;
use crate::sync::{Mutex, NameTable};
use bstr::ByteSlice;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The name by which the library with the running function at `code` was loaded. `None` for the
/// program, and for code that was made in memory.
pub(super) fn loaded_name(code: usize) -> Option<PathBuf> {
    // SAFETY: a library stays loaded while one of its functions is being called.
    let file = unsafe { LoadedFile::containing(code) }?;
    Some(file.path()?.components().collect())
}

/// A line of the kernel's list, which has absolute paths and says which file is really mapped.
#[derive(Clone)]
pub(super) struct Mapping {
    addresses: Range<usize>,
    inode: u64,
    pub(super) path: PathBuf,
}

/// `None` for code that was made in memory.
pub(super) fn containing(code: usize) -> Option<&'static Mapping> {
    static KNOWN: NameTable<Option<Mapping>> = NameTable::new();
    let key = code.to_ne_bytes();
    let known = KNOWN.get(&key).unwrap_or_else(|| {
        let found = search(code);
        KNOWN.get_or_insert(&key, || found)
    });
    known.as_ref()
}

/// Reading the list takes time in proportion to the libraries, so the last one read is used again
/// if it agrees with the loader.
fn search(code: usize) -> Option<Mapping> {
    static LAST_READ: Mutex<Vec<Mapping>> = Mutex::new(Vec::new());
    let find = || {
        let list = LAST_READ.lock();
        let at = list.partition_point(|it| it.addresses.end <= code);
        list.get(at).filter(|it| it.addresses.contains(&code)).cloned()
    };
    let inode = loaded_name(code).and_then(|name| name.metadata().ok()).map(|it| it.ino());
    if let Some(known) = find().filter(|known| Some(known.inode) == inode) {
        return Some(known);
    }
    let list = fs::read("/proc/self/maps").ok()?.lines().filter_map(parse_line).collect();
    *LAST_READ.lock() = list;
    find()
}

fn parse_line(line: &[u8]) -> Option<Mapping> {
    let mut fields = line.splitn_str(6, " ");
    let (start, end) = fields.next()?.to_str().ok()?.split_once('-')?;
    let addresses = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
    let inode = fields.nth(3)?.to_str().ok()?.parse().ok()?;
    let path = fields.next()?.trim_ascii_start();
    // The list writes a newline as `\012`, and escapes nothing else.
    let path = path.strip_suffix(b" (deleted)").unwrap_or(path).replace(r"\012", "\n");
    let path = PathBuf::from(OsString::from_vec(path));
    path.is_absolute().then_some(Mapping { addresses, inode, path })
}

impl Mapping {
    /// The CRC-32 of the file that is mapped, unless it has been deleted or replaced since.
    pub(super) fn checksum(&self) -> Option<u32> {
        let is_same = self.path.metadata().ok()?.ino() == self.inode;
        is_same.then(|| checksum(&self.path).ok())?
    }
}

/// Opens a regular file. Opening a pipe would wait for a writer.
pub(super) fn open(path: &Path) -> io::Result<File> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    File::open(path)
}

/// A library's CRC-32. It is read once for as long as it does not change.
pub(super) fn checksum(path: &Path) -> io::Result<u32> {
    static KNOWN: NameTable<u32> = NameTable::new();
    let file = open(path)?;
    let metadata = file.metadata()?;
    let stamp = [
        metadata.dev(),
        metadata.ino(),
        metadata.size(),
        metadata.ctime() as u64,
        metadata.ctime_nsec() as u64,
    ];
    let key = stamp.map(u64::to_ne_bytes);
    if let Some(&known) = KNOWN.get(key.as_flattened()) {
        return Ok(known);
    }
    let sum = crc32(file)?;
    Ok(*KNOWN.get_or_insert(key.as_flattened(), || sum))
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
