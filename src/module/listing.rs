//! Lists the functions of a module, or of a kernel library's file, which is read but not loaded.
#![forbid(unsafe_code)]

use super::{Method, ModuleObj, elf};
use crate::container::Array;
use crate::error::{Error, Lossy, Result, bounded, try_collect};
use crate::os;
use crate::value::Any;
use object::ReadCache;
use std::fmt::Display;
use std::fs::File;

/// Exports that share the functions' prefix, and describe a function or the library.
const NOT_FUNCTIONS: [&[u8]; 5] =
    [b"_doc_", b"_metadata_", b"_signature_", b"_library_bin", b"_library_ctx"];

/// Opens a library's file for `read`, which also gets a function that words a failure to parse it.
pub(crate) fn read_library<T>(
    path: &[u8],
    read: impl FnOnce(&ReadCache<File>, &dyn Fn(object::Error) -> Error) -> Result<T>,
) -> Result<T> {
    let refuse = |why: &dyn Display| {
        Error::runtime(format!("Failed to read shared library {}: {why}", Lossy(path)))
    };
    let path = os::path(bounded(path, "a library's path")?);
    let file = os::open_regular(path).map_err(|why| refuse(&why))?;
    read(&ReadCache::new(file), &|why| refuse(&why))
}

/// The sorted names of the functions that a library's file exports.
pub(crate) fn list_functions(path: &[u8]) -> Result<Array> {
    read_library(path, |file, unreadable| {
        functions_among(elf::exports(file).map_err(unreadable)?, b"")
    })
}

/// The sorted names of the functions that these symbols export, less a system library's `prefix`.
pub(super) fn functions_among<'a>(
    symbols: impl IntoIterator<Item = &'a [u8]>,
    prefix: &[u8],
) -> Result<Array> {
    let names = symbols
        .into_iter()
        .filter_map(|symbol| symbol.strip_prefix(b"__tvm_ffi_"))
        .filter(|name| !NOT_FUNCTIONS.iter().any(|start| name.starts_with(start)))
        .filter_map(|name| name.strip_prefix(prefix))
        .filter(|name| !name.starts_with(b"__tvm_ffi_"));
    let mut names = try_collect(names.map(Ok))?;
    names.sort_unstable();
    names.dedup();
    Array::collect(names.into_iter().map(Any::str))
}

impl ModuleObj {
    /// The sorted names of its own functions, without those of its imports.
    pub(crate) fn list_functions(&self) -> Result<Array> {
        self.call(Method::ListFunctions, &[])?.cast::<Option<Array>>()?.ok_or_else(|| {
            Error::wrong_type(
                "this module is of a library's own class, which has no list of functions",
            )
        })
    }
}
