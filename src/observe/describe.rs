//! Values as short text. Unlike a repr, this runs no hook of theirs.
#![forbid(unsafe_code)]

use super::elements::TensorRef;
use crate::abi::{DLDevice, TVMFFIShapeCell, index};
use crate::container::Items;
use crate::dataclass::device_text;
use crate::function::FunctionObj;
use crate::trace::{DtypeName, Shown};
use crate::value::{AnyView, Value};
use std::fmt::{Display, Formatter, Result};

const MOST_ITEMS: usize = 16;
const MOST_LEVELS: usize = 3;
const MOST_TEXT: usize = 200;

/// Displays a value in a line of bounded length.
pub(super) struct Described<'a>(pub(super) &'a Value);
/// As `Described`, but it also shows a `DLTensor*`.
pub(super) struct DescribedArgument<'a>(pub(super) AnyView<'a>);
/// Displays a device as in `cuda:0`.
pub(super) struct DeviceName(pub(super) DLDevice);

impl Display for Described<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        describe(out, self.0, MOST_LEVELS)
    }
}

impl Display for DescribedArgument<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        match TensorRef::of_argument(self.0) {
            Some(tensor) => tensor.fmt(out),
            None => Described(&self.0).fmt(out),
        }
    }
}

impl Display for DeviceName {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        out.write_str(&device_text(self.0))
    }
}

fn describe(out: &mut Formatter<'_>, value: &Value, levels: usize) -> Result {
    let Some(value) = &value.normalized() else { return out.write_str("<malformed>") };
    if let Some(text) = value.as_str() {
        write!(out, "\"{:#.MOST_TEXT$}\"", Shown(text))
    } else if let Some(bytes) = value.as_bytes() {
        write!(out, "<{} bytes>", bytes.len())
    } else if let Some(float) = value.as_float() {
        write!(out, "{float:?}")
    } else if let Some(pointer) = value.as_pointer() {
        write!(out, "{pointer:p}")
    } else if let Some(dtype) = value.as_dtype() {
        write!(out, "{}", DtypeName(dtype))
    } else if let Some(device) = value.as_device() {
        write!(out, "{}", DeviceName(device))
    } else if let Some(shape) = value.downcast::<TVMFFIShapeCell>() {
        match shape.extents().split_at_checked(MOST_ITEMS) {
            Some((shown, [_, ..])) => write!(out, "Shape({shown:?}...)"),
            _ => write!(out, "Shape({:?})", shape.extents()),
        }
    } else if let Some(tensor) = TensorRef::of_value(value) {
        write!(out, "{tensor}")
    } else if let Some(function) = value.downcast().and_then(FunctionObj::as_named) {
        write!(out, "ffi.Function({:.MOST_TEXT$})", Shown(&function.name))
    } else if let Ok(Some(items)) = Items::of(value) {
        describe_items(out, &items, levels)
    } else {
        match value.type_index() {
            index::INT => write!(out, "{}", value.payload() as i64),
            index::BOOL => out.write_str(if value.payload() == 0 { "False" } else { "True" }),
            _ => write!(out, "{:.MOST_TEXT$}", Shown(value.type_key().as_bytes())),
        }
    }
}

impl Display for TensorRef<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        let layout = match self.layout() {
            Ok(layout) => layout,
            Err(error) => return write!(out, "<{}>", Shown(error.message())),
        };
        let raw = layout.raw;
        write!(out, "{}{:?}", DtypeName(raw.dtype), layout.shape)?;
        match layout.strides {
            Some(strides) => write!(out, " strides {strides:?}")?,
            None => out.write_str(" compact")?,
        }
        let first = raw.data.addr().wrapping_add(raw.byte_offset as usize);
        write!(out, " {} at {first:#x}", DeviceName(raw.device))?;
        out.write_str(if self.is_read_only() { " read-only" } else { "" })
    }
}

fn describe_items(out: &mut Formatter<'_>, items: &Items<'_>, levels: usize) -> Result {
    let [open, close] = if matches!(items, Items::Table(_)) { ["{", "}"] } else { ["[", "]"] };
    out.write_str(open)?;
    for (at, (key, item)) in items.iter().enumerate() {
        out.write_str(if at == 0 { "" } else { ", " })?;
        if at == MOST_ITEMS || levels == 0 {
            write!(out, "... {} more", items.as_container().len() - at)?;
            break;
        }
        if let Some(key) = key {
            describe(out, key, levels - 1)?;
            out.write_str(": ")?;
        }
        describe(out, item, levels - 1)?;
    }
    out.write_str(close)
}
