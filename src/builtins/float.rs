//! The global that encodes a number as an element of a tensor.
#![forbid(unsafe_code)]

use super::def;
use crate::abi::DLDataType;
use crate::convert::OwnedBytes;
use crate::dtype::{self, Float};
use crate::error::{Error, Result};
use bstr::ByteSlice;

pub(super) fn register() {
    def("tenon.FloatEncode", encode);
}

/// One lane of `dtype`, or one part of a complex one. `None` if `number` is out of range.
fn encode(dtype: DLDataType, number: f64) -> Result<Option<OwnedBytes>> {
    let Some(format) = Float::of(dtype).filter(|format| format.can_encode()) else {
        let name = dtype::name(dtype)?;
        let name = name.as_str().unwrap_or_default().as_bstr();
        let message = format!("no number can be encoded as {name}: give its bytes");
        return Err(Error::wrong_type(message));
    };
    let Some(bits) = format.encode(number) else { return Ok(None) };
    OwnedBytes::new(&bits.to_le_bytes()[..format.bytes]).map(Some)
}
