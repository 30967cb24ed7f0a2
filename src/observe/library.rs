//! Tells which file a function's code came from, and whether a file is still the same.
#![forbid(unsafe_code)]

use crate::sync::NameTable;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

pub(super) struct Mapping {
    pub(super) path: PathBuf,
    inode: u64,
}

/// `None` for code that was made in memory.
pub(super) fn containing(address: usize) -> Option<&'static Mapping> {
    static KNOWN: NameTable<Option<Mapping>> = NameTable::new();
    let key = address.to_ne_bytes();
    let known = KNOWN.get(&key).unwrap_or_else(|| {
        let found = search(address);
        KNOWN.get_or_insert(&key, || found)
    });
    known.as_ref()
}

/// The kernel's list has absolute paths, where the loader has whatever name it was given.
fn search(address: usize) -> Option<Mapping> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    maps.split(|&byte| byte == b'\n').find_map(|line| {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let (start, end) = str::from_utf8(fields.next()?).ok()?.split_once('-')?;
        let [start, end] = [start, end].map(|bound| usize::from_str_radix(bound, 16).ok());
        (start?..end?).contains(&address).then_some(())?;
        let inode = str::from_utf8(fields.nth(3)?).ok()?.parse().ok()?;
        let path = fields.next()?.trim_ascii_start();
        let path = path.strip_suffix(b" (deleted)").unwrap_or(path);
        path.starts_with(b"/").then(|| Mapping { path: unescaped(path), inode })
    })
}

/// The list writes a newline as `\012`, and escapes nothing else.
fn unescaped(mut rest: &[u8]) -> PathBuf {
    let mut path = Vec::new();
    while let Some(at) = rest.windows(4).position(|bytes| bytes == br"\012") {
        path.extend(rest[..at].iter().chain(b"\n"));
        rest = &rest[at + 4..];
    }
    path.extend(rest);
    OsString::from_vec(path).into()
}

impl Mapping {
    /// The CRC-32 of the file that is mapped, unless it has been deleted or replaced since.
    pub(super) fn checksum(&self) -> Option<u32> {
        let file = File::open(&self.path).ok()?;
        (file.metadata().ok()?.ino() == self.inode).then(|| checksum(file).ok())?
    }
}

/// A library's CRC-32. It is read once for as long as it does not change.
pub(super) fn checksum(file: File) -> io::Result<u32> {
    static KNOWN: NameTable<u32> = NameTable::new();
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
    let (mut sum, mut buffer) = (crc32fast::Hasher::new(), vec![0; 1 << 13]);
    loop {
        match input.read(&mut buffer) {
            Ok(0) => return Ok(sum.finalize()),
            Ok(size) => sum.update(&buffer[..size]),
            Err(why) if why.kind() == io::ErrorKind::Interrupted => {}
            Err(why) => return Err(why),
        }
    }
}
