//! The globals that make and describe GPU code.
#![forbid(unsafe_code)]

use super::def;
use crate::compile::{compile, set_package_folders};
use crate::container::Array;
use crate::convert::{Bytes, Of, OwnedBytes, Str, Text};
use crate::error::try_collect;
use crate::os;
use crate::tvm_runtime::gpu;
use crate::value::Any;

pub(super) fn register() {
    def("tenon.Compile", |source: Str, architecture: Str, options: Of<Array, (Text,)>| {
        let options = options.0.items().iter().map(|option| Ok(option.cast::<Str>()?.0));
        let options = try_collect(options)?;
        OwnedBytes::new(&compile(source.0, architecture.0, &options, &[])?)
    });
    def("tenon.SetPackageFolders", |folders: Of<Array, (OwnedBytes,)>| {
        let path = |folder: &Any| Ok(os::path(folder.cast::<Bytes>()?.0).into());
        set_package_folders(try_collect(folders.items().iter().map(path))?);
        Ok(())
    });
    def("tenon.LibraryDeviceCode", |path: Str| gpu::describe_library(path.0));
}
