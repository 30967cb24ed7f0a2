//! Integers of any size, as two's-complement words with the lowest first.

use super::any::{Any, Value};
use crate::abi::index;
use crate::object::{Body, Obj, Ref};

/// The number of words, which follow it.
#[repr(transparent)]
pub(crate) struct BigIntBody(usize);

// SAFETY: every BigInt starts with its count.
unsafe impl Body for BigIntBody {
    const KEY: &'static str = "ffi.BigInt";

    fn type_index() -> i32 {
        index::BIG_INT
    }
}

impl Value {
    /// The words of an int or a BigInt, as little-endian bytes.
    pub(crate) fn as_int_words(&self) -> Option<&[[u8; 8]]> {
        // SAFETY: an int is its own word, and a BigInt has a count and then that many words.
        unsafe {
            let (words, count) = match self.type_index() {
                index::INT | index::BOOL => (&raw const self.0.payload, 1),
                index::BIG_INT => {
                    let count = **Obj::<usize>::from_borrowed(self.address())?;
                    (self.address().cast::<Obj<usize>>().add(1).cast_const().cast(), count)
                }
                _ => return None,
            };
            Some(std::slice::from_raw_parts(words.cast(), count))
        }
    }
}

impl Any {
    /// An int if the number fits one, else a BigInt of the fewest words. `None` without memory.
    pub(crate) fn from_int_words(mut words: &[[u8; 8]]) -> Option<Self> {
        while let [.., below, top] = words
            && i64::from_le_bytes(*top) == i64::from_le_bytes(*below) >> 63
        {
            words = &words[..words.len() - 1];
        }
        match words {
            [] => Some(0.into()),
            [word] => Some(i64::from_le_bytes(*word).into()),
            // SAFETY: a BigInt's body is its count, and the tail has room for the words.
            _ => unsafe {
                Ref::with_tail(index::BIG_INT, size_of_val(words), |tail| {
                    tail.cast::<[u8; 8]>().copy_from_nonoverlapping(words.as_ptr(), words.len());
                    words.len()
                })
                .map(Self::from)
            },
        }
    }
}
