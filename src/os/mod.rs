//! Safe wrappers for what Linux and glibc offer and the standard library does not.

mod cancel;
mod draft;
mod file;
mod library;
mod loaded;
mod locale;
pub(crate) mod malloc;
mod memory;
mod process;
mod thread_exit;

pub(crate) use cancel::uncancellable;
pub(crate) use draft::{Draft, Durability};
pub(crate) use file::{matches_glob, memory_file, read_exact_at};
pub(crate) use library::{Binding, Library};
pub(crate) use loaded::{FileIdentity, LoadedFile, loaded_paths, prepare};
pub(crate) use locale::keeping_locale;
pub(crate) use memory::{
    Advice, Mapping, advise, can_map, free_memory, is_mapped, l2_cache_size, total_memory,
};
pub(crate) use process::{
    ExitHandler, at_exit, effective_user, in_forked_children, is_privileged, now, parse_variable,
    thread_id, thread_stack,
};
pub(crate) use thread_exit::ThreadExit;
