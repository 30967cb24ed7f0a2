//! A kernel's declared parameters, and the bytes that arguments become.
#![forbid(unsafe_code)]

use crate::device::device::Device;
use crate::device::registry::Named;
use crate::error::{Error, Lossy, Result, try_collect};
use crate::value::AnyView;
use std::fmt;

/// The most that any driver takes, for all parameters together.
const MAX_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Parameter {
    Pointer,
    Bool,
    /// This variant and those below have a size in bytes.
    Int(usize),
    UInt(usize),
    Float(usize),
    Bytes(usize),
}

const NAMED: [(&str, Parameter); 12] = [
    ("pointer", Parameter::Pointer),
    ("bool", Parameter::Bool),
    ("int8", Parameter::Int(1)),
    ("int16", Parameter::Int(2)),
    ("int32", Parameter::Int(4)),
    ("int64", Parameter::Int(8)),
    ("uint8", Parameter::UInt(1)),
    ("uint16", Parameter::UInt(2)),
    ("uint32", Parameter::UInt(4)),
    ("uint64", Parameter::UInt(8)),
    ("float32", Parameter::Float(4)),
    ("float64", Parameter::Float(8)),
];

/// An argument as the kernel takes it.
pub(super) enum Packed<'a> {
    /// In its low bytes.
    Scalar(u64),
    Bytes(&'a [u8]),
}

/// Reads a list such as `pointer, int32, bytes128`.
pub(super) fn parse(list: &[u8]) -> Result<Vec<Parameter>> {
    let list = str::from_utf8(list).map_err(|_| {
        Error::value(format!("`{:.64}` is no parameter type: it is not UTF-8", Lossy(list)))
    })?;
    if list.trim().is_empty() {
        return Ok(Vec::new());
    }
    let parse_one = |name: &str| {
        let size = name.strip_prefix("bytes").and_then(|size| size.parse().ok());
        let bytes = size.filter(|size| (1..=MAX_BYTES).contains(size)).map(Parameter::Bytes);
        let named = NAMED.iter().find(|known| known.0 == name).map(|known| known.1);
        named.or(bytes).ok_or_else(|| {
            Error::value(format!(
                "`{name:.64}` is no parameter type: use pointer, bool, int8 to int64, uint8 to \
                 uint64, float32, float64 or bytesN"
            ))
        })
    };
    try_collect(list.split(',').map(str::trim).map(parse_one))
}

impl fmt::Display for Parameter {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match NAMED.iter().find(|known| known.1 == *self) {
            Some((name, _)) => out.write_str(name),
            None => write!(out, "bytes{}", self.size()),
        }
    }
}

impl Parameter {
    pub(super) fn size(self) -> usize {
        match self {
            Self::Pointer => size_of::<usize>(),
            Self::Bool => 1,
            Self::Int(size) | Self::UInt(size) | Self::Float(size) | Self::Bytes(size) => size,
        }
    }

    /// An integer past 64 signed bits, from its two's-complement words, the lowest first. `None` if
    /// it is out of range.
    #[cold]
    fn pack_big_int(self, words: &[[u8; 8]]) -> Option<u64> {
        let (rest, [low, high]) = words.split_last_chunk()?;
        let top =
            i128::from(i64::from_le_bytes(*high)) << 64 | i128::from(u64::from_le_bytes(*low));
        // The top two words decide a float, with a sticky bit for the rest.
        let sticky = i128::from(rest.iter().any(|word| *word != [0; 8]));
        let float = rest.iter().fold((top | sticky) as f64, |float, _| float * 2f64.powi(64));
        match self {
            Self::UInt(8) if rest.is_empty() => u64::try_from(top).ok(),
            Self::Float(4) => float.is_finite().then(|| (float as f32).to_bits().into()),
            Self::Float(_) => float.is_finite().then(|| float.to_bits()),
            _ => None,
        }
    }

    /// `at` and `kernel` are for the error.
    #[inline]
    pub(super) fn pack<'a>(
        self,
        arg: &'a AnyView<'_>,
        device: &Device,
        (at, kernel): (usize, &[u8]),
    ) -> Result<Packed<'a>> {
        let refuse = |kind, why: fmt::Arguments| {
            Err(Error::new(kind, format!("argument #{at} of kernel `{}` {why}", Lossy(kernel))))
        };
        let float = || arg.as_float().or(arg.as_int().map(|int| int as f64));
        let packed = match (self, arg.as_int()) {
            (Self::Pointer, None) if let Some(tensor) = arg.as_dltensor() => {
                if !device.reaches(tensor.device) {
                    let (theirs, ours) = (Named(tensor.device), Named(device.id));
                    return refuse("ValueError", format_args!("is on {theirs}, not {ours}"));
                }
                Some((tensor.data as u64).wrapping_add(tensor.byte_offset))
            }
            (Self::Pointer, None) => {
                arg.as_pointer().map(|at| at as u64).or(arg.is_none().then_some(0))
            }
            (Self::Int(_) | Self::UInt(_) | Self::Float(_), None)
                if let Some(words) = arg.as_int_words() =>
            {
                let Some(bits) = self.pack_big_int(words) else {
                    return refuse("ValueError", format_args!("is out of range for {self}"));
                };
                Some(bits)
            }
            (Self::Bool, int) => int.map(|int| u64::from(int != 0)),
            (Self::Pointer | Self::Int(8) | Self::UInt(8), int) => int.map(|int| int as u64),
            (Self::Int(size) | Self::UInt(size), Some(int)) => {
                let lowest = if self == Self::Int(size) { -1 << (8 * size - 1) } else { 0 };
                if !(lowest..lowest + (1 << (8 * size))).contains(&int) {
                    return refuse("ValueError", format_args!("is {int}, which is no {self}"));
                }
                Some(int as u64)
            }
            (Self::Float(4), _) => float().map(|float| (float as f32).to_bits().into()),
            (Self::Float(_), _) => float().map(f64::to_bits),
            _ => None,
        };
        match (packed, self) {
            (Some(bits), _) => Ok(Packed::Scalar(bits)),
            (_, Self::Bytes(size)) if let Some(bytes) = arg.as_bytes() => {
                if bytes.len() != size {
                    return refuse(
                        "ValueError",
                        format_args!("has {} bytes, not {size}", bytes.len()),
                    );
                }
                Ok(Packed::Bytes(bytes))
            }
            _ => refuse("TypeError", format_args!("must be {self}, but is {}", arg.type_key())),
        }
    }
}
