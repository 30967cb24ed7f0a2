//! Integers of any size, as two's-complement words with the lowest first.

use super::any::{Any, Value};
use crate::abi::index;
use crate::object::{Body, Obj, Ref};

#[repr(C)]
pub(crate) struct BigIntBody {
    /// The number of words, which follow the body.
    count: usize,
}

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
        if let Some(big) = self.downcast::<BigIntBody>() {
            let words = big.handle().cast::<Obj<BigIntBody>>().wrapping_add(1);
            // SAFETY: a BigInt's count is followed by that many words, which never change.
            return Some(unsafe { std::slice::from_raw_parts(words.cast(), big.count) });
        }
        self.as_int()?;
        Some(std::slice::from_ref(self.payload_bytes()))
    }
}

impl Any {
    /// An int if the number fits one, else a BigInt of the fewest words. `None` without memory.
    pub(crate) fn from_int_words(mut words: &[[u8; 8]]) -> Option<Self> {
        // A top word that only repeats the sign of the one below adds nothing.
        while let [.., below, top] = words
            && i64::from_le_bytes(*top) == i64::from_le_bytes(*below) >> 63
        {
            words = &words[..words.len() - 1];
        }
        match words {
            [] => Some(0.into()),
            [word] => Some(i64::from_le_bytes(*word).into()),
            _ => new_big_int(words).map(Self::from),
        }
    }
}

fn new_big_int(words: &[[u8; 8]]) -> Option<Ref<BigIntBody>> {
    // SAFETY: a BigInt's body is its count, and the tail has room for the words.
    unsafe {
        Ref::with_tail(index::BIG_INT, size_of_val(words), |tail| {
            tail.cast::<[u8; 8]>().copy_from_nonoverlapping(words.as_ptr(), words.len());
            BigIntBody { count: words.len() }
        })
    }
}
