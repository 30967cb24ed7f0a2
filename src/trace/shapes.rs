//! The dtypes and shapes of a call's tensors, which is all that a trace has time for.
#![forbid(unsafe_code)]

use super::Shown;
use crate::abi::DLDataType;
use crate::dtype;
use crate::value::AnyView;
use smallvec::SmallVec;
use std::fmt::{self, Display, Formatter};

const MOST_TENSORS: usize = 16;

/// Copied before the call, which may free its tensors, and turned into text only when needed. Each
/// tensor is a word with its dtype and its number of axes, and then its extents.
#[derive(Default, Hash)]
pub(crate) struct Shapes(SmallVec<[i64; 24]>);

impl Shapes {
    #[inline]
    pub(crate) fn add_arguments(&mut self, args: &[AnyView<'_>]) {
        for layout in args.iter().filter_map(|arg| arg.tensor_layout()?.ok()).take(MOST_TENSORS) {
            let DLDataType { code, bits, lanes } = layout.raw.dtype;
            let dtype = i64::from(code) | i64::from(bits) << 8 | i64::from(lanes) << 16;
            self.0.push((layout.shape.len() as i64) << 32 | dtype);
            for &extent in layout.shape {
                self.0.push(extent);
            }
        }
    }
}

/// `float32[2,3] int8[]`
impl Display for Shapes {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let mut words = &self.0[..];
        while let [head, rest @ ..] = words {
            let (shape, rest) = rest.split_at((head >> 32) as usize);
            let dtype = DLDataType {
                code: *head as u8,
                bits: (head >> 8) as u8,
                lanes: (head >> 16) as u16,
            };
            write!(out, "{}[", DtypeName(dtype))?;
            for (axis, extent) in shape.iter().enumerate() {
                write!(out, "{}{extent}", if axis == 0 { "" } else { "," })?;
            }
            out.write_str(if rest.is_empty() { "]" } else { "] " })?;
            words = rest;
        }
        Ok(())
    }
}

/// Displays a dtype as in `float32`.
pub(crate) struct DtypeName(pub(crate) DLDataType);

impl Display for DtypeName {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let DLDataType { code, bits, lanes } = self.0;
        // A custom type's name would come from a caller's function, which must not run here.
        let is_custom = code >= 128;
        let name = if is_custom { None } else { dtype::name(self.0).ok() };
        match name.as_ref().and_then(|name| name.as_str()) {
            Some(b"") => out.write_str("void"),
            Some(name) => write!(out, "{}", Shown(name)),
            None => write!(out, "dtype({code}, {bits}, {lanes})"),
        }
    }
}
