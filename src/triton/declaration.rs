//! What is known about a kernel's parameter, whether from the IR or from the image.
#![forbid(unsafe_code)]

use crate::device::kernel::Parameter;
use std::fmt;

pub(super) struct Declaration {
    /// The sizes that follow a tensor descriptor `x` are named `x.shape.0` and so on.
    pub(super) name: String,
    pub(super) parameter: Parameter,
    pub(super) assumptions: Assumptions,
}

/// What the compiler took for granted about an argument.
#[derive(Default)]
pub(super) struct Assumptions {
    /// A factor of the integer, or of the address.
    pub(super) multiple_of: Option<u64>,
    pub(super) element: Option<Element>,
    /// Offsets from the address fit in 31 bits.
    pub(super) has_short_offsets: bool,
}

/// The type of a tensor's elements.
pub(super) enum Element {
    /// As the IR spells it, such as `f32` or `i8`.
    Named(String),
    /// Any type of this many bits.
    Bits(u32),
}

impl fmt::Display for Element {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => out.write_str(name),
            Self::Bits(bits) => write!(out, "elements of {bits} bits"),
        }
    }
}
