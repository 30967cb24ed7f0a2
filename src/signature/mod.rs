//! Signatures: one line that says what a function takes, and what it does with each tensor.
//!
//! ```text
//! cpu: x: T=float32|bfloat16[..., n], weight: T[n], out y: T[..., n], eps: float = 1e-5
//! ```
//!
//! The text lives in built libraries, so whatever parses today must always parse, and mean the same.

mod check;
mod declared;
mod describe;
mod devices;
mod mismatch;
mod parse;
mod print;
mod tokens;

use crate::abi::{DLDataType, DLDevice};
use crate::tensor::HOST;
use devices::DeviceKind;
use std::ffi::CString;

const MAX_PARAMETERS: usize = 64;
const MAX_SIZE_NAMES: usize = 32;
/// One for each capital letter.
const DTYPE_VARIABLES: usize = 26;

#[derive(Debug, PartialEq)]
pub(crate) struct Signature {
    /// Empty if any device will do.
    devices: Vec<DeviceKind>,
    parameters: Vec<Parameter>,
    /// The names of sizes, which `Axis::Named` and `Type::Int` refer to by position.
    size_names: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Parameter {
    pub(crate) name: String,
    pub(crate) access: Access,
    kind: Type,
    default: Option<Literal>,
}

/// What a function does with the tensors in an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// It only reads them. Numbers and strings have this access too.
    Read,
    /// It writes every element, and reads none first.
    Out,
    InOut,
    /// The contents mean nothing, before or after.
    Scratch,
    /// Nothing is known, so each tensor that is not read-only counts as read and written.
    Any,
}

#[derive(Debug, PartialEq)]
enum Type {
    /// `size` is set if axes have this parameter's name.
    Int {
        size: Option<u8>,
    },
    Float,
    Bool,
    Str,
    Any,
    Tensor(TensorType),
}

#[derive(Debug, PartialEq)]
struct TensorType {
    /// The capital letter, counted from `A`.
    dtype_variable: Option<u8>,
    /// The dtypes that it may have, with those of its variable. Empty if any will do.
    dtypes: Vec<DLDataType>,
    /// Whether `...` comes before `axes`.
    has_leading_axes: bool,
    axes: Vec<Axis>,
    strides: Strides,
    /// In bytes. `None` means the element's.
    alignment: Option<u32>,
    is_on_host: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Axis {
    Any,
    Fixed(i64),
    Named(u8, Formula),
}

/// How an axis follows from a named size.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Formula {
    Same,
    Times(i64),
    /// The division must be exact.
    Over(i64),
    Plus(i64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Strides {
    Contiguous,
    /// The last stride is 1.
    Rows,
    Any,
}

#[derive(Debug, PartialEq)]
enum Literal {
    None,
    Int(i64),
    Float(f64),
    Bool(bool),
    Str(CString),
}

impl Signature {
    pub(crate) fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// Whether the argument at `position` is a tensor that is marked `host`.
    pub(crate) fn is_on_host(&self, position: usize) -> bool {
        let kind = self.parameters.get(position).map(|parameter| &parameter.kind);
        matches!(kind, Some(Type::Tensor(tensor)) if tensor.is_on_host)
    }

    /// The device that the argument at `position` counts as being on, if its memory is at `memory`.
    /// `None` unless it is declared as a tensor.
    pub(crate) fn device_at(&self, position: usize, memory: DLDevice) -> Option<DLDevice> {
        let Type::Tensor(tensor) = &self.parameters.get(position)?.kind else { return None };
        Some(if tensor.is_on_host { HOST } else { devices::device_of(memory, &self.devices) })
    }

    /// The access of the argument at `position`, or `Any` if there is no such parameter.
    #[inline]
    pub(crate) fn access(&self, position: usize) -> Access {
        self.parameters.get(position).map_or(Access::Any, |parameter| parameter.access)
    }
}

impl Access {
    /// Whether the argument must be writable.
    #[inline]
    pub(crate) fn needs_writable(self) -> bool {
        matches!(self, Self::Out | Self::InOut | Self::Scratch)
    }
}

impl Formula {
    /// The named size that gives an axis this extent, if one does.
    #[inline]
    fn solve(self, extent: i64) -> Option<i64> {
        match self {
            Self::Same => Some(extent),
            Self::Times(factor) => (extent % factor == 0).then(|| extent / factor),
            Self::Over(divisor) => extent.checked_mul(divisor),
            Self::Plus(addend) => extent.checked_sub(addend).filter(|&size| size >= 0),
        }
    }

    /// The extent that a named size gives, if it gives one.
    fn apply(self, size: i64) -> Option<i64> {
        match self {
            Self::Same => Some(size),
            Self::Times(factor) => size.checked_mul(factor),
            Self::Over(divisor) => (size % divisor == 0).then(|| size / divisor),
            Self::Plus(addend) => size.checked_add(addend),
        }
    }
}
