//! Bounds-checked reads and decompression, for the readers of each format.

use std::borrow::Cow;
use std::io::Read;

pub(super) fn part(code: &[u8], at: usize, size: usize) -> Option<&[u8]> {
    code.get(at..at.checked_add(size)?)
}

/// A little-endian number of up to 8 bytes.
pub(super) fn number(code: &[u8], at: usize, size: usize) -> Option<usize> {
    let mut bytes = [0; 8];
    bytes[..size].copy_from_slice(part(code, at, size)?);
    Some(usize::from_le_bytes(bytes))
}

/// The letters and digits that follow each occurrence of `start`.
pub(super) fn words_after<'a>(code: &'a [u8], start: &'a str) -> impl Iterator<Item = String> {
    const LONGEST: usize = 16;
    memchr::memmem::find_iter(code, start).map(move |at| {
        let word = code[at + start.len()..].iter().take(LONGEST);
        word.take_while(|byte| byte.is_ascii_alphanumeric()).map(|&byte| char::from(byte)).collect()
    })
}

/// Copies code that is not aligned to 8 bytes, which the `object` crate cannot read.
pub(super) fn aligned(code: &[u8]) -> Option<Cow<'_, [u8]>> {
    if code.as_ptr().cast::<u64>().is_aligned() {
        return Some(Cow::Borrowed(code));
    }
    read_all(code, code.len())
}

pub(super) fn expand_zstd(compressed: &[u8], size: usize) -> Option<Cow<'static, [u8]>> {
    read_all(ruzstd::decoding::StreamingDecoder::new(compressed).ok()?, size)
}

/// Up to `size` bytes, or `None` if they are damaged or do not fit in memory.
pub(super) fn read_all(reader: impl Read, size: usize) -> Option<Cow<'static, [u8]>> {
    let mut bytes = Vec::new();
    reader.take(size as u64).read_to_end(&mut bytes).ok()?;
    Some(Cow::Owned(bytes))
}
