//! Compiling GPU source.

use super::arg::{self, Out, Text, return_value};
use crate::abi::*;
use crate::compile::compile;
use crate::error::try_collect;
use crate::value::Any;
use std::ffi::{c_char, c_int};

/// Compiles CUDA or HIP source to an image for `TenonImageLoad`, as owned bytes. It needs no GPU.
///
/// `architecture` chooses the compiler: NVRTC makes a cubin for one such as `sm_90a` and PTX for
/// `compute_80`, and hipRTC an hsaco for `gfx942`. A device's `architecture` property will do.
/// `options` are the compiler's own, such as `-DN=4`. Declare kernels `extern "C"`.
///
/// A compiler that cannot be opened is a `RuntimeError`, as is a failure, which has its log.
///
/// # Safety
/// `source` and `architecture` are C strings, `options` holds `count` more, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonCompile(
    source: Text<'_>,
    architecture: Text<'_>,
    options: *const *const c_char,
    count: i32,
    out: Out<'_, TVMFFIAny>,
) -> c_int {
    return_value(out, || {
        // SAFETY: `options` holds `count` C strings, as this function requires.
        let options = unsafe { arg::texts(options, count, "options") }?;
        let options = try_collect(options.iter().map(|option| option.text("an option")))?;
        let source = source.optional().ok_or_else(|| arg::null("source"))?;
        Any::bytes(&compile(source, architecture.text("architecture")?, &options, &[])?)
    })
}
