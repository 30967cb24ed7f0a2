//! Shows a tensor in one line.

use crate::Result;
use std::fmt::Debug;
use tenon::{DataType, Device, Element, Stream, Tensor};

const SHOWN: usize = 8;

/// Its type and shape, and its first elements if they are of a common type.
pub(super) fn tensor(tensor: &Tensor) -> Result<String> {
    let elements = match tensor.dtype().to_string().as_str() {
        "float32" => first(tensor, |x: f32| x),
        "float64" => first(tensor, |x: f64| x),
        "float16" => first(tensor, from_half),
        "bfloat16" => first(tensor, |bits: u16| f32::from_bits(u32::from(bits) << 16)),
        "bool" => first(tensor, |byte: u8| byte != 0),
        "int8" => first(tensor, |x: i8| x),
        "int16" => first(tensor, |x: i16| x),
        "int32" => first(tensor, |x: i32| x),
        "int64" => first(tensor, |x: i64| x),
        "uint8" => first(tensor, |x: u8| x),
        "uint16" => first(tensor, |x: u16| x),
        "uint32" => first(tensor, |x: u32| x),
        "uint64" => first(tensor, |x: u64| x),
        _ => Ok(String::new()),
    };
    Ok(format!("{}{:?}{}", tensor.dtype(), tensor.shape(), elements?))
}

fn first<T: Element, Shown: Debug>(tensor: &Tensor, decode: fn(T) -> Shown) -> Result<String> {
    let is_contiguous = tensor.view().is_contiguous();
    let compact =
        if is_contiguous { tensor.clone() } else { Stream::new(Device::CPU)?.upload(tensor)? };
    let view = compact.view();
    let shape = [view.len().min(SHOWN)];
    let more = if view.len() > SHOWN { ", ..." } else { "" };
    // SAFETY: these are the first elements of the owner, and `T` is as wide as they are.
    let start = unsafe {
        Tensor::from_raw_parts(
            view.data_ptr(),
            &shape,
            DataType::of::<T>(),
            view.device(),
            compact.clone(),
        )
    }?;
    let elements: Vec<_> =
        start.to_vec()?.into_iter().map(|x| format!("{:?}", decode(x))).collect();
    Ok(format!(" [{}{more}]", elements.join(", ")))
}

fn from_half(bits: u16) -> f32 {
    let exponent = i32::from(bits >> 10 & 0x1f);
    let fraction = f32::from(bits & 0x3ff) / 1024.0;
    let magnitude = match exponent {
        0 => fraction * 2f32.powi(-14),
        31 if fraction == 0.0 => f32::INFINITY,
        31 => f32::NAN,
        _ => (1.0 + fraction) * 2f32.powi(exponent - 15),
    };
    if bits >> 15 == 0 { magnitude } else { -magnitude }
}
