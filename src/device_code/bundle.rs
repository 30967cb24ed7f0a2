//! Clang's offload bundle, which holds an hsaco for each of several architectures.

use super::bytes::{expand_zstd, number, part, read_all};
use std::borrow::Cow;

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED: &[u8] = b"CCOB";

pub(super) fn is_bundle(code: &[u8]) -> bool {
    code.starts_with(MAGIC) || code.starts_with(COMPRESSED)
}

/// The bundle, with its compression undone.
pub(super) fn expand(code: &[u8]) -> Option<Cow<'_, [u8]>> {
    const ZLIB: usize = 0;
    const ZSTD: usize = 1;
    if !code.starts_with(COMPRESSED) {
        return Some(Cow::Borrowed(code));
    }
    let version = number(code, 4, 2)?;
    let method = number(code, 6, 2)?;
    // The size after expansion, and then a hash of 8 bytes, end the header.
    let (at, width) = match version {
        1 => (8, 4),
        2 => (12, 4),
        3 => (16, 8),
        _ => return None,
    };
    let size = number(code, at, width)?;
    let body = code.get(at + width + 8..)?;
    match method {
        ZLIB => read_all(flate2::bufread::ZlibDecoder::new(body), size),
        ZSTD => expand_zstd(body, size),
        _ => None,
    }
}

/// The files in an expanded bundle. Its index has an offset, a size and a name for each.
pub(super) fn members(bundle: &[u8]) -> impl Iterator<Item = &[u8]> {
    let count = number(bundle, MAGIC.len(), 8).unwrap_or_default();
    let mut at = MAGIC.len() + 8;
    (0..count).map_while(move |_| {
        let offset = number(bundle, at, 8)?;
        let size = number(bundle, at + 8, 8)?;
        let name_length = number(bundle, at + 16, 8)?;
        let name = part(bundle, at + 24, name_length)?;
        at += 24 + name.len();
        part(bundle, offset, size)
    })
}
