//! Writes a dtype's name.

use super::{FIRST_CUSTOM_CODE, NARROW_FLOATS, custom_type_global};
use crate::abi::DLDataType;
use crate::abi::DLDataTypeCode::*;
use crate::convert::Str;
use crate::error::{Error, Result, try_concat};
use crate::value::Any;
use crate::value::hash::last_word;
use smallvec::SmallVec;

/// Families by their code. Upstream has no name for complex numbers; NumPy's is used.
const FAMILIES: [&[u8]; 7] = [b"int", b"uint", b"float", b"handle", b"bfloat", b"complex", b"bool"];

/// It has room inline for the longest built-in name, `float8_e4m3b11fnuzxvscalex32768`.
type NameBuffer = SmallVec<[u8; 32]>;

fn push_number(name: &mut NameBuffer, number: u16) {
    name.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// Negative lanes are those of a scalable vector.
fn push_lanes(name: &mut NameBuffer, lanes: u16) {
    let lanes = lanes as i16;
    if lanes.unsigned_abs() > 1 {
        name.extend_from_slice(if lanes < 0 { b"xvscalex" } else { b"x" });
        push_number(name, lanes.unsigned_abs());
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

/// Not inlined, so that a short name needs no stack for the buffer.
#[inline(never)]
fn any_name(dtype: DLDataType) -> Result<Any> {
    let DLDataType { code, bits, lanes } = dtype;
    if code == kDLOpaqueHandle as u8 {
        return Any::str(if bits == 0 && lanes == 0 { "" } else { "handle" });
    }
    let mut name = NameBuffer::new();
    let bcomplex = (code == kDLBcomplex as u8).then_some(&b"bcomplex"[..]);
    if let Some(family) = FAMILIES.get(usize::from(code)).copied().or(bcomplex) {
        name.extend_from_slice(family);
        if code != kDLBool as u8 || bits != 8 {
            push_number(&mut name, bits.into());
        }
    } else if let Some(format) = NARROW_FLOATS.iter().find(|format| format.code == code) {
        name.extend_from_slice(b"float");
        name.extend_from_slice(format.suffix);
    } else {
        return custom_name(dtype);
    }
    push_lanes(&mut name, lanes);
    Any::str(name)
}

#[cold]
fn custom_name(DLDataType { code, bits, lanes }: DLDataType) -> Result<Any> {
    if code < FIRST_CUSTOM_CODE {
        return Err(Error::value(format!("DLDataType contains unknown type_code={code}")));
    }
    let custom =
        custom_type_global("dtype.get_custom_type_name")?.call(&[i32::from(code).into()])?;
    let mut size = NameBuffer::new();
    push_number(&mut size, bits.into());
    push_lanes(&mut size, lanes);
    Any::str(try_concat(&[b"custom[", custom.cast::<Str>()?.0, b"]", &size])?)
}

#[test]
fn short_names_are_the_general_ones() {
    for (code, bits) in (0..=2).flat_map(|code| (0..100).map(move |bits| (code, bits))) {
        let dtype = DLDataType { code, bits, lanes: 1 };
        assert!(short_name(dtype).unwrap().is_identical(&any_name(dtype).unwrap()));
    }
}
