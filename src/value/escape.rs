//! Writes text as a JSON string.
#![forbid(unsafe_code)]

use super::hash::last_word;

const ONES: u64 = u64::from_le_bytes([1; 8]);

/// Sets the top bit of the first byte of `word` that is below `limit`, and perhaps of later ones.
#[inline]
fn bytes_below(word: u64, limit: u8) -> u64 {
    word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7)
}

/// How many bytes come before the first control character or member of `stops`.
#[inline]
pub(crate) fn plain_length<const N: usize>(text: &[u8], stops: [u8; N]) -> usize {
    let first_stop = |word: u64| {
        let equal = |stop: u8| bytes_below(word ^ (ONES * u64::from(stop)), 1);
        let found = stops.iter().fold(bytes_below(word, 0x20), |found, &stop| found | equal(stop));
        found.trailing_zeros() as usize / 8
    };
    let (words, rest) = text.as_chunks::<8>();
    for (at, word) in words.iter().enumerate() {
        if let length @ ..8 = first_stop(u64::from_le_bytes(*word)) {
            return at * 8 + length;
        }
    }
    // `last_word` pads with zeros, which are control characters and so end the search.
    words.len() * 8 + first_stop(last_word(rest))
}

/// Appends `text` in double quotes. Like upstream, this also escapes `/` and DEL, and passes
/// every byte above them as it is.
#[inline]
pub(crate) fn write_quoted(out: &mut Vec<u8>, mut text: &[u8]) {
    out.push(b'"');
    loop {
        let (plain, rest) = text.split_at(plain_length(text, *b"\"\\/\x7f"));
        out.extend_from_slice(plain);
        let Some((&special, rest)) = rest.split_first() else { break };
        write_escape(out, special);
        text = rest;
    }
    out.push(b'"');
}

fn write_escape(out: &mut Vec<u8>, byte: u8) {
    let hex = |digit: u8| b"0123456789abcdef"[usize::from(digit)];
    out.push(b'\\');
    match byte {
        b'"' | b'\\' | b'/' => out.push(byte),
        0x08 => out.push(b'b'),
        0x0c => out.push(b'f'),
        b'\n' => out.push(b'n'),
        b'\r' => out.push(b'r'),
        b'\t' => out.push(b't'),
        _ => out.extend_from_slice(&[b'u', b'0', b'0', hex(byte >> 4), hex(byte & 15)]),
    }
}
