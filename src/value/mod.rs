//! Values of any type, owned and borrowed.

mod any;
mod big_int;
mod escape;
pub(crate) mod hash;
mod text;

pub(crate) use any::{Any, AnyView, Normalized, Value};
pub(crate) use big_int::BigIntBody;
pub(crate) use escape::{plain_length, write_quoted};
pub(crate) use text::{TextKind, byte_array, bytes_of, without_bom};
