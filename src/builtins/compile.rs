//! The globals that make and describe GPU code.
#![forbid(unsafe_code)]

use super::def;
use crate::compile::compile;
use crate::container::Array;
use crate::convert::{Of, OwnedBytes, Str, Text};
use crate::error::try_collect;
use crate::tvm_runtime::gpu;

pub(super) fn register() {
    def("tenon.Compile", |source: Str, architecture: Str, options: Of<Array, (Text,)>| {
        let options = options.0.items().iter().map(|option| Ok(option.cast::<Str>()?.0));
        OwnedBytes::new(&compile(source.0, architecture.0, &try_collect(options)?, &[])?)
    });
    def("tenon.LibraryDeviceCode", |path: Str| gpu::describe_library(path.0));
}
