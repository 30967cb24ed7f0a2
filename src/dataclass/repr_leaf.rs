//! Prints the values that have no children to walk.
#![forbid(unsafe_code)]

use crate::abi::{DLDevice, DLTensor, TVMFFIShapeCell, index};
use crate::convert::{Str, Text, to_decimal};
use crate::dtype;
use crate::error::{Error, Lossy, Result, TryPush, require_memory, try_concat};
use crate::function::FunctionObj;
use crate::object::{invalid_object, kwargs_object};
use crate::reflect::{AccessKind, AccessPathObj, AccessStepObj};
use crate::value::{AnyView, Value};

/// Appends the text of a value that has no children. For any other value it returns false.
pub(super) fn write_leaf(out: &mut Vec<u8>, value: &Value) -> Result<bool> {
    if let Some(text) = value.as_str() {
        write_string(out, text)?;
    } else if let Some(bytes) = value.as_bytes() {
        write_bytes(out, bytes)?;
    } else if let Some(text) = leaf_text(value)? {
        out.try_reserve(text.len())?;
        out.extend_from_slice(text.as_bytes());
    } else {
        return Ok(false);
    }
    Ok(true)
}

fn leaf_text(value: &Value) -> Result<Option<String>> {
    let is = |marker| value.is_identical(&AnyView::from(marker));
    let text = if let Some(float) = value.as_float() {
        float_text(float)
    } else if let Some(dtype) = value.as_dtype() {
        dtype::name(dtype)?.cast::<Str>()?.to_string()
    } else if let Some(device) = value.as_device() {
        device_text(device)
    } else if let Some(name) = value.downcast().and_then(FunctionObj::name) {
        format!("ffi.Function({})", Lossy(&name))
    } else if let Some(shape) = value.downcast::<TVMFFIShapeCell>() {
        format!("Shape({})", extents_text(shape.extents())?)
    } else if let Some(tensor) = value.downcast::<DLTensor>() {
        let shape = extents_text(tensor.layout()?.shape)?;
        let dtype = dtype::name(tensor.dtype)?;
        format!("{}[{shape}]@{}", dtype.cast::<Str>()?, device_text(tensor.device))
    } else {
        match value.type_index() {
            index::INT => (value.payload() as i64).to_string(),
            index::BOOL => if value.payload() != 0 { "True" } else { "False" }.into(),
            index::BIG_INT => to_decimal(value)?,
            ..index::OBJECT => value.type_key().into(),
            index::OBJECT if is(invalid_object()) => "<MISSING>".into(),
            index::OBJECT if is(kwargs_object()) => "<KWARGS>".into(),
            _ => return Ok(None),
        }
    };
    Ok(Some(text))
}

/// Formats a float as C's `%g` does, whatever the locale.
fn float_text(float: f64) -> String {
    let scientific = format!("{float:.5e}");
    let Some((digits, exponent)) = scientific.split_once('e') else {
        let sign = if float.is_sign_negative() { "-" } else { "" };
        return format!("{sign}{}", if float.is_nan() { "nan" } else { "inf" });
    };
    let trimmed = |digits: &str| {
        if !digits.contains('.') {
            return digits.to_owned();
        }
        digits.trim_end_matches('0').trim_end_matches('.').to_owned()
    };
    match exponent.parse::<i32>().unwrap_or_default() {
        exponent @ -4..6 => trimmed(&format!("{float:.*}", (5 - exponent) as usize)),
        exponent => format!("{}e{exponent:+03}", trimmed(digits)),
    }
}

pub(crate) fn device_text(DLDevice { device_type, device_id }: DLDevice) -> String {
    let name = match device_type {
        1 => "cpu",
        2 => "cuda",
        3 => "cuda_host",
        4 => "opencl",
        7 => "vulkan",
        8 => "metal",
        9 => "vpi",
        10 => "rocm",
        11 => "rocm_host",
        12 => "ext_dev",
        13 => "cuda_managed",
        14 => "oneapi",
        15 => "webgpu",
        16 => "hexagon",
        17 => "maia",
        18 => "trn",
        19 => "tpu",
        _ => "unknown",
    };
    format!("{name}:{device_id}")
}

