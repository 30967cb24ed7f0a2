//! The globals for JSON text and JSON object graphs.

use super::def;
use crate::convert::Str;
use crate::error::Result;
use crate::json;
use crate::value::Value;

pub(super) fn register() -> Result<()> {
    def("ffi.json.Parse", |text: Str| json::parse(text.0));
    def("ffi.json.Stringify", |value: &Value, indent: Option<i32>| {
        json::stringify(value, indent.unwrap_or(0))
    });
    Ok(())
}
