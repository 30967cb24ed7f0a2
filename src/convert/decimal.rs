//! Big integers as decimal text.

use crate::error::{Error, Result, require_memory};
use crate::value::{Any, Value};
use num_bigint::BigInt;

/// Converting takes time that grows with the square of this: about a second at the limit.
const MAX_DIGITS: usize = 1_000_000;
/// A 64-bit word holds between 19 and 20 digits.
const MAX_WORDS: usize = MAX_DIGITS / 19;
/// An upper bound on what the conversions allocate.
const BYTES_PER_DIGIT: usize = 16;

fn too_long() -> Error {
    Error::value(format!("a BigInt as text may have at most {MAX_DIGITS} digits"))
}

pub(crate) fn to_decimal(value: &Value) -> Result<String> {
    let refuse = || Error::wrong_type(format!("`{}` is not an integer", value.type_key()));
    let words = value.as_int_words().ok_or_else(refuse)?;
    if words.len() > MAX_WORDS {
        return Err(too_long());
    }
    require_memory(words.len() * 20 * BYTES_PER_DIGIT, "a BigInt")?;
    let text = BigInt::from_signed_bytes_le(words.as_flattened()).to_string();
    if text.trim_start_matches('-').len() > MAX_DIGITS {
        return Err(too_long());
    }
    Ok(text)
}

pub(crate) fn from_decimal(text: &[u8]) -> Result<Any> {
    let ([b'+' | b'-', digits @ ..] | digits) = text;
    if digits.len() > MAX_DIGITS {
        return Err(too_long());
    }
    require_memory(digits.len() * BYTES_PER_DIGIT, "a BigInt")?;
    let invalid = || Error::value("Invalid decimal string for ffi.BigInt");
    // `parse_bytes` would also accept underscores.
    if !digits.iter().all(u8::is_ascii_digit) {
        return Err(invalid());
    }
    let number = BigInt::parse_bytes(text, 10).ok_or_else(invalid)?;
    let sign_extension = if number < BigInt::ZERO { 0xff } else { 0 };
    let mut bytes = number.to_signed_bytes_le();
    bytes.resize(bytes.len().next_multiple_of(8), sign_extension);
    Any::from_int_words(bytes.as_chunks().0).ok_or_else(|| Error::no_memory("a BigInt"))
}
