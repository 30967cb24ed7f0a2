//! A kernel's declared parameters, and the bytes that arguments become.
#![forbid(unsafe_code)]

use super::tensor_map::MapOptions;
use crate::device::device::Device;
use crate::device::registry::DeviceName;
use crate::error::{Error, Lossy, Result, try_collect};
use crate::value::AnyView;
use half::{bf16, f16};
use std::ffi::c_void;
use std::fmt;

/// The most that any driver takes, for all parameters together.
const MAX_BYTES: usize = 32 << 10;

pub(crate) enum Parameter {
    Pointer,
    Bool,
    BFloat16,
    /// It takes a tensor, whose map is made at each launch.
    TensorMap(Box<MapOptions>),
    /// This variant and those below have a size in bytes.
    Int(usize),
    UInt(usize),
    Float(usize),
    Bytes(usize),
    /// A scalar of which only the size is known, so the argument's own type decides what is passed.
    Number(usize),
}

/// An argument as the kernel takes it.
pub(super) enum Packed<'a> {
    /// In its low bytes.
    Scalar(u64),
    Bytes(&'a [u8]),
    TensorMap(Box<[u8; 128]>),
}

impl Packed<'_> {
    #[inline]
    pub(super) fn address(&self) -> *const c_void {
        match self {
            Self::Scalar(bits) => std::ptr::from_ref(bits).cast(),
            Self::Bytes(bytes) => bytes.as_ptr().cast(),
            Self::TensorMap(bytes) => bytes.as_ptr().cast(),
        }
    }
}

/// Reads a list such as `pointer, int32, bytes128`.
pub(super) fn parse(list: &[u8]) -> Result<Vec<Parameter>> {
    let list = str::from_utf8(list).map_err(|_| {
        Error::value(format!("`{:.64}` is no parameter type: it is not UTF-8", Lossy(list)))
    })?;
    if list.trim().is_empty() {
        return Ok(Vec::new());
    }
    try_collect(list.split(',').map(str::trim).map(parse_one))
}

fn parse_one(name: &str) -> Result<Parameter> {
    if let Some(options) = name.strip_prefix("tensor_map(").and_then(|it| it.strip_suffix(')')) {
        return Ok(Parameter::TensorMap(Box::new(MapOptions::parse(options)?)));
    }
    let (kind, number) = name.split_at(name.find(char::is_numeric).unwrap_or(name.len()));
    Ok(match (kind, number.parse::<usize>()) {
        _ if name == "pointer" => Parameter::Pointer,
        _ if name == "bool" => Parameter::Bool,
        ("int", Ok(bits @ (8 | 16 | 32 | 64))) => Parameter::Int(bits / 8),
        ("uint", Ok(bits @ (8 | 16 | 32 | 64))) => Parameter::UInt(bits / 8),
        ("float", Ok(bits @ (16 | 32 | 64))) => Parameter::Float(bits / 8),
        ("bfloat", Ok(16)) => Parameter::BFloat16,
        ("bytes", Ok(size @ 1..=MAX_BYTES)) => Parameter::Bytes(size),
        _ => {
            return Err(Error::value(format!(
                "`{name:.64}` is no parameter type: use pointer, bool, int8 to int64, uint8 to \
                 uint64, float16 to float64, bfloat16, bytesN or tensor_map(box=AxB)"
            )));
        }
    })
}

impl fmt::Display for Parameter {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pointer => out.write_str("pointer"),
            Self::Bool => out.write_str("bool"),
            Self::BFloat16 => out.write_str("bfloat16"),
            Self::TensorMap(_) => out.write_str("a tensor for its tensor_map"),
            Self::Int(size) => write!(out, "int{}", 8 * size),
            Self::UInt(size) => write!(out, "uint{}", 8 * size),
            Self::Float(size) => write!(out, "float{}", 8 * size),
            Self::Bytes(size) => write!(out, "bytes{size}"),
            Self::Number(size) => write!(out, "a number of {size} bytes"),
        }
    }
}

impl Parameter {
    pub(crate) fn size(&self) -> usize {
        match *self {
            Self::Pointer => size_of::<usize>(),
            Self::Bool => 1,
            Self::BFloat16 => 2,
            Self::TensorMap(_) => 128,
            Self::Int(size)
            | Self::UInt(size)
            | Self::Float(size)
            | Self::Bytes(size)
            | Self::Number(size) => size,
        }
    }

