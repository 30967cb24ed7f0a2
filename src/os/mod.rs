//! Safe wrappers for what Linux and glibc offer beyond the portable standard library. No other
//! module names libc, `std::os` or `/proc`, which `scripts/lint ladder` checks.

mod cancel;
mod draft;
mod file;
mod library;
mod loaded;
mod locale;
pub(crate) mod malloc;
mod memory;
pub(crate) mod private;
mod process;
mod procfs;
mod thread_exit;
pub(crate) mod unwind;

pub(crate) use cancel::uncancellable;
pub(crate) use draft::{Draft, Durability};
pub(crate) use file::{
    FileId, change_time, matches_glob, memory_file, open_regular, path, read_exact_at,
    regular_metadata, write_all_at, write_unlocked,
};
pub(crate) use library::{Binding, Library};
pub(crate) use loaded::{FileIdentity, LoadedFile, loaded_paths, prepare};
pub(crate) use locale::keeping_locale;
pub(crate) use memory::{
    Advice, Mapping, advise, can_map, free_memory, is_mapped, l2_cache_size, total_memory,
};
pub(crate) use process::{
    ExitHandler, ForkHandlers, at_exit, at_fork, is_privileged, now, parse_variable, thread_id,
    thread_stack,
};
pub(crate) use procfs::{
    MappedFile, descriptor_path, processor_name, program_path, run_id, shared_descriptor_path,
};
pub(crate) use thread_exit::ThreadExit;

/// The bytes of a C string, without its NUL. `None` for NULL.
///
/// # Safety
/// `text` is NULL, or a C string that is unchanged for `'a`.
#[inline]
pub(crate) unsafe fn c_bytes<'a>(text: *const std::ffi::c_char) -> Option<&'a [u8]> {
    if text.is_null() {
        return None;
    }
    // SAFETY: `text` is not NULL, so it is a C string that lasts for `'a`.
    Some(unsafe { std::ffi::CStr::from_ptr(text) }.to_bytes())
}
