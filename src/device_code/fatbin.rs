//! A fatbin, which holds cubins and PTX for several architectures.

use super::bytes::{expand_zstd, number, part};
use super::{DriverVersion, KernelInfo, cubin, ptx};
use std::borrow::Cow;

pub(super) const MAGIC: &[u8] = &0xBA55_ED50_u32.to_le_bytes();
const MIN_FATBIN_HEADER: usize = 16;
const MIN_ENTRY_HEADER: usize = 64;

/// A little-endian number in a header.
struct Field {
    offset: usize,
    size: usize,
}

// A fatbin's header and an entry's both have this field.
const BODY_SIZE: Field = Field { offset: 8, size: 8 };
const FATBIN_HEADER_SIZE: Field = Field { offset: 6, size: 2 };

// The fields of an entry's header.
const KIND: Field = Field { offset: 0, size: 2 };
const ENTRY_HEADER_SIZE: Field = Field { offset: 4, size: 4 };
const COMPRESSED_SIZE: Field = Field { offset: 16, size: 4 };
const PTX_MINOR: Field = Field { offset: 24, size: 2 };
const PTX_MAJOR: Field = Field { offset: 26, size: 2 };
const ARCHITECTURE: Field = Field { offset: 28, size: 4 };
const FLAGS: Field = Field { offset: 40, size: 8 };
const EXPANDED_SIZE: Field = Field { offset: 56, size: 8 };

const KIND_PTX: usize = 1;
const FLAG_ZSTD: usize = 0x8000;

impl Field {
    fn read(&self, header: &[u8]) -> Option<usize> {
        number(header, self.offset, self.size)
    }
}

/// The code for one architecture.
pub(super) struct FatbinEntry<'a> {
    header: &'a [u8],
    body: &'a [u8],
}

/// The entries of all the fatbins in `code`. A library's section holds several, with zeros between.
pub(super) fn entries(mut code: &[u8]) -> impl Iterator<Item = FatbinEntry<'_>> {
    let mut unread: &[u8] = &[];
    std::iter::from_fn(move || {
        while unread.is_empty() {
            let start = code.iter().position(|&byte| byte != 0)?;
            code = &code[start..];
            if !code.starts_with(MAGIC) {
                return None;
            }
            let header_size = FATBIN_HEADER_SIZE.read(code)?.max(MIN_FATBIN_HEADER);
            unread = part(code, header_size, BODY_SIZE.read(code)?)?;
            code = &code[header_size + unread.len()..];
        }
        let header_size = ENTRY_HEADER_SIZE.read(unread)?.max(MIN_ENTRY_HEADER);
        let header = part(unread, 0, header_size)?;
        let body = part(unread, header_size, BODY_SIZE.read(header)?)?;
        unread = &unread[header_size + body.len()..];
        Some(FatbinEntry { header, body })
    })
}

/// One toolkit has built all entries, and its machine code asks less of a driver than its PTX.
pub(super) fn oldest_driver(code: &[u8]) -> Option<DriverVersion> {
    if entries(code).all(|entry| entry.is_ptx()) {
        let first = entries(code).next()?;
        return Some(ptx::driver_for(first.get(PTX_MAJOR), first.get(PTX_MINOR)));
    }
    let mut cubins = entries(code).filter(|entry| !entry.is_ptx());
    cubins.find_map(|entry| cubin::oldest_driver(&entry.code()?))
}

impl FatbinEntry<'_> {
    fn get(&self, field: Field) -> usize {
        field.read(self.header).unwrap_or_default()
    }

    fn is_ptx(&self) -> bool {
        self.get(KIND) == KIND_PTX
    }

    pub(super) fn architecture(&self) -> String {
        let prefix = if self.is_ptx() { "compute" } else { "sm" };
        let suffix = match (self.get(FLAGS) >> 20) & 3 {
            1 => "a",
            2 => "f",
            _ => "",
        };
        format!("{prefix}_{}{suffix}", self.get(ARCHITECTURE))
    }

    /// The cubin or the PTX. `None` unless it is uncompressed, or compressed with Zstandard as it
    /// is from CUDA 12.8 on.
    fn code(&self) -> Option<Cow<'_, [u8]>> {
        match self.get(COMPRESSED_SIZE) {
            0 => Some(Cow::Borrowed(self.body)),
            size if self.get(FLAGS) & FLAG_ZSTD != 0 => {
                expand_zstd(self.body.get(..size)?, self.get(EXPANDED_SIZE))
            }
            _ => None,
        }
    }

    pub(super) fn kernels(&self) -> Option<Vec<KernelInfo>> {
        let code = self.code()?;
        if self.is_ptx() { Some(ptx::kernels(&code)) } else { cubin::kernels(&code) }
    }
}
