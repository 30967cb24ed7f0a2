//! The hash functions that callers' inlined code repeats, bit for bit.
#![forbid(unsafe_code)]

/// Folds `value` into `seed`.
#[inline]
pub(crate) fn mix(seed: u64, value: u64) -> u64 {
    seed ^ value.wrapping_add(0x9e37_79b9).wrapping_add(seed << 6).wrapping_add(seed >> 2)
}

const MERSENNE: u64 = (1 << 31) - 1;

/// `value % MERSENNE`, by adding its 31-bit digits, which is quicker than the compiler's multiply.
#[inline]
fn mod_mersenne(value: u64) -> u64 {
    let fold = |value: u64| (value & MERSENNE) + (value >> 31);
    let value = fold(fold(value));
    value.min(value.wrapping_sub(MERSENNE))
}

/// The hash of a string's or a tensor's contents.
#[inline]
pub(crate) fn bytes(bytes: &[u8]) -> u64 {
    let step = |hash: u64, word: u64| {
        mod_mersenne(hash.wrapping_mul(1_099_511_628_211).wrapping_add(word))
    };
    let (words, rest) = bytes.as_chunks::<8>();
    let hash = words.iter().fold(0, |hash, word| step(hash, u64::from_le_bytes(*word)));
    match bytes.last_chunk::<8>() {
        _ if rest.is_empty() => hash,
        Some(end) => step(hash, u64::from_le_bytes(*end) >> (64 - 8 * rest.len())),
        None => step(hash, last_word(rest)),
    }
}

/// MurmurHash64A with libstdc++'s seed: a type key's hash, which seeds structural hashes.
pub(crate) fn type_key(key: &[u8]) -> u64 {
    const MULTIPLIER: u64 = 0xc6a4_a793_5bd1_e995;
    let fold = |word: u64| word ^ (word >> 47);
    let (words, rest) = key.as_chunks::<8>();
    let mut hash = 0xc70f_6907 ^ (key.len() as u64).wrapping_mul(MULTIPLIER);
    for word in words {
        hash ^= fold(u64::from_le_bytes(*word).wrapping_mul(MULTIPLIER)).wrapping_mul(MULTIPLIER);
        hash = hash.wrapping_mul(MULTIPLIER);
    }
    if !rest.is_empty() {
        hash = (hash ^ last_word(rest)).wrapping_mul(MULTIPLIER);
    }
    fold(fold(hash).wrapping_mul(MULTIPLIER))
}

/// Up to 8 bytes as a little-endian word, padded with zeros.
#[inline]
pub(crate) fn last_word(bytes: &[u8]) -> u64 {
    // Two loads that may overlap are quicker than a copy of unknown length.
    match (bytes.first_chunk::<4>(), bytes.last_chunk::<4>()) {
        (Some(low), Some(high)) => {
            let low = u32::from_le_bytes(*low);
            let high = u32::from_le_bytes(*high);
            u64::from(low) | u64::from(high) << (8 * (bytes.len() - 4))
        }
        _ => bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_match_values_measured_on_upstream() {
        assert_eq!(mix(1, 1), 0x9e37_79fb);
        assert_eq!(mix(65, bytes(b"")), 0x9e37_8a48);
        assert_eq!(mix(65, bytes(b"a")), 0x9e37_8a2b);
        assert_eq!(mix(65, bytes(b"ffi.Array")), 0xc2d6_a7ae);
        assert_eq!(type_key(b"ffi.Array"), 9_300_778_484_448_642_049);
    }

    #[test]
    fn folding_gives_the_remainder() {
        let multiples = [0, 1, 2, 3, 1 << 31, 1 << 32, u64::MAX / MERSENNE].map(|n| n * MERSENNE);
        for middle in multiples.into_iter().chain((0..64).map(|bit| 1 << bit)) {
            for value in (-8..8).map(|offset| middle.wrapping_add_signed(offset)) {
                assert_eq!(mod_mersenne(value), value % MERSENNE, "{value}");
            }
        }
    }

    #[test]
    fn last_word_pads_every_length_with_zeros() {
        for length in 0..=8 {
            let mut padded = [0; 8];
            padded[..length].copy_from_slice(&b"abcdefgh"[..length]);
            assert_eq!(last_word(&padded[..length]), u64::from_le_bytes(padded));
        }
    }
}
