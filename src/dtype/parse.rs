//! Reads a dtype: a family, then perhaps a width, then perhaps lanes.

use super::{NARROW_FLOATS, NarrowFloat, custom_type_global};
use crate::abi::DLDataType;
use crate::abi::DLDataTypeCode::*;
use crate::error::{Error, Lossy, Result};
use crate::value::Any;

#[inline]
pub(crate) fn parse(text: &[u8]) -> Result<DLDataType> {
    #[cold]
    fn unknown(text: &[u8]) -> Error {
        Error::value(format!("unknown dtype `{}`", Lossy(text)))
    }
    match parse_builtin(text) {
        Some(dtype) => Ok(dtype),
        None => parse_custom(text)?.ok_or_else(|| unknown(text)),
    }
}

#[inline]
fn parse_builtin(text: &[u8]) -> Option<DLDataType> {
    let (code, bits, rest) = match text {
        [] | b"void" => return Some(DLDataType { code: kDLOpaqueHandle as u8, bits: 0, lanes: 0 }),
        [b'f', b'l', b'o', b'a', b't', rest @ ..] | [b'f', b'p', rest @ ..] | [b'f', rest @ ..]
            if rest.get(1) == Some(&b'_') =>
        {
            return narrow_float(rest);
        }
        [b'f', b'l', b'o', b'a', b't', rest @ ..] => (kDLFloat, 32, rest),
        [b'i', b'n', b't', rest @ ..] => (kDLInt, 32, rest),
        [b'u', b'i', b'n', b't', rest @ ..] => (kDLUInt, 32, rest),
        [b'b', b'f', b'l', b'o', b'a', b't', rest @ ..] => (kDLBfloat, 16, rest),
        [b'b', b'o', b'o', b'l', rest @ ..] => (kDLBool, 8, rest),
        [b'h', b'a', b'n', b'd', b'l', b'e', rest @ ..] => (kDLOpaqueHandle, 64, rest),
        // The short forms need their width.
        [b'f', b'0'..=b'9', ..] => (kDLFloat, 32, &text[1..]),
        [b'i', b'0'..=b'9', ..] => (kDLInt, 32, &text[1..]),
        [b'u', b'0'..=b'9', ..] => (kDLUInt, 32, &text[1..]),
        [b'b', b'f', b'0'..=b'9', ..] => (kDLBfloat, 16, &text[2..]),
        [b'c', ..] => (kDLComplex, 64, text.strip_prefix(b"complex")?),
        _ => (kDLBcomplex, 32, text.strip_prefix(b"bcomplex")?),
    };
    sized(code as u8, bits, rest)
}

/// Reads what follows a family's name: perhaps a width, then perhaps lanes.
#[inline]
fn sized(code: u8, default_bits: u8, text: &[u8]) -> Option<DLDataType> {
    let (bits, rest) = number(text);
    let bits = if bits == 0 { default_bits } else { bits.try_into().ok()? };
    Some(DLDataType { code, bits, lanes: lanes(rest)? })
}

#[inline]
fn narrow_float(text: &[u8]) -> Option<DLDataType> {
    NARROW_FLOATS.iter().find_map(|&NarrowFloat { suffix, code, bits }| {
        let rest = match text.strip_prefix(suffix)? {
            // PyTorch's spelling of a packed pair.
            [b'_', rest @ ..] if bits == 4 => rest,
            rest => rest,
        };
        Some(DLDataType { code, bits, lanes: lanes(rest)? })
    })
}

/// Nothing, `x4`, or `xvscalex4`, which is stored as -4.
#[inline]
fn lanes(text: &[u8]) -> Option<u16> {
    if text.is_empty() {
        return Some(1);
    }
    let scalable = text.strip_prefix(b"xvscalex");
    match number(scalable.or(text.strip_prefix(b"x"))?) {
        (count @ 1.., []) if scalable.is_some() => Some(-i16::try_from(count).ok()? as u16),
        (count @ 1.., []) => count.try_into().ok(),
        _ => None,
    }
}

/// The leading digits' value, which stops growing once it fits no field, and what follows them.
#[inline]
fn number(mut text: &[u8]) -> (u32, &[u8]) {
    let mut value = 0;
    while let [digit @ b'0'..=b'9', rest @ ..] = text {
        value = (value * 10 + u32::from(digit - b'0')).min(1 << 16);
        text = rest;
    }
    (value, text)
}

/// `custom[name]`, then a width and lanes.
#[cold]
fn parse_custom(text: &[u8]) -> Result<Option<DLDataType>> {
    let Some(text) = text.strip_prefix(b"custom[") else { return Ok(None) };
    let Some(end) = text.iter().position(|&byte| byte == b']') else { return Ok(None) };
    let name = Any::str(&text[..end])?;
    let code = custom_type_global("dtype.get_custom_type_code")?.call_with([&name])?;
    let Ok(code) = u8::try_from(code.cast::<i64>()?) else { return Ok(None) };
    Ok(sized(code, 32, &text[end + 1..]))
}