    /// The bits of the nearest value. `None` unless this is a floating type.
    #[inline]
    pub(crate) fn pack_float(&self, value: f64) -> Option<u64> {
        match self {
            Self::BFloat16 => Some(bf16::from_f64(value).to_bits().into()),
            Self::Float(2) => Some(f16::from_f64(value).to_bits().into()),
            Self::Float(4) | Self::Number(4) => Some((value as f32).to_bits().into()),
            Self::Float(8) | Self::Number(8) => Some(value.to_bits()),
            _ => None,
        }
    }

    /// An integer past 64 signed bits, from its two's-complement words, the lowest first. `None` if
    /// it is out of range.
    #[cold]
    fn pack_big_int(&self, words: &[[u8; 8]]) -> Option<u64> {
        let (rest, [low, high]) = words.split_last_chunk()?;
        let top =
            i128::from(i64::from_le_bytes(*high)) << 64 | i128::from(u64::from_le_bytes(*low));
        // The top two words decide a float, with a sticky bit for the rest.
        let sticky = i128::from(rest.iter().any(|word| *word != [0; 8]));
        let float = rest.iter().fold((top | sticky) as f64, |float, _| float * 2f64.powi(64));
        match self {
            Self::UInt(8) if rest.is_empty() => u64::try_from(top).ok(),
            Self::Float(_) | Self::BFloat16 if float.is_finite() => self.pack_float(float),
            _ => None,
        }
    }

    /// `at` and `kernel` are for the error.
    #[inline]
    pub(super) fn pack<'a>(
        &self,
        arg: &'a AnyView<'_>,
        device: &Device,
        (at, kernel): (usize, &[u8]),
    ) -> Result<Packed<'a>> {
        let refuse = |kind, why: fmt::Arguments| {
            Error::new(kind, format!("argument #{at} of kernel `{}` {why}", Lossy(kernel)))
        };
        let reach = |place| {
            if device.reaches(place) {
                return Ok(());
            }
            let theirs = DeviceName(place);
            let ours = DeviceName(device.id);
            Err(refuse("ValueError", format_args!("is on {theirs}, not {ours}")))
        };
        let bits = match (self, arg.as_int()) {
            (Self::Pointer | Self::Number(8), None) if let Some(tensor) = arg.as_dltensor() => {
                reach(tensor.device)?;
                Some((tensor.data as u64).wrapping_add(tensor.byte_offset))
            }
            (Self::Pointer, None) => {
                arg.as_pointer().map(|at| at as u64).or(arg.is_none().then_some(0))
            }
            (Self::TensorMap(options), _) if let Some(tensor) = arg.tensor_layout() => {
                let tensor = tensor?;
                reach(tensor.raw.device)?;
                let place = format_args!("argument #{at} of kernel `{}`", Lossy(kernel));
                let map = options.encode(device, tensor).map_err(|why| why.within(place))?;
                return Ok(Packed::TensorMap(Box::new(map)));
            }
            (&Self::Bytes(size), _) if let Some(bytes) = arg.as_bytes() => {
                if bytes.len() != size {
                    return Err(refuse(
                        "ValueError",
                        format_args!("has {} bytes, not {size}", bytes.len()),
                    ));
                }
                return Ok(Packed::Bytes(bytes));
            }
            (Self::Int(_) | Self::UInt(_) | Self::Float(_) | Self::BFloat16, None)
                if let Some(words) = arg.as_int_words() =>
            {
                let too_large = || refuse("ValueError", format_args!("is out of range for {self}"));
                Some(self.pack_big_int(words).ok_or_else(too_large)?)
            }
            (Self::Bool, int) => int.map(|int| u64::from(int != 0)),
            (Self::Pointer | Self::Int(8) | Self::UInt(8) | Self::Number(8), Some(int)) => {
                Some(int as u64)
            }
            (&(Self::Int(size) | Self::UInt(size) | Self::Number(size)), Some(int)) => {
                let lowest = if matches!(self, Self::UInt(_)) { 0 } else { -1 << (8 * size - 1) };
                if !(lowest..lowest + (1 << (8 * size))).contains(&int) {
                    return Err(refuse("ValueError", format_args!("is {int}, which is no {self}")));
                }
                Some(int as u64)
            }
            (_, Some(int)) => self.pack_float(int as f64),
            (_, None) => arg.as_float().and_then(|float| self.pack_float(float)),
        };
        bits.map(Packed::Scalar).ok_or_else(|| {
            refuse("TypeError", format_args!("must be {self}, but is {}", arg.type_key()))
        })
    }
}
