//! The globals that make and describe GPU code.
#![forbid(unsafe_code)]

use super::def;
use crate::compile::compile;
use crate::container::Array;
use crate::convert::{Of, OwnedBytes, Str, Text};
use crate::error::Result;
use crate::tvm_runtime::gpu;

pub(super) fn register() {
    def("tenon.Compile", |source: Str, architecture: Str, options: Of<Array, (Text,)>| {
        let options = options.0.items().iter().map(|option| Ok(option.cast::<Str>()?.0));
        let options = options.collect::<Result<Vec<_>>>()?;
        OwnedBytes::new(&compile(source.0, architecture.0, &options, &[])?)
    });
    def("tenon.LibraryDeviceCode", |path: Str| gpu::describe_library(path.0));
}
