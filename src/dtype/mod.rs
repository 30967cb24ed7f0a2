//! Element types as text.
#![forbid(unsafe_code)]

mod parse;
mod print;

pub(crate) use parse::parse;
pub(crate) use print::name;

use crate::abi::DLDataType;
use crate::abi::DLDataTypeCode::*;
use crate::convert::FromAny;
use crate::error::{Error, Result};
use crate::function::{Function, registry};
use crate::value::Value;

/// Codes from here up belong to whoever registered the two `dtype.*` globals.
const FIRST_CUSTOM_CODE: u8 = 129;

/// The formats whose name fixes their width: what follows `float`, the code, and the bits.
const NARROW_FLOATS: [(&[u8], u8, u8); 11] = [
    (b"8_e4m3fn", kDLFloat8_e4m3fn as u8, 8),
    (b"8_e5m2", kDLFloat8_e5m2 as u8, 8),
    (b"4_e2m1fn", kDLFloat4_e2m1fn as u8, 4),
    (b"8_e8m0fnu", kDLFloat8_e8m0fnu as u8, 8),
    (b"8_e3m4", kDLFloat8_e3m4 as u8, 8),
    (b"8_e4m3", kDLFloat8_e4m3 as u8, 8),
    (b"8_e4m3b11fnuz", kDLFloat8_e4m3b11fnuz as u8, 8),
    (b"8_e4m3fnuz", kDLFloat8_e4m3fnuz as u8, 8),
    (b"8_e5m2fnuz", kDLFloat8_e5m2fnuz as u8, 8),
    (b"6_e2m3fn", kDLFloat6_e2m3fn as u8, 6),
    (b"6_e3m2fn", kDLFloat6_e3m2fn as u8, 6),
];

fn custom_type_global(name: &str) -> Result<Function> {
    registry::get(name.as_bytes()).ok_or_else(|| Error::value(format!("Function {name} not found")))
}

impl FromAny for DLDataType {
    type Arg<'a> = Self;

    fn from_any(value: &Value) -> Result<Option<Self>> {
        value.as_str().map_or(Ok(value.as_dtype()), |text| parse(text).map(Some))
    }
}
