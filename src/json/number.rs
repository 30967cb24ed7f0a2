//! Writes numbers exactly as upstream does, so that equal values give equal text.

use super::POWERS_OF_TEN;

/// Significant digits: enough to tell any two floats apart.
const PRECISION: i32 = 17;

#[inline]
pub(super) fn write_int(out: &mut Vec<u8>, value: impl itoa::Integer) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// A whole number below 2^53 ends in `.0`. Any other finite one is as C's `%.17g` prints it.
pub(super) fn write_float(out: &mut Vec<u8>, value: f64) {
    if value.is_nan() {
        return out.extend_from_slice(b"NaN");
    }
    if value.is_sign_negative() {
        out.push(b'-');
    }
    let magnitude = value.abs();
    if magnitude.is_infinite() {
        out.extend_from_slice(b"Infinity");
    } else if magnitude < (1u64 << 53) as f64 && magnitude as i64 as f64 == magnitude {
        write_int(out, magnitude as i64);
        out.extend_from_slice(b".0");
    } else {
        write_general(
            out,
            round_quickly(magnitude).unwrap_or_else(|| round_by_formatting(magnitude)),
        );
    }
}

/// A positive number, rounded to `PRECISION` significant digits.
struct Decimal {
    digits: u64,
    /// The power of ten of the first digit.
    exponent: i32,
}

/// Rounds a number from 0.0001 to 2^52, where the significand times the power of ten fits 128 bits.
fn round_quickly(magnitude: f64) -> Option<Decimal> {
    if !(1e-4..(1u64 << 52) as f64).contains(&magnitude) {
        return None;
    }
    let binary_exponent = (magnitude.to_bits() >> 52) as i32 - 1023;
    let significand = u128::from(magnitude.to_bits() & ((1 << 52) - 1) | 1 << 52);
    let shift = 52 - binary_exponent;
    // 1233 / 4096 is log10(2), so this is the exponent or one less.
    let mut exponent = (binary_exponent * 1233) >> 12;
    loop {
        let scaled = significand * POWERS_OF_TEN[(PRECISION - 1 - exponent) as usize];
        let to_nearest_even = (1 << (shift - 1)) - 1 + (scaled >> shift & 1);
        let digits = (scaled + to_nearest_even) >> shift;
        if digits < POWERS_OF_TEN[PRECISION as usize] {
            return Some(Decimal { digits: digits as u64, exponent });
        }
        exponent += 1;
    }
}

fn round_by_formatting(magnitude: f64) -> Decimal {
    let text = format!("{magnitude:.16e}");
    let (digits, exponent) = text.split_once('e').unwrap_or_default();
    let digits = digits.bytes().filter(u8::is_ascii_digit);
    let digits = digits.fold(0, |number, digit| number * 10 + u64::from(digit - b'0'));
    Decimal { digits, exponent: exponent.parse().unwrap_or_default() }
}

/// Writes as `%g` does: with no trailing zeros, and with an exponent only if it is small or large.
fn write_general(out: &mut Vec<u8>, Decimal { mut digits, exponent }: Decimal) {
    // These steps add up to any number of trailing zeros.
    for power in [10u64.pow(8), 10u64.pow(8), 10_000, 100, 10] {
        if digits.is_multiple_of(power) {
            digits /= power;
        }
    }
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(digits).as_bytes();
    match exponent {
        -4..0 => {
            out.extend_from_slice(&b"0.000"[..(1 - exponent) as usize]);
            out.extend_from_slice(digits);
        }
        0..PRECISION => write_with_point(out, digits, exponent as usize + 1),
        _ => {
            write_with_point(out, digits, 1);
            out.extend_from_slice(if exponent < 0 { b"e-" } else { b"e+" });
            if exponent.abs() < 10 {
                out.push(b'0');
            }
            write_int(out, exponent.abs());
        }
    }
}

/// Puts the point after `whole` digits, or pads with zeros up to there.
fn write_with_point(out: &mut Vec<u8>, digits: &[u8], whole: usize) {
    if whole < digits.len() {
        out.extend_from_slice(&digits[..whole]);
        out.push(b'.');
        out.extend_from_slice(&digits[whole..]);
    } else {
        out.extend_from_slice(digits);
        out.resize(out.len() + whole - digits.len(), b'0');
    }
}
