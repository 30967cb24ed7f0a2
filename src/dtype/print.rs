//! Writes a dtype's name.

use super::{FIRST_CUSTOM_CODE, NARROW_FLOATS, custom_type_global};
use crate::abi::DLDataType;
use crate::abi::DLDataTypeCode::*;
use crate::convert::Str;
use crate::error::{Error, Result, try_concat};
use crate::value::Any;
use crate::value::hash::last_word;

/// Families by their code. Upstream has no name for complex numbers; NumPy's is used.
const FAMILIES: [&[u8]; 7] = [b"int", b"uint", b"float", b"handle", b"bfloat", b"complex", b"bool"];

/// Room for the longest built-in name, `float8_e4m3b11fnuzxvscalex32768`.
#[derive(Default)]
struct Name {
    bytes: [u8; 32],
    length: usize,
}

impl Name {
    #[inline]
    fn push(&mut self, text: &[u8]) {
        for &byte in text {
            self.bytes[self.length] = byte;
            self.length += 1;
        }
    }

    #[inline]
    fn push_number(&mut self, mut number: u16) {
        let start = self.length;
        self.length += 1 + number.checked_ilog10().unwrap_or(0) as usize;
        for digit in self.bytes[start..self.length].iter_mut().rev() {
            (*digit, number) = (b'0' + (number % 10) as u8, number / 10);
        }
    }

    #[inline]
    fn push_lanes(&mut self, lanes: u16) {
        let lanes = lanes as i16;
        if lanes.unsigned_abs() > 1 {
            self.push(if lanes < 0 { b"xvscalex" } else { b"x" });
            self.push_number(lanes.unsigned_abs());
        }
    }

    #[inline]
    fn text(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}

/// A name that fits inside a value, as the usual ones do. It is put together in a register, since
/// reading a word straight after writing its bytes one by one stalls the processor.
#[inline]
fn short_name(DLDataType { code, bits, lanes }: DLDataType) -> Option<Any> {
    let family = FAMILIES[..=kDLFloat as usize].get(usize::from(code))?;
    if lanes != 1 || bits >= 100 {
        return None;
    }
    let tens = u64::from(b'0' + bits / 10);
    let units = u64::from(b'0' + bits % 10);
    let (digits, count) = if bits < 10 { (units, 1) } else { (tens | units << 8, 2) };
    let word = last_word(family) | digits << (8 * family.len());
    Any::small_str(&word.to_le_bytes(), family.len() + count)
}

/// The name, as a string value. That of `void` is empty.
#[inline]
pub(crate) fn name(dtype: DLDataType) -> Result<Any> {
    short_name(dtype).map_or_else(|| any_name(dtype), Ok)
}

fn any_name(dtype: DLDataType) -> Result<Any> {
    let DLDataType { code, bits, lanes } = dtype;
    let mut name = Name::default();
    if code == kDLOpaqueHandle as u8 {
        return Any::str(if bits == 0 && lanes == 0 { "" } else { "handle" });
    }
    let bcomplex = (code == kDLBcomplex as u8).then_some(&b"bcomplex"[..]);
    if let Some(family) = FAMILIES.get(usize::from(code)).copied().or(bcomplex) {
        name.push(family);
        if code != kDLBool as u8 || bits != 8 {
            name.push_number(bits.into());
        }
    } else if let Some((format, ..)) = NARROW_FLOATS.iter().find(|format| format.1 == code) {
        name.push(b"float");
        name.push(format);
    } else {
        return custom_name(dtype);
    }
    name.push_lanes(lanes);
    Any::str(name.text())
}

#[cold]
fn custom_name(DLDataType { code, bits, lanes }: DLDataType) -> Result<Any> {
    if code < FIRST_CUSTOM_CODE {
        return Err(Error::value(format!("DLDataType contains unknown type_code={code}")));
    }
    let custom =
        custom_type_global("dtype.get_custom_type_name")?.call(&[i32::from(code).into()])?;
    let mut size = Name::default();
    size.push_number(bits.into());
    size.push_lanes(lanes);
    Any::str(try_concat(&[b"custom[", custom.cast::<Str>()?.0, b"]", size.text()])?)
}

#[test]
fn short_names_are_the_general_ones() {
    for (code, bits) in (0..=2).flat_map(|code| (0..100).map(move |bits| (code, bits))) {
        let dtype = DLDataType { code, bits, lanes: 1 };
        assert!(short_name(dtype).unwrap().is_identical(&any_name(dtype).unwrap()));
    }
}
