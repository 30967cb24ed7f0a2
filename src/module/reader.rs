//! Reads TVM's serialisation, in which each string or list follows a little-endian 64-bit count.
#![forbid(unsafe_code)]

use crate::error::{Error, Result, TryPush, check_memory};

pub(crate) struct Reader<'a> {
    unread: &'a [u8],
    /// What is being read, as the subject of an error's sentence.
    subject: &'static str,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(bytes: &'a [u8], subject: &'static str) -> Self {
        Self { unread: bytes, subject }
    }

    pub(super) fn damaged(&self, why: &str) -> Error {
        Error::value(format!("{} is damaged: {why}", self.subject))
    }

    fn take(&mut self, size: usize) -> Result<&'a [u8]> {
        self.unread.split_off(..size).ok_or_else(|| self.damaged("a length runs past its end"))
    }

    pub(crate) fn number(&mut self) -> Result<usize> {
        let mut word = [0; 8];
        word.copy_from_slice(self.take(8)?);
        Ok(usize::from_le_bytes(word))
    }

    /// A count, and then that many bytes.
    pub(crate) fn bytes(&mut self) -> Result<&'a [u8]> {
        let count = self.number()?;
        self.take(count)
    }

    /// A count, and then that many items of `N` bytes.
    pub(crate) fn array<const N: usize>(&mut self) -> Result<&'a [[u8; N]]> {
        let count = self.number()?;
        let (items, _) = self.take(count.saturating_mul(N))?.as_chunks();
        Ok(items)
    }

    /// A count, and then that many items, each of which takes some of the input.
    pub(crate) fn list<T>(&mut self, read: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        for _ in 0..self.number()? {
            items.try_push(read(self)?)?;
            check_memory()?;
        }
        Ok(items)
    }
}
