//! Object graphs to and from JSON, in the format that `docs/reference/json-graph.md` describes.
#![forbid(unsafe_code)]

mod decode;
mod encode;
mod input;
mod output;

pub(crate) use input::{from_text, from_tree};
pub(crate) use output::{to_text, to_tree};

use crate::abi::index;
use crate::types::{Attribute, Field};
use base64::engine::general_purpose::STANDARD as BASE64;

pub(crate) static DATA_TO_JSON: Attribute = Attribute::new("__data_to_json__");
pub(crate) static DATA_FROM_JSON: Attribute = Attribute::new("__data_from_json__");

/// Whether a node holds this field's value itself, and not the index of another node.
fn is_inline(field: &Field) -> bool {
    matches!(field.static_type(), index::NONE..=index::FLOAT | index::DTYPE)
}
