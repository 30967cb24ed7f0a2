//! A fatbin, which holds cubins and PTX for several architectures.

use super::bytes::{KernelInfo, expand_zstd, number, part};
use super::{cubin, ptx};
use std::borrow::Cow;

pub(super) const MAGIC: &[u8] = &0xBA55_ED50_u32.to_le_bytes();
const SMALLEST_HEADER: usize = 64;

pub(super) struct FatbinEntry<'a> {
    header: &'a [u8],
    body: &'a [u8],
}

/// A library's section holds one fatbin after another, with zeros between them.
pub(super) fn entries(mut code: &[u8]) -> impl Iterator<Item = FatbinEntry<'_>> {
    let mut rest: &[u8] = &[];
    std::iter::from_fn(move || {
        while rest.is_empty() {
            code = &code[code.iter().position(|&byte| byte != 0)?..];
            code.strip_prefix(MAGIC)?;
            let header = number(code, 6, 2)?.max(16);
            rest = part(code, header, number(code, 8, 8)?)?;
            code = &code[header + rest.len()..];
        }
        let header = part(rest, 0, number(rest, 4, 4)?.max(SMALLEST_HEADER))?;
        let body = part(rest, header.len(), number(rest, 8, 8)?)?;
        rest = &rest[header.len() + body.len()..];
        Some(FatbinEntry { header, body })
    })
}

/// One toolkit has built all entries, and its machine code asks less of a driver than its PTX.
pub(super) fn oldest_driver(code: &[u8]) -> Option<(usize, usize)> {
    if entries(code).all(|entry| entry.is_ptx()) {
        let first = entries(code).next()?;
        return Some(ptx::driver_for(first.field(26, 2), first.field(24, 2)));
    }
    let mut cubins = entries(code).filter(|entry| !entry.is_ptx());
    cubins.find_map(|entry| cubin::oldest_driver(&entry.code()?))
}

impl FatbinEntry<'_> {
    fn field(&self, at: usize, size: usize) -> usize {
        number(self.header, at, size).unwrap_or_default()
    }

    fn is_ptx(&self) -> bool {
        self.field(0, 2) == 1
    }

    fn flags(&self) -> usize {
        self.field(40, 8)
    }

    pub(super) fn architecture(&self) -> String {
        let prefix = if self.is_ptx() { "compute" } else { "sm" };
        let suffix = ["", "a", "f", ""][self.flags() >> 20 & 3];
        format!("{prefix}_{}{suffix}", self.field(28, 4))
    }

    /// `None` for one that is compressed in another way than with Zstandard, as before CUDA 12.8.
    fn code(&self) -> Option<Cow<'_, [u8]>> {
        const ZSTD: usize = 0x8000;
        match self.field(16, 4) {
            0 => Some(Cow::Borrowed(self.body)),
            size if self.flags() & ZSTD != 0 => {
                expand_zstd(self.body.get(..size)?, self.field(56, 8))
            }
            _ => None,
        }
    }

    pub(super) fn kernels(&self) -> Option<Vec<KernelInfo>> {
        let code = self.code()?;
        if self.is_ptx() { Some(ptx::kernels(&code)) } else { cubin::kernels(&code) }
    }
}
