//! Compiling GPU source.

use super::arg::{self, return_value};
use crate::abi::*;
use crate::compile::compile;
use crate::error::{Error, Result};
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
    source: *const c_char,
    architecture: *const c_char,
    options: *const *const c_char,
    count: i32,
    out: *mut TVMFFIAny,
) -> c_int {
    // SAFETY: by the contract above.
    unsafe {
        return_value(out, || {
            if count < 0 || (count > 0 && options.is_null()) {
                return Err(Error::value(format!(
                    "cannot read {count} options: a bad count, or a NULL array"
                )));
            }
            let options = (0..count as usize).map(|at| arg::text(*options.add(at), "an option"));
            let options = options.collect::<Result<Vec<_>>>()?;
            let source = arg::optional_text(source).ok_or_else(|| arg::null("source"))?;
            Any::bytes(&compile(source, arg::text(architecture, "architecture")?, &options, &[])?)
        })
    }
}
