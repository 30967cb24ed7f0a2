//! What the readers of each format share.

use std::borrow::Cow;
use std::io::Read;

pub(crate) struct KernelInfo {
    /// Its symbol, which is mangled unless it was declared `extern "C"`.
    pub(crate) name: String,
    pub(crate) parameters: Vec<ParameterInfo>,
}

#[derive(Clone, Copy)]
pub(crate) struct ParameterInfo {
    pub(crate) size: usize,
    pub(crate) kind: Kind,
}

/// As much of a parameter's type as the format records.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Pointer,
    /// Or an address that the compiler has not marked as one.
    Integer,
    Float,
    Unknown,
}

impl KernelInfo {
    pub(crate) fn sizes(&self) -> Vec<usize> {
        self.parameters.iter().map(|parameter| parameter.size).collect()
    }
}

pub(super) fn part(code: &[u8], at: usize, size: usize) -> Option<&[u8]> {
    code.get(at..at.checked_add(size)?)
}

/// A little-endian number of up to 8 bytes.
pub(super) fn number(code: &[u8], at: usize, size: usize) -> Option<usize> {
    Some(part(code, at, size)?.iter().rev().fold(0, |high, &low| high << 8 | usize::from(low)))
}

/// The letters and digits that follow each occurrence of `start`.
pub(super) fn words_after<'a>(code: &'a [u8], start: &'a str) -> impl Iterator<Item = String> {
    const LONGEST: usize = 16;
    memchr::memmem::find_iter(code, start).map(move |at| {
        let word = code[at + start.len()..].iter().take(LONGEST);
        word.take_while(|byte| byte.is_ascii_alphanumeric()).map(|&byte| char::from(byte)).collect()
    })
}

/// The `object` crate reads only aligned files, and embedded code may lie anywhere.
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
