//! The globals for JSON text and JSON object graphs.
#![forbid(unsafe_code)]

use super::def;
use crate::abi::index;
use crate::convert::{Str, from_decimal, to_decimal};
use crate::error::Result;
use crate::function::Function;
use crate::json;
use crate::serialize::{self, DATA_FROM_JSON, DATA_TO_JSON};
use crate::value::Value;

pub(super) fn register() -> Result<()> {
    def("ffi.json.Parse", |text: Str| json::parse(text.0));
    def("ffi.json.Stringify", |value: &Value, indent: Option<i32>| {
        json::stringify(value, indent.unwrap_or(0))
    });
    def("ffi.ToJSONGraph", |value: &Value, metadata: &Value| serialize::to_tree(value, metadata));
    def("ffi.ToJSONGraphString", |value: &Value, metadata: &Value| {
        serialize::to_text(value, metadata)
    });
    def("ffi.FromJSONGraph", |graph: &Value| serialize::from_tree(graph));
    def("ffi.FromJSONGraphString", |text: Str| serialize::from_text(text.0));

    let to_json = |value: &Value| to_decimal(value);
    let from_json = |text: Str| from_decimal(text.0);
    DATA_TO_JSON.set(index::BIG_INT, Function::typed("__data_to_json__", to_json))?;
    DATA_FROM_JSON.set(index::BIG_INT, Function::typed("__data_from_json__", from_json))
}
