//! Modules: named functions from a shared library, the process itself, or a caller's subclass.

pub(crate) mod blob;
mod companion;
pub(crate) mod elf;
mod functions;
mod imports;
mod library;
mod listing;
mod object;
mod reader;
mod shared;
pub(crate) mod symbols;

pub(crate) use crate::os::Binding;
pub(crate) use functions::Functions;
pub(crate) use library::{load_file, load_shared, load_symbols, system_library};
pub(crate) use listing::{list_functions, read_library};
pub(crate) use object::{Method, Module, ModuleBody, ModuleObj};
pub(crate) use reader::Reader;
