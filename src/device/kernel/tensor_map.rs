//! Describes a tensor to CUDA's copy engine, from options such as `box=64x64 swizzle=128`.
#![forbid(unsafe_code)]

use crate::abi::{DLDataType, DLDataTypeCode};
use crate::device::Device;
use crate::device::hal::{TensorMap, Tile};
use crate::error::{Error, Result};
use crate::tensor::Layout;
use std::str::FromStr;

const MAX_RANK: usize = 5;

/// Lists are in the tensor's own order, with the outermost axis first.
#[derive(Default)]
pub(crate) struct MapOptions {
    tile: Vec<u32>,
    steps: Vec<u32>,
    /// These four make an im2col map, in place of `tile`.
    pixels: u32,
    channels: u32,
    lower: Vec<i32>,
    upper: Vec<i32>,
    /// The rest are numbered as the driver's enums are.
    interleave: u32,
    swizzle: u32,
    promotion: u32,
    fill: u32,
}

fn list<T: FromStr>(text: &str) -> Option<Vec<T>> {
    let items = text.split('x').take(MAX_RANK + 1).map(|item| item.parse().ok());
    items.collect::<Option<Vec<T>>>().filter(|items| items.len() <= MAX_RANK)
}

fn position(choices: &[&str], value: &str) -> Option<u32> {
    choices.iter().position(|&choice| choice == value).map(|at| at as u32)
}

/// The driver's order, with the innermost axis first, and then zeros.
fn reversed<T: Copy + Default, const N: usize>(items: &[T]) -> [T; N] {
    std::array::from_fn(|axis| items.iter().rev().nth(axis).copied().unwrap_or_default())
}

impl MapOptions {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let mut options = Self::default();
        for word in text.split_whitespace() {
            options.set(word).ok_or_else(|| {
                Error::value(format!(
                    "`{word:.64}` is no option of a tensor map: use box=AxB, steps=AxB, \
                     swizzle=32|64|128, interleave=16|32, promotion=64|128|256, fill=nan, and for \
                     im2col pixels=N, channels=N, lower=AxB and upper=AxB"
                ))
            })?;
        }
        if options.tile.is_empty() == (options.pixels == 0) {
            return Err(Error::value("a tensor map has either box=AxB, or for im2col pixels=N"));
        }
        Ok(options)
    }

    fn set(&mut self, word: &str) -> Option<()> {
        let (key, value) = word.split_once('=')?;
        match key {
            "box" => self.tile = list(value)?,
            "steps" => self.steps = list(value)?,
            "pixels" => self.pixels = value.parse().ok()?,
            "channels" => self.channels = value.parse().ok()?,
            "lower" => self.lower = list(value)?,
            "upper" => self.upper = list(value)?,
            "interleave" => self.interleave = position(&["0", "16", "32"], value)?,
            "swizzle" => self.swizzle = position(&["0", "32", "64", "128"], value)?,
            "promotion" => self.promotion = position(&["0", "64", "128", "256"], value)?,
            "fill" => self.fill = position(&["zero", "nan"], value)?,
            _ => return None,
        }
        Some(())
    }

    /// The 128 bytes that a kernel on `device` takes. They hold the tensor's address.
    pub(crate) fn encode(&self, device: &Device, tensor: Layout<'_>) -> Result<[u8; 128]> {
        let map = self.describe(tensor)?;
        device.encode_tensor_map(&map).map_err(|why| why.within(format_args!("{map:?}")))
    }

    fn describe(&self, tensor: Layout<'_>) -> Result<TensorMap> {
        let rank = tensor.shape.len();
        if !(1..=MAX_RANK).contains(&rank) {
            return Err(Error::value(format!("a tensor map has 1 to {MAX_RANK} axes, not {rank}")));
        }
        let sized = |name: &str, given: usize, wanted: usize| {
            if given == wanted || given == 0 {
                return Ok(());
            }
            Err(Error::value(format!("`{name}` has {given} sizes, for a tensor of {rank} axes")))
        };
        sized("box", self.tile.len(), rank)?;
        sized("steps", self.steps.len(), rank)?;
        sized("lower", self.lower.len(), rank.saturating_sub(2))?;
        sized("upper", self.upper.len(), rank.saturating_sub(2))?;
        let tile = if self.tile.is_empty() {
            let Self { pixels, channels, .. } = *self;
            Tile::Im2col {
                lower: reversed(&self.lower),
                upper: reversed(&self.upper),
                pixels,
                channels,
            }
        } else {
            Tile::Box(reversed(&self.tile))
        };
        Ok(TensorMap {
            data_type: driver_data_type(tensor.raw.dtype)?,
            rank,
            address: tensor.first_address() as usize,
            sizes: reversed(tensor.shape).map(|size: i64| size as u64),
            strides: byte_strides(tensor)?,
            steps: if self.steps.is_empty() { [1; MAX_RANK] } else { reversed(&self.steps) },
            tile,
            modes: [self.interleave, self.swizzle, self.promotion, self.fill],
        })
    }
}

/// Of each axis but the last, the innermost first.
fn byte_strides(tensor: Layout<'_>) -> Result<[u64; MAX_RANK - 1]> {
    let last = tensor.shape.len() - 1;
    let stride = |axis: usize| match tensor.strides {
        Some(strides) => strides[axis],
        None => tensor.shape[axis + 1..].iter().fold(1, |all, &size| size.saturating_mul(all)),
    };
    if stride(last) != 1 && tensor.shape[last] > 1 {
        return Err(Error::value("a tensor map needs a tensor whose last stride is 1"));
    }
    let mut strides = [0; MAX_RANK - 1];
    for (bytes, axis) in strides.iter_mut().zip((0..last).rev()) {
        let elements = u64::try_from(stride(axis))
            .map_err(|_| Error::value("a tensor map cannot have a negative stride"))?;
        *bytes = elements.saturating_mul(tensor.raw.dtype.bits.into()) / 8;
    }
    Ok(strides)
}

/// A `CUtensorMapDataType`. The driver only moves elements, so all of one byte are alike.
pub(crate) fn driver_data_type(dtype: DLDataType) -> Result<u32> {
    use DLDataTypeCode::*;
    const TYPES: [(DLDataTypeCode, u8, u32); 10] = [
        (kDLUInt, 16, 1),
        (kDLUInt, 32, 2),
        (kDLInt, 32, 3),
        (kDLUInt, 64, 4),
        (kDLInt, 64, 5),
        (kDLFloat, 16, 6),
        (kDLFloat, 32, 7),
        (kDLFloat, 64, 8),
        (kDLBfloat, 16, 9),
        (kDLFloat4_e2m1fn, 4, 14),
    ];
    const ANY_BYTE: u32 = 0;
    let DLDataType { code, bits, lanes } = dtype;
    if lanes == 1 && bits == 8 {
        return Ok(ANY_BYTE);
    }
    for (known_code, known_bits, data_type) in TYPES {
        if lanes == 1 && code == known_code as u8 && bits == known_bits {
            return Ok(data_type);
        }
    }
    Err(Error::value(format!(
        "a map cannot hold dtype code {code}, of {bits} bits and {lanes} lanes"
    )))
}
