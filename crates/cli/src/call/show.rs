//! Shows a tensor in one line.

use crate::Result;
use half::{bf16, f16};
use std::fmt::Debug;
use tenon::{DataType, Device, Stream, Tensor};

const MOST_SHOWN: usize = 8;

/// The tensor's type and shape, and its first elements if they are of a common type.
pub(super) fn tensor(tensor: &Tensor) -> Result<String> {
    let elements = match tensor.dtype().to_string().as_str() {
        "float32" => first_elements(tensor, f32::from_ne_bytes)?,
        "float64" => first_elements(tensor, f64::from_ne_bytes)?,
        "float16" => first_elements(tensor, |bytes| f16::from_ne_bytes(bytes).to_f32())?,
        "bfloat16" => first_elements(tensor, |bytes| bf16::from_ne_bytes(bytes).to_f32())?,
        "bool" => first_elements(tensor, |[byte]| byte != 0)?,
        "int8" => first_elements(tensor, i8::from_ne_bytes)?,
        "int16" => first_elements(tensor, i16::from_ne_bytes)?,
        "int32" => first_elements(tensor, i32::from_ne_bytes)?,
        "int64" => first_elements(tensor, i64::from_ne_bytes)?,
        "uint8" => first_elements(tensor, u8::from_ne_bytes)?,
        "uint16" => first_elements(tensor, u16::from_ne_bytes)?,
        "uint32" => first_elements(tensor, u32::from_ne_bytes)?,
        "uint64" => first_elements(tensor, u64::from_ne_bytes)?,
        _ => String::new(),
    };
    Ok(format!("{}{:?}{elements}", tensor.dtype(), tensor.shape()))
}

fn first_elements<const BYTES: usize, T: Debug>(
    tensor: &Tensor,
    decode: fn([u8; BYTES]) -> T,
) -> Result<String> {
    let count = tensor.view().len();
    let compact = if tensor.view().is_contiguous() {
        tensor.clone()
    } else {
        Stream::new(Device::CPU)?.upload(tensor)?
    };
    let all_bytes = compact.reinterpret(&[count * BYTES], DataType::of::<u8>())?;
    let bytes: Vec<u8> = all_bytes.slice(0, ..count.min(MOST_SHOWN) * BYTES)?.to_vec()?;
    let (elements, _) = bytes.as_chunks();
    let mut shown: Vec<_> = elements.iter().map(|&bytes| format!("{:?}", decode(bytes))).collect();
    if count > MOST_SHOWN {
        shown.push("...".into());
    }
    Ok(format!(" [{}]", shown.join(", ")))
}
