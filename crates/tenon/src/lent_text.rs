//! Passes a `&str` with no allocation.
//!
//! The ABI's borrowed string ends in a NUL, and its borrowed byte array is not a string to a C++
//! callee, so the text is copied to the stack. That is done a word at a time, since calls to
//! `memchr` and `memcpy` would cost several times the call itself.

use crate::sys::{TVMFFIAny, TVMFFIAnyLength, index};
use crate::value::{raw, raw_pointer};
use crate::{Arg, Result, Value};
use std::mem::MaybeUninit;

const WORD: usize = 8;
/// The bytes of the buffer on the stack, with the NUL.
const BUFFER_SIZE: usize = 256;

/// A string for the length of a call.
#[doc(hidden)]
pub struct LentText<'a> {
    text: &'a [u8],
    /// None, unless the text is too long for the buffer or has a NUL in it.
    owned: Value,
    buffer: MaybeUninit<[u8; BUFFER_SIZE]>,
}

/// Visits every byte of a text that is at least a word long. The last word may overlap the others.
#[inline(always)]
fn for_each_word(text: &[u8], mut visit: impl FnMut(usize, u64)) {
    let (Some(first), Some(last)) = (text.first_chunk(), text.last_chunk()) else { return };
    // These two cover up to 16 bytes with no loop.
    visit(0, u64::from_le_bytes(*first));
    visit(text.len() - WORD, u64::from_le_bytes(*last));
    let mut at = WORD;
    while at + WORD < text.len() {
        let Some(word) = text[at..].first_chunk() else { return };
        visit(at, u64::from_le_bytes(*word));
        at += WORD;
    }
}

#[inline(always)]
fn has_nul(text: &[u8]) -> bool {
    const LOW_BITS: u64 = 0x0101_0101_0101_0101;
    // Mycroft's test: only a zero byte borrows into a high bit that was clear.
    let mut borrows = 0;
    for_each_word(text, |_, word| borrows |= word.wrapping_sub(LOW_BITS) & !word);
    borrows & (LOW_BITS << 7) != 0
}

macro_rules! strings {
    ($($type:ty),*) => {$(
        // SAFETY: the value is inside itself, or owned, or a held copy that ends at its only NUL.
        unsafe impl<'a> Arg for &'a $type {
            type Held = LentText<'a>;

            #[inline(always)]
            fn hold(self) -> Result<LentText<'a>> {
                let text = self.as_bytes();
                let needs_object = text.len() >= BUFFER_SIZE || (text.len() >= WORD && has_nul(text));
                let owned = if needs_object { Value::text(text)? } else { Value::NONE };
                Ok(LentText { text, owned, buffer: MaybeUninit::uninit() })
            }

            #[inline(always)]
            fn lend(held: &mut LentText<'a>) -> TVMFFIAny {
                held.lend()
            }
        }
    )*};
}

strings!(str, String);

impl LentText<'_> {
    #[inline(always)]
    fn lend(&mut self) -> TVMFFIAny {
        let text = self.text;
        if text.len() < WORD {
            // Up to seven bytes fit in the value itself.
            let payload = text.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
            let length = TVMFFIAnyLength { small_str_len: text.len() as u32 };
            return TVMFFIAny { length, ..raw(index::SMALL_STR, payload) };
        }
        if self.owned.as_raw().type_index != index::NONE {
            return self.owned.as_raw();
        }
        let buffer = self.buffer.as_mut_ptr().cast::<u8>();
        // SAFETY: with no owned value, the text and its NUL fit in the buffer.
        unsafe {
            for_each_word(text, |at, word| buffer.add(at).cast::<u64>().write_unaligned(word));
            buffer.add(text.len()).write(0);
        }
        raw_pointer(index::RAW_STR, buffer)
    }
}