fn extents_text(extents: &[i64]) -> Result<String> {
    // The text of each extent, joined and then copied.
    require_memory(extents.len() * 128, "a shape's text")?;
    Ok(extents.iter().map(i64::to_string).collect::<Vec<_>>().join(", "))
}

/// `\x`, `\u` or `\U`, and as many hexadecimal digits as that takes.
fn write_escape(out: &mut Vec<u8>, letter: u8, digits: u32, code: u32) {
    out.extend([b'\\', letter]);
    for at in (0..digits).rev() {
        let digit = (code >> (4 * at)) & 15;
        out.push(b"0123456789abcdef"[digit as usize]);
    }
}

/// Reserves room for `text` as a quoted literal, in which no byte takes more than four.
fn reserve_for(out: &mut Vec<u8>, text: &[u8]) -> Result<()> {
    let escaped = text.iter().filter(|byte| !is_plain(**byte)).count();
    Ok(out.try_reserve(text.len() + 3 * escaped + 3)?)
}

fn is_plain(byte: u8) -> bool {
    matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\')
}

/// A Python string literal, in ASCII.
fn write_string(out: &mut Vec<u8>, text: &[u8]) -> Result<()> {
    reserve_for(out, text)?;
    out.push(b'"');
    for chunk in text.utf8_chunks() {
        for letter in chunk.valid().chars() {
            match letter {
                '"' | '\\' => out.extend([b'\\', letter as u8]),
                '\t' => out.extend(b"\\t"),
                '\n' => out.extend(b"\\n"),
                '\r' => out.extend(b"\\r"),
                ' '..='~' => out.push(letter as u8),
                ..='\x7f' => write_escape(out, b'x', 2, letter.into()),
                ..='\u{ffff}' => write_escape(out, b'u', 4, letter.into()),
                _ => write_escape(out, b'U', 8, letter.into()),
            }
        }
        for &byte in chunk.invalid() {
            write_escape(out, b'x', 2, byte.into());
        }
    }
    out.push(b'"');
    Ok(())
}

fn write_bytes(out: &mut Vec<u8>, bytes: &[u8]) -> Result<()> {
    reserve_for(out, bytes)?;
    out.extend(b"b\"");
    for &byte in bytes {
        if is_plain(byte) { out.push(byte) } else { write_escape(out, b'x', 2, byte.into()) }
    }
    out.push(b'"');
    Ok(())
}

/// AccessStep's `__ffi_repr__`: `.name`, `[key]` or `[<missing:key>]`.
pub(crate) fn step_repr(step: &AccessStepObj, repr: &FunctionObj) -> Result<Text> {
    let key = step.key.get();
    let (open, key, close) = match step.known_kind() {
        Some(AccessKind::Attr) => (".", key, ""),
        Some(AccessKind::ArrayItem | AccessKind::MapItem) => ("[", repr.call_with([&key])?, "]"),
        Some(_) => ("[<missing:", repr.call_with([&key])?, ">]"),
        None => return Err(Error::value(format!("{} is no kind of AccessStep", step.kind.get()))),
    };
    Text::new(try_concat(&[open.as_bytes(), key.cast::<Str>()?.0, close.as_bytes()])?)
}

/// AccessPath's `__ffi_repr__`.
pub(crate) fn path_repr(path: &AccessPathObj, repr: &FunctionObj) -> Result<Text> {
    let mut out = b"<root>".to_vec();
    for step in path.steps()? {
        let text = step_repr(&step, repr)?;
        out.try_extend(text.cast::<Str>()?.0.iter().copied())?;
    }
    Text::new(out)
}
