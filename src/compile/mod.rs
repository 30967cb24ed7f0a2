//! Compiles CUDA and HIP source to kernel images, with NVRTC or hipRTC. Neither needs a GPU.

mod program;
mod toolkit;

use crate::error::{Error, Lossy, Result, TryPush, bounded, try_collect};
use crate::sync::NoCancel;
use std::ffi::CString;
use toolkit::{Toolkit, Vendor};

/// A header that exists only in memory: its name, and its text.
pub(crate) type Header<'a> = (&'a str, &'a str);

/// `architecture` chooses the compiler and the result: `sm_90a` a cubin, `compute_80` PTX, and
/// `gfx942` an hsaco.
pub(crate) fn compile(
    source: &[u8],
    architecture: &[u8],
    options: &[&[u8]],
    headers: &[Header<'_>],
) -> Result<Vec<u8>> {
    let architecture = bounded(architecture, "an architecture")?;
    let (vendor, flag, output) = match architecture {
        [b's', b'm', b'_', ..] => (Vendor::Nvidia, "--gpu-architecture=", "CUBIN"),
        _ if architecture.starts_with(b"compute_") => {
            (Vendor::Nvidia, "--gpu-architecture=", "PTX")
        }
        [b'g', b'f', b'x', ..] => (Vendor::Amd, "--offload-arch=", "Code"),
        _ => {
            return Err(Error::value(format!(
                "`{}` is no GPU architecture: use one such as sm_90a, compute_80 or gfx942",
                Lossy(architecture)
            )));
        }
    };
    // Editors on Windows start a file with a byte order mark.
    let source = source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(source);
    let source = c_string(source, "the source, which must be UTF-8,")?;
    let target = c_string(&[flag.as_bytes(), architecture].concat(), "the architecture");
    let options = options.iter().map(|option| c_string(option, "an option"));
    let mut all = try_collect(std::iter::once(target).chain(options))?;
    let _no_cancel = NoCancel::new();
    let toolkit = Toolkit::get(vendor)?;
    if !toolkit.may_have(architecture) {
        let (title, architecture) = (toolkit.compiler.title, Lossy(architecture));
        return Err(Error::runtime(format!("this {title} has no architecture {architecture}")));
    }
    all.try_extend(toolkit.include_options.iter().cloned())?;
    program::compile(toolkit, &source, &all, headers, output)
        .map_err(|why| why.within(format_args!("cannot compile for {}", Lossy(architecture))))
}

fn c_string(text: &[u8], what: &str) -> Result<CString> {
    let mut copy = Vec::new();
    copy.try_reserve_exact(text.len() + 1)?;
    copy.extend_from_slice(text);
    CString::new(copy).map_err(|_| Error::value(format!("{what} has a NUL in it")))
}
