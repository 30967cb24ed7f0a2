//! The floating-point formats: reading, checking and writing their numbers.
#![forbid(unsafe_code)]

use crate::abi::DLDataType;
use crate::abi::DLDataTypeCode::*;
use half::{bf16, f16};

/// Which bit patterns are not finite.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Special {
    /// Those with the highest exponent.
    Ieee,
    /// A NaN has every bit set, but for the sign. There is no infinity.
    AllOnes,
    /// The one NaN is where negative zero would be.
    NegativeZero,
    /// There is only an exponent, whose highest value is the NaN.
    Unsigned,
}

/// One real number's format. A complex number or a vector is several of them.
#[derive(Clone, Copy)]
pub(crate) struct Float {
    pub(crate) bytes: usize,
    exponent_bits: u32,
    bias: i32,
    special: Special,
}

impl Float {
    /// `None` for other dtypes, and for the floats of 4 and 6 bits, which are always finite.
    pub(crate) fn of(dtype: DLDataType) -> Option<Self> {
        use Special::*;
        let is = |code| dtype.code == code as u8;
        let is_complex = is(kDLComplex) || is(kDLBcomplex);
        let bits = if is_complex { dtype.bits / 2 } else { dtype.bits };
        let (exponent_bits, bias, special) = match bits {
            16 if is(kDLBfloat) || is(kDLBcomplex) => (8, 127, Ieee),
            16.. if !is(kDLFloat) && !is(kDLComplex) => return None,
            16 => (5, 15, Ieee),
            32 => (8, 127, Ieee),
            64 => (11, 1023, Ieee),
            128 => (15, 16383, Ieee),
            8 if is(kDLFloat8_e3m4) => (3, 3, Ieee),
            8 if is(kDLFloat8_e4m3) => (4, 7, Ieee),
            8 if is(kDLFloat8_e5m2) => (5, 15, Ieee),
            8 if is(kDLFloat8_e4m3fn) => (4, 7, AllOnes),
            8 if is(kDLFloat8_e4m3fnuz) => (4, 8, NegativeZero),
            8 if is(kDLFloat8_e4m3b11fnuz) => (4, 11, NegativeZero),
            8 if is(kDLFloat8_e5m2fnuz) => (5, 16, NegativeZero),
            8 if is(kDLFloat8_e8m0fnu) => (8, 127, Unsigned),
            _ => return None,
        };
        let bytes = usize::from(bits / 8);
        dtype.bits.is_multiple_of(bits).then_some(Self { bytes, exponent_bits, bias, special })
    }

    /// Of a 128-bit number, only the upper half counts.
    fn mantissa_bits(self) -> u32 {
        (8 * self.bytes.min(8) as u32 - 1).saturating_sub(self.exponent_bits)
    }

    /// A number is not finite if `bits & mask == pattern`.
    fn mask_and_pattern(self) -> (u64, u64) {
        let exponent = ((1 << self.exponent_bits) - 1) << self.mantissa_bits();
        match self.special {
            Special::Ieee | Special::Unsigned => (exponent, exponent),
            Special::AllOnes => (0x7f, 0x7f),
            Special::NegativeZero => (0xff, 0x80),
        }
    }

    fn bits(self, number: &[u8]) -> u64 {
        let (low, high) = number.split_at(self.bytes.saturating_sub(8));
        let bits = high.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        // A NaN stays a NaN.
        bits | u64::from(low.iter().any(|&byte| byte != 0))
    }

    pub(crate) fn is_finite(self, number: &[u8]) -> bool {
        let (mask, pattern) = self.mask_and_pattern();
        self.bits(number) & mask != pattern
    }

