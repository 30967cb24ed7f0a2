//! Conversions between values and Rust's types.
#![forbid(unsafe_code)]

mod decimal;
mod from_any;
mod into_any;
mod schema;

pub(crate) use decimal::{from_decimal, to_decimal};
pub(crate) use from_any::{Bytes, FromAny, Str};
pub(crate) use into_any::{IntoAny, OwnedBytes, Text};
pub(crate) use schema::{HasSchema, Of, Schema, SchemaList};
