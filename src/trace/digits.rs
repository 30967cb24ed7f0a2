//! Decimal digits, eight at a time in one word. A trace spends much of its time on them.
#![forbid(unsafe_code)]

const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
const TOO_LARGE: u64 = 100_000_000;

/// One digit's value a byte, in the order of memory. Each step halves every field of the word at
/// once, dividing by a multiplication and a shift.
#[inline(always)]
fn spread(number: u64) -> u64 {
    let fours = (number / 10_000) | (number % 10_000) << 32;
    let high = ((fours * 10_486) >> 20) & 0x7f_0000_007f;
    let pairs = high | (fours - 100 * high) << 16;
    let high = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    high | (pairs - 10 * high) << 8
}

/// In bits. The last digit is never one of them.
#[inline(always)]
fn leading_zeros(digits: u64) -> u32 {
    (digits | 1 << 56).trailing_zeros() & !7
}

#[inline(always)]
fn write_short(out: &mut Vec<u8>, number: u64) {
    let digits = spread(number);
    let unused = leading_zeros(digits);
    out.extend_from_slice(&((digits | ZEROS) >> unused).to_le_bytes());
    out.truncate(out.len() - unused as usize / 8);
}

#[inline(always)]
pub(crate) fn write_number(out: &mut Vec<u8>, number: u64) {
    if number < TOO_LARGE {
        write_short(out, number);
    } else if number < TOO_LARGE * TOO_LARGE {
        write_short(out, number / TOO_LARGE);
        out.extend_from_slice(&(spread(number % TOO_LARGE) | ZEROS).to_le_bytes());
    } else {
        out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
    }
}

/// The number with spaces before it. `None` if it has more than eight digits.
#[inline(always)]
pub(super) fn padded(number: u64) -> Option<[u8; 8]> {
    let digits = (number < TOO_LARGE).then(|| spread(number))?;
    let spaces = u64::from_le_bytes([b' '; 8]);
    Some((digits | spaces | ZEROS << leading_zeros(digits)).to_le_bytes())
}

/// A decimal point, and the last three digits.
#[inline(always)]
pub(super) fn thousandths(number: u64) -> [u8; 4] {
    let [.., hundreds, tens, ones] = (spread(number % 1000) | ZEROS).to_le_bytes();
    [b'.', hundreds, tens, ones]
}

#[test]
fn digits_are_as_the_standard_library_writes_them() {
    let near_powers = (0..20).flat_map(|power| [10u64.pow(power) - 1, 10u64.pow(power)]);
    for number in (0..10_000).map(|four| four * 10_001).chain(near_powers).chain([u64::MAX]) {
        let mut text = Vec::new();
        write_number(&mut text, number);
        assert_eq!(text, number.to_string().as_bytes());
        assert_eq!(padded(number), format!("{number:8}").as_bytes().try_into().ok());
        assert_eq!(thousandths(number), format!(".{:03}", number % 1000).as_bytes());
    }
}
