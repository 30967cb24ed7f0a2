//! Element types: their names, and the formats of their numbers.
#![forbid(unsafe_code)]

mod float;
mod parse;
mod print;

pub(crate) use float::Float;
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

/// A float format whose name fixes its width.
struct NarrowFloat {
    /// What follows `float` in its name.
    suffix: &'static [u8],
    code: u8,
    bits: u8,
}

const NARROW_FLOATS: [NarrowFloat; 11] = [
    NarrowFloat { suffix: b"8_e4m3fn", code: kDLFloat8_e4m3fn as u8, bits: 8 },
    NarrowFloat { suffix: b"8_e5m2", code: kDLFloat8_e5m2 as u8, bits: 8 },
    NarrowFloat { suffix: b"4_e2m1fn", code: kDLFloat4_e2m1fn as u8, bits: 4 },
    NarrowFloat { suffix: b"8_e8m0fnu", code: kDLFloat8_e8m0fnu as u8, bits: 8 },
    NarrowFloat { suffix: b"8_e3m4", code: kDLFloat8_e3m4 as u8, bits: 8 },
    NarrowFloat { suffix: b"8_e4m3", code: kDLFloat8_e4m3 as u8, bits: 8 },
    NarrowFloat { suffix: b"8_e4m3b11fnuz", code: kDLFloat8_e4m3b11fnuz as u8, bits: 8 },
    NarrowFloat { suffix: b"8_e4m3fnuz", code: kDLFloat8_e4m3fnuz as u8, bits: 8 },
    NarrowFloat { suffix: b"8_e5m2fnuz", code: kDLFloat8_e5m2fnuz as u8, bits: 8 },
    NarrowFloat { suffix: b"6_e2m3fn", code: kDLFloat6_e2m3fn as u8, bits: 6 },
    NarrowFloat { suffix: b"6_e3m2fn", code: kDLFloat6_e3m2fn as u8, bits: 6 },
];

fn custom_type_global(name: &str) -> Result<Function> {
    registry::get(name.as_bytes()).ok_or_else(|| Error::value(format!("Function {name} not found")))
}

impl FromAny for DLDataType {
    type Arg<'a> = Self;

    fn from_any(value: &Value) -> Result<Option<Self>> {
        match value.as_str() {
            Some(text) => parse(text).map(Some),
            None => Ok(value.as_dtype()),
        }
    }
}