    /// Whether any of these adjacent numbers is a NaN or an infinity. The loops have no branch, so
    /// that the compiler turns them into vector code.
    pub(crate) fn any_not_finite(self, numbers: &[u8]) -> bool {
        let (mask, pattern) = self.mask_and_pattern();
        let slowly = |rest: &[u8]| rest.chunks_exact(self.bytes).any(|it| !self.is_finite(it));
        if self.bytes == 1 {
            let is_special = |byte: u8| u8::from(byte & mask as u8 == pattern as u8);
            return numbers.iter().fold(0, |found, &byte| found | is_special(byte)) != 0;
        } else if self.bytes > 8 {
            return slowly(numbers);
        }
        // Adding one to an exponent of all ones carries into the sign's place.
        let width = 8 * self.bytes as u32;
        let ones = u64::MAX / (u64::MAX >> (64 - width));
        let exponents = ones * mask;
        let units = ones << self.mantissa_bits();
        let (words, rest) = numbers.as_chunks::<8>();
        let carries = words.iter().fold(0, |carries, word| {
            carries | (u64::from_le_bytes(*word) & exponents).wrapping_add(units)
        });
        carries & ones << (width - 1) != 0 || slowly(rest)
    }

    pub(crate) fn value(self, number: &[u8]) -> f64 {
        let bits = self.bits(number);
        let mantissa_bits = self.mantissa_bits();
        let exponent = bits >> mantissa_bits;
        let mantissa = bits & ((1 << mantissa_bits) - 1);
        let sign = if exponent >> self.exponent_bits == 0 { 1.0 } else { -1.0 };
        let exponent = (exponent & ((1 << self.exponent_bits) - 1)) as i32;
        let fraction = mantissa as f64 * self.epsilon();
        match self.bytes {
            2 if self.exponent_bits == 8 => bf16::from_bits(bits as u16).into(),
            2 => f16::from_bits(bits as u16).into(),
            4 => f32::from_bits(bits as u32).into(),
            8 => f64::from_bits(bits),
            _ if !self.is_finite(number) => match (self.special, mantissa) {
                (Special::Ieee, 0) => sign * f64::INFINITY,
                _ => f64::NAN,
            },
            _ if exponent == 0 && self.special != Special::Unsigned => {
                sign * fraction * 2f64.powi(1 - self.bias)
            }
            _ => sign * (1.0 + fraction) * 2f64.powi(exponent - self.bias),
        }
    }

    /// Whether `encode` supports the format.
    pub(crate) fn can_encode(self) -> bool {
        self.bytes <= 8 && self.special != Special::Unsigned
    }

    /// The bits of the nearest number, with ties to even. `None` if `number` is out of range.
    pub(crate) fn encode(self, number: f64) -> Option<u64> {
        if self.bytes == 8 {
            return Some(number.to_bits());
        }
        let (_, not_finite) = self.mask_and_pattern();
        if number.is_nan() {
            let quiet_bit = u64::from(self.special == Special::Ieee) << (self.mantissa_bits() - 1);
            return Some(not_finite | quiet_bit);
        }
        let magnitude = match number.is_infinite() {
            true if self.special == Special::Ieee => not_finite,
            true => return None,
            false => Some(self.round(number.abs())).filter(|&bits| bits < not_finite)?,
        };
        let has_sign = magnitude != 0 || self.special != Special::NegativeZero;
        let sign = u64::from(has_sign && number.is_sign_negative());
        Some(sign << (8 * self.bytes - 1) | magnitude)
    }

    /// The bits of a finite magnitude, as if the exponent had no upper limit.
    fn round(self, magnitude: f64) -> u64 {
        let mantissa_bits = self.mantissa_bits();
        let binary_exponent = (magnitude.to_bits() >> 52) as i32 - 1023;
        // Subnormal numbers are spaced as those with the lowest exponent are.
        let exponent = binary_exponent.max(1 - self.bias);
        let scaled = magnitude * 2f64.powi(mantissa_bits as i32 - exponent);
        // The significand's leading bit adds the missing one to the exponent's field.
        let exponent_field = (exponent + self.bias - 1) as u64;
        (exponent_field << mantissa_bits) + scaled.round_ties_even() as u64
    }

    /// The gap between 1 and the next number.
    pub(crate) fn epsilon(self) -> f64 {
        1.0 / (1u64 << self.mantissa_bits()) as f64
    }
}
